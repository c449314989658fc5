package mask

import "regexp"

var (
	// secretKey picks out the names of secrets.
	secretKey = regexp.MustCompile(`(?i)(pass(word|wd|phrase)?|secret|token|(private|secret|api|access)_?key)s?$`)
	// publicKey matches names that only look like those of secrets, such as bypass and nginx's
	// fastcgi_pass.
	publicKey = regexp.MustCompile(`(?i)(^|[^a-z])(bypass|compass|server_?tokens|(fastcgi|uwsgi|scgi|grpc)_pass)$`)
)

// NamesSecret reports whether a key's name, such as db_password, says that its value is a secret.
func NamesSecret(key string) bool { return secretKey.MatchString(key) && !publicKey.MatchString(key) }
