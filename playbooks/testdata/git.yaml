- hosts: localhost
  run: git -C /opt/project-config rev-parse HEAD
  register: config_ref
  read_only: true
- name: git servers
  hosts: "git0*"
  serial: [1, "50%"]
  max_fail_percentage: 0
  timeout: 60m
  puppet: {facts: {project_config_ref: "{{ config_ref }}"}}
  check: curl -fsS localhost/health
