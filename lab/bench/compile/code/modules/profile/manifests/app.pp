# One application, with its files and its place in the balancer.
define profile::app (Stdlib::Port $port) {
  $dir = "/etc/apps/${title}"
  $settings = lookup('profile::app::settings', Hash, 'deep')

  file { [$dir, "${dir}/conf.d", "${dir}/data"]: ensure => directory }
  file { "${dir}/app.conf": content => epp('profile/app.conf.epp', { 'app' => $title, 'port' => $port }) }
  file { "${dir}/conf.d/settings.json": content => to_json_pretty($settings) }
  file { "${dir}/conf.d/limits.conf": source => 'puppet:///modules/profile/limits.conf' }
  file { "${dir}/current": ensure => link, target => "${dir}/data" }
  file_line { "port of ${title}": path => '/etc/apps/ports', line => "${title} ${port}" }
  exec { "/bin/touch ${dir}/data/reloaded": refreshonly => true, subscribe => File["${dir}/app.conf"] }
  concat::fragment { "index of ${title}": target => '/etc/apps/index', content => "${dir}\n" }
  sshkey { "${title}.example.org": type => 'ssh-ed25519', key => "AAAA${port}" }

  haproxy::listen { $title:
    ipaddress        => '127.0.0.1',
    ports            => String($port + 1000),
    collect_exported => false,
    config_file      => '/etc/haproxy/haproxy.cfg',
  }
  haproxy::balancermember { $title:
    listening_service => $title,
    server_names      => $trusted['certname'],
    ipaddresses       => $facts['networking']['ip'],
    ports             => String($port),
    config_file       => '/etc/haproxy/haproxy.cfg',
  }
}
