package template

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/ansible/expr"
)

// A Scope returns the variables for one expression, given its text and the names
// that it mentions. The caller adds to the result.
type Scope func(expression string, names []string) (map[string]any, error)

var errStatement = errors.New("bridge evaluates {{ expressions }}, but no other Jinja")

// Lenient fills in a text as Ansible does. A text that is one placeholder gives its
// value, of any type. Unlike in a play, a value may be empty, one that is not text
// is written as Python prints it, and lookup('env', NAME) works. Callers can match
// *expr.UndefinedError.
func Lenient(text string, scope Scope) (any, error) {
	t, err := parse(text, func(text string) (placeholder, string, error) { return cutExpression(text, parseLenient) })
	if slices.ContainsFunc(t.around, HasJinja) {
		return nil, errStatement
	} else if err != nil {
		return nil, err
	}
	if t.isOnePlaceholder() {
		return t.placeholders[0].valueIn(scope)
	}
	return t.fill(func(before string, p placeholder) (string, error) {
		value, err := p.valueIn(scope)
		written := expr.Text(value)
		if len(before)+len(written) > expr.MaxLength {
			return "", fmt.Errorf("it is longer than the limit of %d KiB", expr.MaxLength>>10)
		}
		return written, err
	})
}

// Package expr has no lookups, so each lookup of the environment is rewritten to
// read the variable environmentVar.
const environmentVar = "bridge_environment"

var envLookup = regexp.MustCompile(`lookup\(\s*['"](?:ansible\.builtin\.)?env['"]\s*,\s*['"](\w+)['"]\s*\)`)

func parseLenient(source string) (*expr.Expr, error) {
	source = strings.TrimSuffix(strings.TrimPrefix(source, "-"), "-") // as in {{- name -}}
	return expr.ParseValue(envLookup.ReplaceAllString(source, environmentVar+"['$1']"))
}

func (p placeholder) valueIn(scope Scope) (any, error) {
	vars, err := scope(p.text, p.parsed.Names())
	if err != nil {
		return nil, err
	}
	environment := map[string]any{}
	for _, m := range envLookup.FindAllStringSubmatch(p.text, -1) {
		environment[m[1]] = os.Getenv(m[1])
	}
	vars[environmentVar] = environment
	return p.parsed.Value(vars)
}
