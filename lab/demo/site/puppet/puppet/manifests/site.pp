node default {
  file { '/etc/motd':
    content => "${facts['bridge']['name']}, a ${lookup('role')} in ${facts['bridge']['region']}, is managed by bridge.\n",
  }

  file { '/etc/service.conf':
    mode    => '0600',
    content => Sensitive("password = ${lookup('service_password')}\n"),
  }
}
