- {hosts: all, salt: {}}
- hosts: web
  certificate: {ca: internal, key: /etc/pki/web.key, cert: /etc/pki/web.crt, ca_cert: /etc/pki/ca.crt, crl: /etc/pki/ca.crl}
