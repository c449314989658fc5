inventory:
  openstack: {clouds_file: clouds.yaml, cache_ttl: 876000h}
  sources: [groups.txt]
  emergency: emergency
  generated_groups: generated-groups
salt: {file_roots: [salt], pillar_roots: [pillar]}
state_dir: state
log_dir: logs
playbooks: [site.yaml]
logs: {keep: 0s}
reactor: {note: {playbooks: [note.yaml]}, broken: {playbooks: [later.yaml]}}
