package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"bridge/groups"
	"bridge/internal/ansible/expr"
	"bridge/internal/ansible/template"
	"bridge/internal/ansible/vars"
)

// This file says which of a host's values are templates, and what those can refer
// to before any play starts. Package template fills them in.

// Builtin returns inventory_hostname, inventory_hostname_short or group_names,
// which Ansible gives every host. For any other name it returns nil.
func (h *Host) Builtin(name string) any {
	switch name {
	case "inventory_hostname":
		return h.Name
	case "inventory_hostname_short":
		short, _, _ := strings.Cut(h.Name, ".")
		return short
	case "group_names":
		names := []any{}
		for _, group := range slices.Sorted(slices.Values(h.Groups)) {
			if group != groups.All && group != groups.Ungrouped {
				names = append(names, group)
			}
		}
		return names
	}
	return nil
}

// withBuiltins adds the host's built-in variables to vars, and returns vars.
func (h *Host) withBuiltins(vars map[string]any) map[string]any {
	for _, name := range template.Builtins {
		vars[name] = h.Builtin(name)
	}
	return vars
}

// MapTemplates returns a copy of a variable in which fill has replaced each text
// that Ansible would evaluate as a template. What a cloud says, and what is tagged
// !unsafe or !vault, stays as it is.
func (h *Host) MapTemplates(name string, fill func(template string) (any, error)) (any, error) {
	value := h.Vars[name]
	if value == nil || h.Server != nil && name == "openstack" {
		return value, h.Locked(name)
	}
	if h.Unsafe(name) {
		value = h.marked[name]
	}
	var firstErr error
	value = vars.MapTemplates(value, func(text string) any {
		if h.saidByCloud(text) {
			return text
		}
		filled, err := fill(text)
		firstErr = cmp.Or(firstErr, err)
		return filled
	})
	return value, firstErr
}

// braced matches what looks like a placeholder, whether or not it is well formed.
var braced = regexp.MustCompile(`(?s)\{\{.*?\}\}`)

// saidByCloud reports whether a text, or a placeholder in it, occurs in what the
// cloud says of the host's server.
func (h *Host) saidByCloud(text string) bool {
	if h.Server == nil {
		return false
	}
	said := fmt.Sprint(h.Server.Vars())
	return slices.ContainsFunc(append(braced.FindAllString(text, -1), text), func(part string) bool { return strings.Contains(said, part) })
}

// Filled is Var with each {{ expression }} evaluated, as Ansible does before it
// connects. An expression can use the host's variables, which may be templates
// too, as well as hostvars, inventory_dir and lookup('env', NAME). What a cloud
// says, and what is tagged !unsafe or !vault, is never evaluated.
func (h *Host) Filled(name string) (string, error) {
	text, ok := h.Vars[name].(string)
	if !ok || !template.HasJinja(text) || h.Unsafe(name) {
		return h.Var(name), h.Locked(name)
	}
	value, err := (&loginScope{fillers: map[*Host]*template.Filler{}}).variable(h, name)
	if err != nil {
		return "", fmt.Errorf("%s cannot be worked out: %w; correct it, or write its value", name, err)
	} else if value == nil {
		return "", nil
	}
	return expr.Text(value), nil
}

// maxExpressions is how many expressions one call of Filled may evaluate.
const maxExpressions = 1000

// A loginScope gives variables to the expressions of one call of Filled.
type loginScope struct {
	fillers     map[*Host]*template.Filler
	expressions int
}

// variable returns one of a host's variables, filled in.
func (s *loginScope) variable(h *Host, name string) (any, error) {
	s.fillers[h] = cmp.Or(s.fillers[h], &template.Filler{Host: h})
	return s.fillers[h].Map(name, func(text string) (any, error) {
		return template.Lenient(text, func(expression string, names []string) (map[string]any, error) {
			if s.expressions++; s.expressions > maxExpressions {
				return nil, fmt.Errorf("it needs more than the limit of %d expressions", maxExpressions)
			}
			vars, err := s.variables(h, names)
			if err == nil && slices.Contains(names, "hostvars") {
				vars["hostvars"], err = s.hostvars(h.fleet, expression, vars)
			}
			return vars, err
		})
	})
}

// variables returns all of a host's variables, with those of the given names filled
// in. One that needs itself, or an undefined variable, is left out.
func (s *loginScope) variables(h *Host, names []string) (map[string]any, error) {
	vars := map[string]any{}
	maps.Copy(vars, h.Vars)
	if h.dir != "" {
		vars["inventory_dir"] = h.dir
	}
	for _, name := range names {
		value, err := s.variable(h, name)
		if _, undefined := errors.AsType[*expr.UndefinedError](err); undefined || errors.Is(err, template.ErrLoop) {
			delete(vars, name)
		} else if err != nil {
			return nil, err
		} else if h.Vars[name] != nil {
			vars[name] = value
		}
	}
	return h.withBuiltins(vars), nil
}

var hostWord = regexp.MustCompile(`[\w.-]+`)

// hostvars returns the variables of the hosts that an expression names, either
// directly or through the value of one of vars.
func (s *loginScope) hostvars(fleet map[string]*Host, expression string, vars map[string]any) (_ map[string]any, err error) {
	ids := hostWord.FindAllString(expression, -1)
	names := strings.FieldsFunc(strings.Join(ids, "."), func(r rune) bool { return r == '.' || r == '-' })
	for _, name := range names {
		value, _ := vars[name].(string)
		ids = append(ids, name, value)
	}
	hostvars := map[string]any{}
	for _, id := range ids {
		if peer := fleet[id]; peer != nil && hostvars[id] == nil {
			hostvars[id], err = s.variables(peer, names)
			if err != nil {
				return nil, err
			}
		}
	}
	return hostvars, nil
}
