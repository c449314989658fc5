package pyregex

import (
	"regexp"
	"strings"
)

var globPart = regexp.MustCompile(`\[!?.[^\]]*\]|.`)

// FromGlob translates a pattern of Python's fnmatch, where * also matches a slash.
func FromGlob(glob string) string {
	return `^` + globPart.ReplaceAllStringFunc(glob, func(part string) string {
		switch {
		case part == "*":
			return ".*"
		case part == "?":
			return "."
		case len(part) < 3 || part[0] != '[':
			return regexp.QuoteMeta(part)
		}
		set, negated := strings.CutPrefix(part[1:len(part)-1], "!")
		if negated {
			return "[^" + regexp.QuoteMeta(set) + "]"
		}
		return "[" + regexp.QuoteMeta(set) + "]"
	}) + `$`
}
