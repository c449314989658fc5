package template

import (
	"regexp"
	"strings"
)

var jinjaStart = regexp.MustCompile(`\{[{%#]`)

// HasJinja reports whether Ansible would take a text for a template.
func HasJinja(text string) bool { return strings.Contains(text, "{") && jinjaStart.MatchString(text) }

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
		_, text, _ = cutInPlay(text[at[0]:]) // Check reports a malformed one
	}
}

// MapPlain returns a template in which change has replaced the text around the
// placeholders. A malformed placeholder and all that follows it stay as they are.
func MapPlain(text string, change func(string) string) string {
	before, _, found := strings.Cut(text, "{{")
	if !found {
		return change(text)
	}
	_, rest, _ := cutInPlay(text[len(before):])
	return change(before) + text[len(before):len(text)-len(rest)] + MapPlain(rest, change)
}

// Escape returns a template whose result is the given text.
func Escape(text string) string { return strings.ReplaceAll(text, "{{", "{{ '{{' }}") }

var word = regexp.MustCompile(`\w+`)

// Names returns the variables that the placeholders of a text, or of a list or
// mapping of texts, may use. In a placeholder that uses hostvars, every word counts.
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
			p, rest, _ := cutInPlay(v[at:])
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

// Expressions returns what stands in each placeholder of a text, up to the first
// malformed one. Quoted literals are left out.
func Expressions(text string) (expressions []string) {
	t, _ := parse(text, cutInPlay)
	for _, p := range t.placeholders {
		if !p.isLiteral {
			expressions = append(expressions, p.text)
		}
	}
	return expressions
}
