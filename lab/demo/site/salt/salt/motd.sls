/etc/motd:
  file.managed:
    - contents: {{ grains.id }}, a {{ pillar.role }} in {{ grains.bridge.region }}, is managed by bridge.
