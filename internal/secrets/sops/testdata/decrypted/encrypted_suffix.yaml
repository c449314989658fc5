user: someone
# hide
password: marked-value
port: "1:30"
