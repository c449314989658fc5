role: database server
