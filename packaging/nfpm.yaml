# The Debian package. mk/dist.mk sets ARCH and VERSION, and fills bin/package.
name: bridge
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: admin
priority: optional
maintainer: Bridge maintainers <maintainers@users.noreply.bridge.example>
license: Apache-2.0
description: |
  converge a fleet with Puppet or Salt, over SSH from a bastion
  bridge builds groups from OpenStack and inventory files, and runs Puppet or
  Salt on hosts that have no agent and no master. It is unrelated to iproute2's
  bridge(8), and installs beside it.
recommends: [ca-certificates, git]
suggests: ["puppet-agent | openvox-agent", hiera-eyaml]
scripts:
  postinstall: packaging/postinst
  preremove: packaging/prerm
  postremove: packaging/postrm
contents:
  # Root's PATH and sudo's prefer /usr/local/bin to iproute2's /usr/sbin/bridge,
  # and /usr/sbin to /usr/bin. The completions follow, to take no other's name.
  - {src: "dist/bridge-linux-${ARCH}", dst: /usr/local/bin/bridge, expand: true, file_info: {mode: 0755}}
  - {src: bin/package/bridge.bash, dst: /usr/local/share/bash-completion/completions/bridge, file_info: &readable {mode: 0644}}
  - {src: bin/package/bridge.zsh, dst: /usr/local/share/zsh/site-functions/_bridge, file_info: *readable}
  - {src: bin/package/bridge.fish, dst: /usr/local/share/fish/vendor_completions.d/bridge.fish, file_info: *readable}
  - {src: bin/package/systemd/*, dst: /lib/systemd/system, file_info: *readable}
  - {src: bin/package/man/*, dst: /usr/share/man/man1, file_info: *readable}
  # The manual has the repository's layout, so that its links resolve.
  - {src: docs/*, dst: /usr/share/doc/bridge/docs, file_info: *readable}
  - {src: README.md, dst: /usr/share/doc/bridge/README.md, file_info: *readable}
  - {src: CHANGELOG.md, dst: /usr/share/doc/bridge/CHANGELOG.md, file_info: *readable}
  - {src: LICENSE, dst: /usr/share/doc/bridge/copyright, file_info: *readable}
  - {src: copyright, dst: /usr/share/doc/bridge/LICENSE, type: symlink}
  # What bridge init writes. The mode of the folder keeps the secrets private.
  - {src: internal/site/config/sample, dst: /etc/bridge, type: config|noreplace, file_info: *readable}
  - {dst: /etc/bridge/secrets, type: dir, file_info: {mode: 0700}}
