# This is meant to add a key. It replaces all of them, and so shuts bridge out.
- name: a new key
  hosts: web
  serial: 1
  run: echo "ssh-ed25519 AAAA laptop" >/etc/lab/authorized_keys
