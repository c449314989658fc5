package suggest

import "strings"

// Close reports whether two names are at most two edits apart, whatever their
// case. It is stricter than Nearest, for names that may be right as they are.
func Close(a, b string) bool { return distance(strings.ToLower(a), strings.ToLower(b)) <= 2 }
