version: "2"

run:
  build-tags: [lab, openstack, soak]
  allow-parallel-runners: true

linters:
  enable: [depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    misspell:
      mode: restricted
    # The rows of docs/architecture.md. No package imports from a row above its own.
    depguard:
      rules:
        product:
          files: ["!$test", "!**/lab/**"]
          deny: [{pkg: bridge/lab, desc: the lab is not part of the binary}]
        deploy:
          files: ["${base-path}/internal/deploy/**", "${base-path}/internal/claims/**"]
          deny:
            - {pkg: bridge/internal/launch, desc: it is in a higher row}
            - {pkg: bridge/internal/trigger, desc: it is in a higher row}
            - {pkg: bridge/internal/lint, desc: it is in a higher row}
            - {pkg: bridge/internal/inspect, desc: it is in a higher row}
        only-commands-know-engines:
          files: ["!$test", "!${base-path}/cmd/**", "!${base-path}/lab/**", "!${base-path}/internal/action/**"]
          deny: [{pkg: bridge/internal/action/, desc: use action.Engine}]
        engines:
          files: ["${base-path}/internal/action/**"]
          deny:
            - {pkg: bridge/internal/launch, desc: it is in a higher row}
            - {pkg: bridge/internal/trigger, desc: it is in a higher row}
            - {pkg: bridge/internal/lint, desc: it is in a higher row}
            - {pkg: bridge/internal/inspect, desc: it is in a higher row}
            - {pkg: bridge/internal/deploy, desc: it is in a higher row}
        site:
          files: ["${base-path}/internal/site/**", "${base-path}/internal/journal/**", "${base-path}/internal/facts/**"]
          deny:
            - {pkg: bridge/internal/launch, desc: it is in a higher row}
            - {pkg: bridge/internal/trigger, desc: it is in a higher row}
            - {pkg: bridge/internal/lint, desc: it is in a higher row}
            - {pkg: bridge/internal/inspect, desc: it is in a higher row}
            - {pkg: bridge/internal/deploy, desc: it is in a higher row}
            - {pkg: bridge/internal/action, desc: it is in a higher row}
        services:
          files: ["${base-path}/internal/config/**", "${base-path}/internal/report/**", "${base-path}/internal/notify/**", "${base-path}/internal/remote/**", "${base-path}/internal/bundle/**", "${base-path}/internal/secrets/**", "${base-path}/internal/reclass/**", "${base-path}/internal/pki/**", "${base-path}/internal/record/**", "${base-path}/internal/inputs/**", "${base-path}/internal/worker/**", "${base-path}/internal/puppetdb/**"]
          deny:
            - {pkg: bridge/internal/launch, desc: it is in a higher row}
            - {pkg: bridge/internal/trigger, desc: it is in a higher row}
            - {pkg: bridge/internal/lint, desc: it is in a higher row}
            - {pkg: bridge/internal/inspect, desc: it is in a higher row}
            - {pkg: bridge/internal/deploy, desc: it is in a higher row}
            - {pkg: bridge/internal/action, desc: it is in a higher row}
            - {pkg: bridge/internal/site, desc: it is in a higher row}
            - {pkg: bridge/internal/journal, desc: it is in a higher row}
            - {pkg: bridge/internal/facts, desc: it is in a higher row}
        runner:
          files: ["${base-path}/runner/**"]
          deny:
            - {pkg: bridge/internal/launch, desc: it is in a higher row}
            - {pkg: bridge/internal/trigger, desc: it is in a higher row}
            - {pkg: bridge/internal/lint, desc: it is in a higher row}
            - {pkg: bridge/internal/inspect, desc: it is in a higher row}
            - {pkg: bridge/internal/deploy, desc: it is in a higher row}
            - {pkg: bridge/internal/action, desc: it is in a higher row}
            - {pkg: bridge/internal/site, desc: it is in a higher row}
            - {pkg: bridge/internal/journal, desc: it is in a higher row}
            - {pkg: bridge/internal/facts, desc: it is in a higher row}
            - {pkg: bridge/internal/config, desc: it is in a higher row}
            - {pkg: bridge/internal/report, desc: it is in a higher row}
            - {pkg: bridge/internal/notify, desc: it is in a higher row}
            - {pkg: bridge/internal/remote, desc: it is in a higher row}
            - {pkg: bridge/internal/bundle, desc: it is in a higher row}
            - {pkg: bridge/internal/secrets, desc: it is in a higher row}
            - {pkg: bridge/internal/reclass, desc: it is in a higher row}
            - {pkg: bridge/internal/pki, desc: it is in a higher row}
            - {pkg: bridge/internal/record, desc: it is in a higher row}
            - {pkg: bridge/internal/inputs, desc: it is in a higher row}
            - {pkg: bridge/internal/worker, desc: it is in a higher row}
        plays:
          files: ["${base-path}/playbooks/**", "${base-path}/inventory/**"]
          deny:
            - {pkg: bridge/internal/launch, desc: it is in a higher row}
            - {pkg: bridge/internal/trigger, desc: it is in a higher row}
            - {pkg: bridge/internal/lint, desc: it is in a higher row}
            - {pkg: bridge/internal/inspect, desc: it is in a higher row}
            - {pkg: bridge/internal/deploy, desc: it is in a higher row}
            - {pkg: bridge/internal/action, desc: it is in a higher row}
            - {pkg: bridge/internal/site, desc: it is in a higher row}
            - {pkg: bridge/internal/journal, desc: it is in a higher row}
            - {pkg: bridge/internal/facts, desc: it is in a higher row}
            - {pkg: bridge/internal/config, desc: it is in a higher row}
            - {pkg: bridge/internal/report, desc: it is in a higher row}
            - {pkg: bridge/internal/notify, desc: it is in a higher row}
            - {pkg: bridge/internal/remote, desc: it is in a higher row}
            - {pkg: bridge/internal/bundle, desc: it is in a higher row}
            - {pkg: bridge/internal/secrets, desc: it is in a higher row}
            - {pkg: bridge/internal/reclass, desc: it is in a higher row}
            - {pkg: bridge/internal/pki, desc: it is in a higher row}
            - {pkg: bridge/internal/record, desc: it is in a higher row}
            - {pkg: bridge/internal/inputs, desc: it is in a higher row}
            - {pkg: bridge/internal/worker, desc: it is in a higher row}
            - {pkg: bridge/runner, desc: it is in a higher row}
        libraries:
          files: ["${base-path}/groups/**", "${base-path}/clouds/**", "${base-path}/logrotate/**"]
          deny:
            - {pkg: bridge/internal/launch, desc: it is in a higher row}
            - {pkg: bridge/internal/trigger, desc: it is in a higher row}
            - {pkg: bridge/internal/lint, desc: it is in a higher row}
            - {pkg: bridge/internal/inspect, desc: it is in a higher row}
            - {pkg: bridge/internal/deploy, desc: it is in a higher row}
            - {pkg: bridge/internal/action, desc: it is in a higher row}
            - {pkg: bridge/internal/site, desc: it is in a higher row}
            - {pkg: bridge/internal/journal, desc: it is in a higher row}
            - {pkg: bridge/internal/facts, desc: it is in a higher row}
            - {pkg: bridge/internal/config, desc: it is in a higher row}
            - {pkg: bridge/internal/report, desc: it is in a higher row}
            - {pkg: bridge/internal/notify, desc: it is in a higher row}
            - {pkg: bridge/internal/remote, desc: it is in a higher row}
            - {pkg: bridge/internal/bundle, desc: it is in a higher row}
            - {pkg: bridge/internal/secrets, desc: it is in a higher row}
            - {pkg: bridge/internal/reclass, desc: it is in a higher row}
            - {pkg: bridge/internal/pki, desc: it is in a higher row}
            - {pkg: bridge/internal/record, desc: it is in a higher row}
            - {pkg: bridge/internal/inputs, desc: it is in a higher row}
            - {pkg: bridge/internal/worker, desc: it is in a higher row}
            - {pkg: bridge/runner, desc: it is in a higher row}
            - {pkg: bridge/playbooks, desc: it is in a higher row}
            - {pkg: bridge/inventory, desc: it is in a higher row}
        leaves:
          files: ["${base-path}/internal/**", "!${base-path}/internal/launch/**", "!${base-path}/internal/trigger/**", "!${base-path}/internal/lint/**", "!${base-path}/internal/inspect/**", "!${base-path}/internal/deploy/**", "!${base-path}/internal/claims/**", "!${base-path}/internal/action/**", "!${base-path}/internal/site/**", "!${base-path}/internal/journal/**", "!${base-path}/internal/facts/**", "!${base-path}/internal/config/**", "!${base-path}/internal/report/**", "!${base-path}/internal/notify/**", "!${base-path}/internal/remote/**", "!${base-path}/internal/bundle/**", "!${base-path}/internal/secrets/**", "!${base-path}/internal/reclass/**", "!${base-path}/internal/pki/**", "!${base-path}/internal/record/**", "!${base-path}/internal/inputs/**", "!${base-path}/internal/worker/**"]
          deny:
            - {pkg: bridge/internal/launch, desc: it is in a higher row}
            - {pkg: bridge/internal/trigger, desc: it is in a higher row}
            - {pkg: bridge/internal/lint, desc: it is in a higher row}
            - {pkg: bridge/internal/inspect, desc: it is in a higher row}
            - {pkg: bridge/internal/deploy, desc: it is in a higher row}
            - {pkg: bridge/internal/action, desc: it is in a higher row}
            - {pkg: bridge/internal/site, desc: it is in a higher row}
            - {pkg: bridge/internal/journal, desc: it is in a higher row}
            - {pkg: bridge/internal/facts, desc: it is in a higher row}
            - {pkg: bridge/internal/config, desc: it is in a higher row}
            - {pkg: bridge/internal/report, desc: it is in a higher row}
            - {pkg: bridge/internal/notify, desc: it is in a higher row}
            - {pkg: bridge/internal/remote, desc: it is in a higher row}
            - {pkg: bridge/internal/bundle, desc: it is in a higher row}
            - {pkg: bridge/internal/secrets, desc: it is in a higher row}
            - {pkg: bridge/internal/reclass, desc: it is in a higher row}
            - {pkg: bridge/internal/pki, desc: it is in a higher row}
            - {pkg: bridge/internal/record, desc: it is in a higher row}
            - {pkg: bridge/internal/inputs, desc: it is in a higher row}
            - {pkg: bridge/internal/worker, desc: it is in a higher row}
            - {pkg: bridge/runner, desc: it is in a higher row}
            - {pkg: bridge/playbooks, desc: it is in a higher row}
            - {pkg: bridge/inventory, desc: it is in a higher row}
            - {pkg: bridge/groups, desc: it is in a higher row}
            - {pkg: bridge/clouds, desc: it is in a higher row}
            - {pkg: bridge/logrotate, desc: it is in a higher row}
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]
