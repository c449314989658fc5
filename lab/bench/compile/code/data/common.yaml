ntp::package_manage: false
ntp::service_manage: false
profile::owner: ops
profile::app::settings: {workers: 4, timeout: 30, log: {level: info, keep: 7}}
