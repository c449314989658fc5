# Every key is optional. Relative paths start at this file's folder.

inventory:
  # openstack: {}               # also take hosts from every cloud in clouds.yaml
  sources: [hosts, groups.txt]
  emergency: emergency          # hosts to leave alone; read again before each host
  generated_groups: generated-groups

ssh:
  config: ~/.ssh/config         # host variables beat it, and it beats the keys below
  user: root                    # any other user works through sudo -n
  # identity_file: id_ed25519   # default: the agent, then OpenSSH's usual keys
  # known_hosts: known_hosts    # default: OpenSSH's; bridge keyscan adds to it
  host_keys: strict             # or accept-new

secrets:
  dir: secrets                  # a host receives only its own and its groups' files

puppet:
  code: puppet                  # a control repository: manifests/, modules/, hiera.yaml
  # compile: bastion            # as a master does; host is as puppet apply does

# For Salt, use this in place of puppet, and salt: {} in the play.
# salt: {file_roots: [/srv/salt], pillar_roots: [/srv/pillar]}

playbooks:
  - playbooks/site.yaml

state_dir: /var/lib/bridge
log_dir: /var/log/bridge
