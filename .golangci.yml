version: "2"

run:
  build-tags: [lab, openstack, soak]
  allow-parallel-runners: true

linters:
  enable: [depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    misspell:
      mode: restricted
    # The rows of docs/architecture.md. Each rule keeps one row from those below it.
    depguard:
      rules:
        lab:
          files: ["!$test", "!${base-path}/lab/**"]
          deny: [{pkg: bridge/lab, desc: the lab is not part of the binary}]
        commands:
          files: ["!${base-path}/{cmd,lab}/**", "!${base-path}/internal/{launch,trigger,lint,inspect}/**"]
          deny: [{pkg: bridge/internal/launch}, {pkg: bridge/internal/trigger}, {pkg: bridge/internal/lint}, {pkg: bridge/internal/inspect}]
        deploy:
          files: ["!${base-path}/{cmd,lab}/**", "!${base-path}/internal/{launch,trigger,lint,inspect,deploy}/**"]
          deny: [{pkg: bridge/internal/deploy}]
        engines:
          files: ["!$test", "!${base-path}/{cmd,lab}/**", "!${base-path}/internal/action/**"]
          deny: [{pkg: bridge/internal/action/, desc: use action.Engine}]
        action:
          files: ["${base-path}/internal/{site,record}/**"]
          deny: [{pkg: bridge/internal/action}]
        site:
          files: ["${base-path}/internal/{remote,code,secrets,worker}/**"]
          deny: [{pkg: bridge/internal/action}, {pkg: bridge/internal/site}, {pkg: bridge/internal/record}]
        importable:
          files: ["!$test", "${base-path}/{runner,playbooks,inventory,groups,clouds,logrotate}/**", "${base-path}/internal/{ansible,openstack}/**"]
          list-mode: lax
          deny: [{pkg: bridge/internal}]
          allow: [bridge/internal/ansible, bridge/internal/openstack, bridge/internal/secrets/, bridge/internal/system, bridge/internal/text, bridge/internal/yaml11]
        leaves:
          files: ["${base-path}/internal/{system,text,yaml11}/**"]
          list-mode: lax
          deny: [{pkg: bridge}]
          allow: [bridge/internal/system, bridge/internal/text, bridge/internal/yaml11]
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]
