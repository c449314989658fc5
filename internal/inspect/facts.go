package inspect

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/sourcegraph/conc/iter"

	"bridge/internal/record/facts"
	"bridge/internal/site"
	"bridge/inventory"
)

// HostFacts are what one engine last reported on one host.
type HostFacts struct {
	Host     string    `json:"host"`
	Engine   string    `json:"engine,omitempty"` // none for a host that has never reported
	Reported time.Time `json:"reported,omitzero"`
	// Values are the facts or grains, and the classes or states under that name.
	// If keys were asked for, they are those that the host has.
	Values map[string]any `json:"values"`
}

// Facts returns what some hosts last reported: all of it, or only some keys.
func Facts(g *site.Generation, hosts []*inventory.Host, keys []string) []HostFacts {
	return slices.Concat(iter.Map(hosts, func(h **inventory.Host) (found []HostFacts) {
		for _, e := range facts.Engines {
			values, reported, err := readFacts(g.Reports, e, (*h).ID, keys)
			if err != nil {
				g.Warn(err.Error())
			} else if !reported.IsZero() {
				found = append(found, HostFacts{(*h).ID, e.Name, reported, values})
			}
		}
		if found == nil {
			found = []HostFacts{{Host: (*h).ID, Values: map[string]any{}}}
		}
		return found
	})...)
}

func readFacts(store *facts.Store, e facts.Engine, id string, keys []string) (map[string]any, time.Time, error) {
	report := store.Read(e, id)
	if report.Time.IsZero() {
		return nil, time.Time{}, report.Problem
	}
	stored, err := store.Facts(e, id)
	values := map[string]any{}
	if len(keys) == 0 {
		values = facts.Values(stored)
	}
	if len(keys) == 0 || slices.Contains(keys, e.Applied) {
		values[e.Applied] = append([]string{}, report.Names()...)
	}
	for _, key := range keys {
		value, ok := facts.Lookup(stored, key)
		if ok && key != e.Applied {
			values[key] = value
		}
	}
	return values, report.Time, err
}

// A SharedItem is an exported resource or an entry of the mine, without its data.
type SharedItem struct {
	Host     string    `json:"host"`
	Engine   string    `json:"engine"`
	Type     string    `json:"type"`
	Name     string    `json:"name,omitempty"`
	Reported time.Time `json:"reported"`
	Secret   bool      `json:"secret"`   // it holds a secret
	Withheld bool      `json:"withheld"` // the host was not allowed to share it when it reported
	UsedBy   []string  `json:"used_by"`  // the hosts that have collected its type
}

// Shared returns what some hosts share, and who uses it.
func Shared(g *site.Generation, hosts []*inventory.Host) ([]SharedItem, error) {
	items := []SharedItem{}
	for _, e := range facts.Engines {
		reports, err := g.Reports.All(e)
		if err != nil {
			return nil, err
		}
		users := map[string][]string{}
		for _, id := range slices.Sorted(maps.Keys(reports)) {
			for _, kind := range reports[id].Asked {
				if !g.HasLeft(id, reports[id]) {
					users[kind] = append(users[kind], id)
				}
			}
		}
		for _, h := range hosts {
			report := cmp.Or(reports[h.ID], &facts.Report{})
			if report.Problem != nil {
				g.Warn(report.Problem.Error())
			}
			for _, item := range report.Shared {
				shown := SharedItem{h.ID, e.Name, item.Type, g.Mask.String(item.Name), report.Time, len(item.Secrets) > 0, item.Withheld, []string{}}
				if !item.Withheld && users[item.Type] != nil {
					shown.UsedBy = users[item.Type]
				}
				items = append(items, shown)
			}
		}
	}
	return items, nil
}
