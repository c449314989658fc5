package action

import (
	"slices"
	"strings"

	"bridge/internal/template"
	"bridge/inventory"
)

// Settings are what a run gives to each of its actions.
type Settings struct {
	Noop       bool              // change nothing, and report what would change
	Diff       bool              // show changes to files
	Registered map[string]string // the output of earlier localhost plays
}

// Vars returns the variables that a play can use on a host: registered values,
// inventory_hostname, and the host's own.
func (s Settings) Vars(h *inventory.Host) template.Vars {
	return func(name string) any {
		// Ansible plays spell a registered value in these longer ways.
		short := strings.TrimSuffix(strings.TrimPrefix(name, "hostvars.localhost."), ".stdout")
		if value, ok := s.Registered[short]; ok {
			return value
		}
		if name == "inventory_hostname" {
			return h.Name
		}
		var value any = h.Vars
		for key := range strings.SplitSeq(name, ".") {
			mapping, _ := value.(map[string]any)
			value = mapping[key]
		}
		return value
	}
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
