service_password: example-web-password
