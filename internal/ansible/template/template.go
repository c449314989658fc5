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
	"maps"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/ansible/expr"
)

// Vars returns the value of a dotted name, nil if it has none, or an error if its
// value cannot be worked out. With a nil Vars, placeholders are only checked.
type Vars func(name string) any

// simple matches a placeholder that holds only a dotted name or a quoted text.
var simple = regexp.MustCompile(`^\{\{\s*(?:(\w+(?:\.\w+)*)|'([^']*)'|"([^"]*)")\s*\}\}`)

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
	// An expression can hold }} itself, in a string or a mapping, so each }} is tried as its end.
	cause, end := errors.New("it is not closed"), len("{{")
	for try := range expr.MaxDepth {
		offset := strings.Index(text[end:], "}}")
		if offset < 0 {
			break
		}
		end += offset
		p.text = strings.TrimSpace(text[len("{{"):end])
		p.parsed, err = expr.ParseValue(p.text)
		if err == nil {
			return p, text[end+len("}}"):], nil
		}
		if try == 0 {
			cause = err
		}
		end++
	}
	return p, "", fmt.Errorf("what follows {{ is not an expression (%w); for literal braces write {{ '{{' }}", cause)
}

// value evaluates the placeholder. An undefined value is an error, and so is an
// empty text unless a default gave it.
func (p placeholder) value(vars Vars) (any, error) {
	if p.isLiteral || vars == nil {
		return p.text, nil
	}
	var value any
	if p.isName {
		value = vars(p.text)
	}
	if value == nil && p.parsed != nil {
		value = p.evaluate(vars)
	}
	err, _ := value.(error)
	_, undefined := errors.AsType[*expr.UndefinedError](err)
	switch {
	case undefined || value == nil:
		return nil, fmt.Errorf("{{ %s }} is undefined; set it in the inventory, or register it in an earlier localhost play that succeeds (read_only, to run under --noop)", p.text)
	case err != nil:
		return nil, fmt.Errorf("{{ %s }}: %w", p.text, err)
	case value == "" && (p.isName || !strings.Contains(p.text, "default")):
		return nil, fmt.Errorf("{{ %s }} is empty; check the command or the variable that sets it", p.text)
	}
	return value, nil
}

// evaluate returns the value of the placeholder's expression, or an error, as a Vars does.
func (p placeholder) evaluate(vars Vars) any {
	values := map[string]any{}
	for _, name := range p.parsed.Names() {
		switch value := vars(name).(type) {
		case nil:
		case error:
			return value
		case string:
			values[name] = value
			// Ansible spells a registered value NAME.stdout.
			if strings.Contains(p.text, "stdout") && vars(name+".stdout") != nil {
				values[name] = map[string]any{"stdout": value}
			}
		default:
			values[name] = value
		}
	}
	value, err := p.parsed.Value(values)
	if err != nil {
		return err
	}
	return value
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
			whole, rest, err := cut(v)
			if err == nil && rest == "" {
				return whole.value(vars)
			}
		}
		return Text(v, vars)
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i], err = Value(item, vars)
			if err != nil {
				return nil, err
			}
		}
		return list, nil
	case map[string]any:
		mapping := make(map[string]any, len(v))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			mapping[key], err = Value(v[key], vars)
			if err != nil {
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

// fill replaces each placeholder with what insert makes of its value and of the text so far.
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
