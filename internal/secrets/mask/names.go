package mask

import "regexp"

var (
	// secretKey picks out the names of secrets.
	secretKey = regexp.MustCompile(`(?i)(pass(word|wd|phrase)?|secret|token|(private|secret|api|access)_?key)s?$`)
	// publicKey picks out the ordinary words and web servers' directives among those.
	publicKey = regexp.MustCompile(`(?i)(^|[^a-z])(bypass|compass|server_?tokens|(fastcgi|uwsgi|scgi|grpc)_pass)$`)
)

// NamesSecret reports whether a key's name, such as db_password, says that its value is a secret.
func NamesSecret(key string) bool { return secretKey.MatchString(key) && !publicKey.MatchString(key) }
