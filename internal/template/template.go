// Package template fills in the {{ placeholders }} of a play.
//
// A placeholder holds a name with dots to reach into a mapping, any expression
// that a constructed file can hold, or a quoted literal, so that {{ '{{' }}
// gives two braces.
package template

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"bridge/internal/expr"
)

// Vars returns the value of a dotted name, or nil if it has none. With a nil
// Vars, placeholders are only checked.
type Vars func(name string) any

var (
	simple     = regexp.MustCompile(`^\{\{\s*(?:(\w+(?:\.\w+)*)|'([^']*)'|"([^"]*)")\s*\}\}`)
	identifier = regexp.MustCompile(`[A-Za-z_]\w*`)
)

// A placeholder is what stands between {{ and }}.
type placeholder struct {
	text      string
	isName    bool
	isLiteral bool
	parsed    *expr.Expr // nil for a literal, and for a name that is no expression
}

// cut parses the placeholder that a text starts with, and returns what follows it.
func cut(text string) (p placeholder, rest string, err error) {
	if m := simple.FindStringSubmatch(text); m != nil {
		p = placeholder{text: m[1] + m[2] + m[3], isName: m[1] != "", isLiteral: m[1] == ""}
		if p.isName {
			p.parsed, _ = expr.ParseValue(p.text)
		}
		return p, text[len(m[0]):], nil
	}
	cause := errors.New("it is not closed")
	// An expression can hold }} itself, in a string or a mapping.
	for end, tries := len("{{"), 0; tries < expr.MaxDepth && strings.Contains(text[end:], "}}"); end, tries = end+1, tries+1 {
		end += strings.Index(text[end:], "}}")
		p.text = strings.TrimSpace(text[len("{{"):end])
		if p.parsed, err = expr.ParseValue(p.text); err == nil {
			return p, text[end+len("}}"):], nil
		} else if tries == 0 {
			cause = err
		}
	}
	return p, "", fmt.Errorf("what follows {{ is not an expression (%w); for literal braces write {{ '{{' }}", cause)
}

// value evaluates the placeholder. Undefined is an error, and so is empty text
// unless a default gave it.
func (p placeholder) value(vars Vars) (value any, err error) {
	switch {
	case p.isLiteral || vars == nil:
		return p.text, nil
	case p.isName:
		value = vars(p.text)
	}
	if value == nil && p.parsed != nil {
		value, err = p.parsed.Value(p.variables(vars))
	}
	_, undefined := errors.AsType[*expr.UndefinedError](err)
	switch {
	case undefined || value == nil && err == nil:
		return nil, fmt.Errorf("{{ %s }} is undefined; set it in the inventory, or register it in an earlier localhost play that succeeds (read_only, to run under --noop)", p.text)
	case err != nil:
		return nil, fmt.Errorf("{{ %s }}: %w", p.text, err)
	case value == "" && (p.isName || !strings.Contains(p.text, "default")):
		return nil, fmt.Errorf("{{ %s }} is empty; check the command or the variable that sets it", p.text)
	}
	return value, nil
}

// variables returns the values of the names that the expression mentions.
func (p placeholder) variables(vars Vars) map[string]any {
	values := map[string]any{}
	for _, name := range identifier.FindAllString(p.text, -1) {
		value := vars(name)
		// Ansible spells a registered value NAME.stdout.
		if _, isText := value.(string); isText && strings.Contains(p.text, "stdout") && vars(name+".stdout") != nil {
			value = map[string]any{"stdout": value}
		}
		if value != nil {
			values[name] = value
		}
	}
	return values
}

// Check reports a malformed placeholder in a text, or in a list or mapping of them.
func Check(value any) error {
	_, err := Value(value, nil)
	return err
}

// Value returns a copy of value with every text in it filled in. A text that is
// one placeholder and nothing else gives that placeholder's value, of any type.
func Value(value any, vars Vars) (_ any, err error) {
	switch v := value.(type) {
	case string:
		if strings.HasPrefix(v, "{{") {
			if whole, rest, err := cut(v); err == nil && rest == "" {
				return whole.value(vars)
			}
		}
		return Text(v, vars)
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			if list[i], err = Value(item, vars); err != nil {
				return nil, err
			}
		}
		return list, nil
	case map[string]any:
		mapping := make(map[string]any, len(v))
		for key, item := range v {
			if mapping[key], err = Value(item, vars); err != nil {
				return nil, err
			}
		}
		return mapping, nil
	}
	return value, nil
}

// Text fills in one text. A value that is not text is written as JSON.
func Text(text string, vars Vars) (string, error) {
	return fill(text, vars, func(_, value string) string { return value })
}

func fill(text string, vars Vars, insert func(before, value string) string) (string, error) {
	var out strings.Builder
	for {
		before, _, found := strings.Cut(text, "{{")
		out.WriteString(before)
		if !found {
			return out.String(), nil
		}
		p, rest, err := cut(text[len(before):])
		if err != nil {
			return "", err
		}
		value, err := p.value(vars)
		if err != nil {
			return "", err
		}
		written, isText := value.(string)
		if !isText {
			data, err := json.Marshal(value)
			if err != nil {
				return "", err
			}
			written = string(data)
		}
		if !p.isLiteral {
			written = insert(out.String(), written)
		}
		out.WriteString(written)
		text = rest
	}
}
