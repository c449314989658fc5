package inventory

import (
	"regexp"
	"slices"
)

var safeName = regexp.MustCompile(`^\w[\w.-]*$`)

func (inv *Inventory) addServers() {
	count := map[string]int{Localhost: 1}
	for _, l := range inv.listings {
		for _, s := range l.servers {
			count[s.Name]++
		}
	}
	for _, l := range inv.listings {
		for _, s := range l.servers {
			id, name := s.Name, s.Name
			if !safeName.MatchString(name) || name == Localhost {
				id, name = s.ID, s.ID
			} else if count[name] > 1 {
				id = s.ID
				inv.add(id, name)
			}
			h := inv.add(id, s.Cloud)
			h.Name, h.Address, h.Server, h.Vars["openstack"] = name, s.Address, &s, s.Vars()
			for _, group := range slices.Concat(s.Groups()) {
				if safeName.MatchString(group) {
					inv.add(id, group)
				}
			}
		}
	}
}
