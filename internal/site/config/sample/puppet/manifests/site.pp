node default {
  file { '/etc/bridge-managed':
    content => "${facts['bridge']['name']} is managed by ${lookup('site_owner')}.\n",
  }
}
