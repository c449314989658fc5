package action

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"bridge/internal/ansible/template"
	"bridge/internal/site"
	"bridge/inventory"
)

// Settings are what a run gives to each of its actions.
type Settings struct {
	Noop        bool              // change nothing, and report what would change
	Diff        bool              // show old and new values and lines
	Preview     bool              // it is a plan, so leave nothing on the bastion either
	Offline     bool              // log in to no host
	Environment string            // of Puppet, for every host
	Registered  map[string]string // the output of earlier localhost plays
	// Scope holds the variables that the play sees. If it is nil, as outside a run, a host has only the inventory's.
	Scope *site.Scope
}

// Vars returns the variables that a play can use on a host: registered values,
// the host's own, and those that Ansible defines. The result is not safe for
// concurrent use.
func (s Settings) Vars(h *inventory.Host) template.Vars {
	own := &template.Filler{Host: h}
	if s.Scope != nil {
		var err error
		if own.Host, err = s.Scope.Host(h); err != nil {
			return func(string) any { return err }
		}
	}
	own.Vars = func(name string) any {
		// Ansible plays spell a registered value in these longer ways.
		short := strings.TrimSuffix(strings.TrimPrefix(name, "hostvars.localhost."), ".stdout")
		if value, ok := s.Registered[short]; ok {
			return value
		}
		first, rest, nested := strings.Cut(name, ".")
		value := own.Var(first)
		if fields := s.registeredFields(first); fields != nil {
			value = fields
		}
		if value == nil {
			value = s.fleetVar(h, first)
		}
		_, failed := value.(error)
		if failed || !nested {
			return value
		}
		for key := range strings.SplitSeq(rest, ".") {
			mapping, _ := value.(map[string]any)
			value = mapping[key]
		}
		return value
	}
	return own.Vars
}

// registeredFields returns the value of a git task, which is registered as NAME.FIELD, or nil.
func (s Settings) registeredFields(name string) map[string]any {
	for registered, output := range s.Registered {
		if field, ok := strings.CutPrefix(registered, name+"."); ok {
			return map[string]any{field: output}
		}
	}
	return nil
}

// fleetVar returns groups, or hostvars with the registered values under localhost.
func (s Settings) fleetVar(h *inventory.Host, name string) any {
	if s.Scope == nil {
		return nil
	}
	value, err := s.Scope.FleetVar(h, name)
	if value == nil {
		return err
	}
	if name == "hostvars" && len(s.Registered) > 0 {
		local := maps.Clone(value[inventory.Localhost].(map[string]any))
		for name, output := range s.Registered {
			name, field, _ := strings.Cut(name, ".")
			local[name] = map[string]any{cmp.Or(field, "stdout"): output}
		}
		value = maps.Clone(value)
		value[inventory.Localhost] = local
	}
	return value
}

// A Fact is what bridge tells an engine about a host: Puppet's bridge fact and
// Salt's bridge grain.
type Fact struct {
	Name      string   `json:"name"`
	Groups    []string `json:"groups"`
	Cloud     string   `json:"cloud"`
	Region    string   `json:"region"`
	Address   string   `json:"address"`
	Addresses []string `json:"addresses"`
}

// FactOf returns a host's Fact.
func FactOf(h *inventory.Host) Fact {
	fact := Fact{Name: h.Name, Groups: h.Groups, Address: h.Address, Addresses: []string{h.Address}}
	if s := h.Server; s != nil {
		fact.Cloud, fact.Region = s.Cloud, s.Region
		for _, address := range s.Addresses {
			if !slices.Contains(fact.Addresses, address) {
				fact.Addresses = append(fact.Addresses, address)
			}
		}
	}
	return fact
}
