# Each play takes one action on the hosts of a pattern.
- name: everything
  hosts: all
  puppet: {}
  # serial: [1, "50%"]          # one canary, then half of the hosts at a time
  # max_fail_percentage: 0      # stop at the first batch with a failure
