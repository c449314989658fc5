service_password: example-db-password
