package template

import (
	"regexp"
	"strings"
)

// opening matches the start of a placeholder, or a whole statement or comment of Jinja.
var opening = regexp.MustCompile(`(?s)\{\{|\{%.*?%\}|\{#.*?#\}`)

// HasStatement reports whether a text has {% %} or {# #} outside its placeholders.
// Ansible evaluates those, and this package does not.
func HasStatement(text string) bool {
	for {
		at := opening.FindStringIndex(text)
		if at == nil || text[at[0]:at[1]] != "{{" {
			return at != nil
		}
		_, text, _ = cut(text[at[0]:]) // Check reports a malformed one
	}
}

// Escape returns the template that gives a text as it is.
func Escape(text string) string { return strings.ReplaceAll(text, "{{", "{{ '{{' }}") }

var word = regexp.MustCompile(`\w+`)

// Names returns the variables that the placeholders of a text, or of a list or
// mapping of texts, may use. Beside hostvars, any word may name one.
func Names(value any) (names []string) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			names = append(names, Names(item)...)
		}
	case map[string]any:
		for _, item := range v {
			names = append(names, Names(item)...)
		}
	case string:
		for at := strings.Index(v, "{{"); at >= 0; at = strings.Index(v, "{{") {
			p, rest, _ := cut(v[at:])
			switch {
			case p.isLiteral:
			case p.parsed == nil || strings.Contains(p.text, "hostvars"):
				names = append(names, word.FindAllString(p.text, -1)...)
			default:
				names = append(names, p.parsed.Names()...)
			}
			v = rest
		}
	}
	return names
}
