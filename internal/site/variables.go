package site

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"bridge/groups"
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
	return fleetVars{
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
				all[h.ID] = g.publicVars(view(h))
			}
			return all
		}),
	}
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

// publicVars returns those of a host's variables that another host may be given.
// It leaves out any that was encrypted, that the secrets folder sets, that holds a known secret, or
// that is named like one, unless secrets.public_keys lists it.
func (g *Generation) publicVars(h *inventory.Host) map[string]any {
	vars := map[string]any{}
	store, err := g.OpenSecrets()
	for name, value := range h.Vars {
		text, _ := json.Marshal(value)
		secret := err != nil || h.Secret(name) || secretName.MatchString(name) || len(store.Places(h, name)) > 0 || g.Mask.String(string(text)) != string(text)
		if !secret || slices.Contains(g.Secrets.PublicKeys, name) {
			vars[name] = value
		}
	}
	for _, name := range []string{"inventory_hostname", "inventory_hostname_short", "group_names"} {
		vars[name] = HostVar(h, name)
	}
	return vars
}
