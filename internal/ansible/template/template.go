// Package template fills in {{ placeholders }}, in plays and in the values of
// variables.
//
// A placeholder holds a name with dots to reach into a mapping, any expression
// of package expr, or a quoted literal, so that {{ '{{' }} gives two braces.
//
// Value, Text and Command follow the rules of a play, in which an empty value is
// an error. Lenient follows Ansible's, for what is needed before any play starts.
package template

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"bridge/internal/ansible/expr"
)

// Vars returns the value of a dotted name, nil if it has none, or an error if its
// value cannot be worked out. With a nil Vars, placeholders are only checked.
type Vars func(name string) any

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
		if t, err := parse(v, cutInPlay); err == nil && t.isOnePlaceholder() {
			return t.placeholders[0].value(vars)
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
	return fillInPlay(text, vars, func(_, value string) string { return value })
}

// fillInPlay replaces each placeholder with what insert returns, given the
// result so far and the placeholder's value.
func fillInPlay(text string, vars Vars, insert func(before, value string) string) (string, error) {
	t, err := parse(text, cutInPlay)
	if err != nil {
		return "", fmt.Errorf("what follows {{ is not an expression (%w); for literal braces write {{ '{{' }}", err)
	}
	return t.fill(func(before string, p placeholder) (string, error) {
		if p.isLiteral {
			return p.text, nil
		}
		value, err := p.value(vars)
		if err != nil {
			return "", err
		}
		if written, isText := value.(string); isText {
			return insert(before, written), nil
		}
		data, err := json.Marshal(value)
		return insert(before, string(data)), err
	})
}

// value evaluates a placeholder of a play. An undefined value is an error, and so is an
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
