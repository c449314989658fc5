inventory:
  openstack: {clouds_file: clouds.yaml}
  sources: [groups.txt]
  emergency: emergency
  generated_groups: generated-groups
ssh: {identity_file: lab/key, known_hosts: lab/known_hosts}
secrets: {dir: secrets}
puppet: {code: puppet, compile: bastion}
state_dir: state
log_dir: logs
