// Package template fills in the {{ variables }} of a play.
//
// A placeholder holds a name, with dots to reach into a mapping, or a quoted
// literal, so that {{ '{{' }} gives two braces.
package template

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
)

// Vars returns the value of a dotted name, or nil if it has none.
type Vars func(name string) any

var placeholder = regexp.MustCompile(`^\{\{\s*(?:(\w+(?:\.\w+)*)|'([^']*)'|"([^"]*)")\s*\}\}`)

// Check reports a malformed placeholder in a text, or in a list or mapping of them.
func Check(value any) error {
	_, err := Value(value, func(string) any { return "any" })
	return err
}

// Value returns a copy of value with every text in it filled in.
func Value(value any, vars Vars) (_ any, err error) {
	switch v := value.(type) {
	case string:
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

// Text fills in one text. An empty or undefined value is an error.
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
		text = text[len(before):]
		m := placeholder.FindStringSubmatch(text)
		if m == nil {
			return "", fmt.Errorf("only a variable's name can stand between {{ and }}; for literal braces write {{ '{{' }}")
		}
		text = text[len(m[0]):]
		if m[1] == "" {
			out.WriteString(m[2] + m[3])
			continue
		}
		value, err := lookup(m[1], vars)
		if err != nil {
			return "", err
		}
		out.WriteString(insert(out.String(), value))
	}
}

func lookup(name string, vars Vars) (string, error) {
	switch v := vars(name).(type) {
	case nil:
		return "", fmt.Errorf("{{ %s }} is undefined; set it in the inventory, or register it in an earlier localhost play that succeeds (read_only, to run under --noop)", name)
	case string:
		if v == "" {
			return "", fmt.Errorf("{{ %s }} is empty; check the command or the variable that sets it", name)
		}
		return v, nil
	default:
		text, err := json.Marshal(v)
		return string(text), err
	}
}
