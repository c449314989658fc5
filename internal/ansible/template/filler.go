package template

import (
	"errors"
	"fmt"
	"slices"
)

// A Host has variables whose values may be templates. *inventory.Host is one.
type Host interface {
	// MapTemplates returns a copy of a variable in which fill has replaced each template.
	MapTemplates(name string, fill func(template string) (any, error)) (any, error)
	// Builtin returns one of Builtins, or nil for any other name.
	Builtin(name string) any
}

// Builtins are the variables that Ansible gives every host.
var Builtins = []string{"inventory_hostname", "inventory_hostname_short", "group_names"}

// A Filler returns a host's variables with the placeholders in their values filled
// in. Those may use other variables in turn. It is not safe for concurrent use.
type Filler struct {
	Host Host
	Vars Vars     // what the placeholders can refer to in a play
	open []string // the variables that are being filled in
}

// ErrLoop is the error of a variable whose value needs that variable.
var ErrLoop = errors.New("refers to itself")

// Var returns a variable as a play sees it. As a Vars does, it returns nil for one
// that is not set, and an error in place of a value that cannot be worked out.
func (f *Filler) Var(name string) any {
	if slices.Contains(f.open, name) {
		return fmt.Errorf("the variable %s %w; correct its value", name, ErrLoop)
	}
	value, err := f.Map(name, func(text string) (any, error) {
		if HasStatement(text) {
			return nil, fmt.Errorf("%w; rewrite it, or tag it !unsafe to keep it as text", errStatement)
		}
		return Value(text, f.Vars)
	})
	if err != nil {
		return fmt.Errorf("the variable %s: %w", name, err)
	}
	return value
}

// Map returns a variable in which fill has replaced each template. If fill asks
// for the same variable again, that call returns ErrLoop.
func (f *Filler) Map(name string, fill func(template string) (any, error)) (any, error) {
	if value := f.Host.Builtin(name); value != nil {
		return value, nil
	}
	if slices.Contains(f.open, name) {
		return nil, ErrLoop
	}
	f.open = append(f.open, name)
	defer func() { f.open = f.open[:len(f.open)-1] }()
	return f.Host.MapTemplates(name, fill)
}
