base:
  'G@bridge:groups:web': [web]
  'G@bridge:groups:db': [db]
