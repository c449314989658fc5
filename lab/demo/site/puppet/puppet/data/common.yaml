role: web server
