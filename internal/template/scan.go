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
