package site

import (
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"sync"

	"bridge/internal/ansible/template"
	"bridge/inventory"
)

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

func (s *Scope) newFleetVars(view func(*inventory.Host) *inventory.Host) fleetVars {
	g := s.gen
	var vars fleetVars
	vars = fleetVars{
		groups: sync.OnceValue(func() map[string]any {
			all := map[string]any{}
			for name, ids := range g.Fleet.Groups() {
				// Drop a host only if view took the group away. A host of the emergency file is in disabled without having it in Groups.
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
				all[h.ID] = g.publicVars(s.overlaid(view(h)), vars.groups())
			}
			return all
		}),
	}
	return vars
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
	filler := &template.Filler{Host: h}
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
	for _, name := range slices.AppendSeq(slices.Clone(template.Builtins), maps.Keys(h.Vars)) {
		value := filler.Vars(name)
		if _, failed := value.(error); !failed {
			vars[name] = value
		}
	}
	return vars
}
