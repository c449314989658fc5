#cloud-config
a:
  # inner
  b: one
---
c: two
# end
