base:
  '*': [motd, service]
