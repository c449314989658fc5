clouds:
  lab:
    regions: ["east","west"]
    auth:
      auth_url: http://127.0.0.1:39659/v3
      username: demo
      password: lab-cloud-password
      project_name: demo
      user_domain_name: Default
      project_domain_name: Default
