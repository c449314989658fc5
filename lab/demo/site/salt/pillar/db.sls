role: {{ grains.os }} database server
