list:
    # in a list
    # beside
    - a
    - b
