# A time server's client, a balancer, and some applications behind it.
class profile (Integer $apps, String $owner) {
  include ntp

  file { '/etc/motd': content => "${trusted['certname']} belongs to ${owner}\n" }
  file { ['/etc/apps', '/etc/haproxy']: ensure => directory }
  file { '/etc/apps/ports': ensure => file }
  concat { ['/etc/apps/index', '/etc/haproxy/haproxy.cfg']: }

  range(1, $apps).each |$n| {
    profile::app { "app${n}": port => 8000 + $n }
  }
}
