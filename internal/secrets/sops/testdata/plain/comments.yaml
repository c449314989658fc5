list:
  # in a list
  - a # beside
  - b
