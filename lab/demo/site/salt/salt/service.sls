/etc/service.conf:
  file.managed:
    - mode: "0600"
    - contents: {{ ("password = " ~ pillar.service_password) | yaml_encode }}
