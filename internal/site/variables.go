package site

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"bridge/groups"
	"bridge/internal/ansible/template"
	"bridge/inventory"
)

// HostVar returns one of a host's variables, or one of those that Ansible gives
// every host, or nil.
func HostVar(h *inventory.Host, name string) any {
	switch name {
	case "inventory_hostname":
		return h.Name
	case "inventory_hostname_short":
		short, _, _ := strings.Cut(h.Name, ".")
		return short
	case "group_names":
		return texts(slices.DeleteFunc(slices.Sorted(slices.Values(h.Groups)), func(group string) bool { return group == groups.All || group == groups.Ungrouped }))
	}
	return h.Vars[name]
}

// A Filler returns a host's variables with the {{ }} in their values filled in, as
// Ansible does when a play uses one. It is not safe for concurrent use.
type Filler struct {
	Host *inventory.Host
	Vars template.Vars // what those values can refer to
	open []string      // the variables that are being filled in
}

// Var is HostVar with the value filled in. As a template.Vars does, it returns
// an error in place of a value that cannot be worked out.
func (f *Filler) Var(name string) any {
	if slices.Contains(f.open, name) {
		return fmt.Errorf("the variable %s refers to itself; correct it in the inventory", name)
	}
	f.open = append(f.open, name)
	defer func() { f.open = f.open[:len(f.open)-1] }()
	value, err := f.Host.MapTemplates(name, func(text string) (any, error) {
		if template.HasStatement(text) {
			return nil, errors.New("bridge evaluates {{ expressions }}, but no other Jinja; rewrite it, or tag it !unsafe to keep it as text")
		}
		return template.Value(text, f.Vars)
	})
	switch {
	case err != nil:
		return fmt.Errorf("the variable %s: %w", name, err)
	case slices.Contains(magicVars, name):
		return HostVar(f.Host, name)
	}
	return value
}

// magicVars are the variables that Ansible gives every host.
var magicVars = []string{"inventory_hostname", "inventory_hostname_short", "group_names"}

// texts returns a list as expressions take it.
func texts(list []string) []any {
	values := make([]any, len(list))
	for i, text := range list {
		values[i] = text
	}
	return values
}

// fleetVars are Ansible's groups and hostvars, each made when it is first needed.
type fleetVars struct{ groups, hostvars func() map[string]any }

func (g *Generation) newFleetVars(view func(*inventory.Host) *inventory.Host) fleetVars {
	var vars fleetVars
	vars = fleetVars{
		groups: sync.OnceValue(func() map[string]any {
			all := map[string]any{}
			for name, ids := range g.Fleet.Groups() {
				// The emergency file adds to disabled, and no server can claim that.
				all[name] = texts(slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
					h := g.Fleet.Host(id)
					return slices.Contains(h.Groups, name) && !slices.Contains(view(h).Groups, name)
				}))
			}
			return all
		}),
		hostvars: sync.OnceValue(func() map[string]any {
			all := map[string]any{}
			for _, h := range append(g.Fleet.Hosts(), g.Fleet.Host(inventory.Localhost)) {
				all[h.ID] = g.publicVars(view(h), vars.groups())
			}
			return all
		}),
	}
	return vars
}

// FleetVar returns groups or hostvars, or nil for any other name. For a host
// that Trusted has narrowed, they hold only what the site trusts.
func (g *Generation) FleetVar(h *inventory.Host, name string) map[string]any {
	vars := g.vars
	if h != g.Fleet.Host(h.ID) {
		vars = g.trustedVars
	}
	switch name {
	case "groups":
		return vars.groups()
	case "hostvars":
		return vars.hostvars()
	}
	return nil
}

var secretName = regexp.MustCompile(`(?i)(pass(word|wd|phrase)?|secret|token|(private|secret|api|access)_?key)s?$`)

// isSecretVar reports whether a host's variable must be kept from other hosts: it
// was encrypted, the secrets folder sets it, it holds a known secret, or it is named
// like one. secrets.public_keys overrides all of these.
func (g *Generation) isSecretVar(h *inventory.Host, name string) bool {
	if slices.Contains(g.Secrets.PublicKeys, name) {
		return false
	}
	store, err := g.OpenSecrets()
	text, _ := json.Marshal(h.Vars[name])
	return err != nil || h.Secret(name) || secretName.MatchString(name) || store.Hides(h, name) || g.Mask.String(string(text)) != string(text)
}

var errNotPublic = errors.New("other hosts may not see it")

// publicVars returns those of a host's variables that another host may be given,
// filled in. It leaves out secrets, and values that need a secret, hostvars or
// anything else that cannot be worked out.
func (g *Generation) publicVars(h *inventory.Host, groupHosts map[string]any) map[string]any {
	filler := &Filler{Host: h}
	filler.Vars = func(name string) any {
		switch {
		case h.Vars[name] == nil && name == "groups":
			return groupHosts
		case name == "hostvars", h.Vars[name] != nil && g.isSecretVar(h, name):
			return errNotPublic
		}
		return filler.Var(name)
	}
	vars := map[string]any{}
	for _, name := range slices.AppendSeq(slices.Clone(magicVars), maps.Keys(h.Vars)) {
		value := filler.Vars(name)
		if _, failed := value.(error); !failed {
			vars[name] = value
		}
	}
	return vars
}
