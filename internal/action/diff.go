package action

import (
	"regexp"
	"strings"

	"bridge/internal/secrets/mask"
)

var diffHeader = regexp.MustCompile(`\A\s*--- .*\n\+\+\+ .*\n`)

// SharedDiff returns a unified diff without its header, whose temporary names
// and times differ from host to host.
func SharedDiff(diff string) string { return diffHeader.ReplaceAllString(diff, "") }

// A Value is one property of a resource, before and after a change. A side that
// the engine does not give is empty.
type Value struct{ Name, Old, New string }

// Diff returns the value as lines of a diff.
func (v Value) Diff() string { return v.side("-", v.Old) + v.side("+", v.New) }

func (v Value) side(sign, text string) string {
	switch {
	case text == "":
		return ""
	case mask.NamesSecret(v.Name): // the old one may have been set on the host
		text = mask.Hidden
	}
	return DiffLines(sign, v.Name+": "+text)
}

// DiffLines returns a text with a diff's sign before each line.
func DiffLines(sign, text string) string {
	if text = strings.TrimRight(text, "\n"); text == "" {
		return ""
	}
	return sign + strings.ReplaceAll(text, "\n", "\n"+sign) + "\n"
}
