role: {{ grains.os }} web server
