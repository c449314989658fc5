package salt

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"bridge/groups"
	"bridge/internal/action/salt/target"
	"bridge/internal/site"
	"bridge/internal/text/plain"
	"bridge/inventory"
)

// selectHosts returns the hosts that a target matches. It also returns the hosts
// for which it cannot tell, each with the reason.
func (m *minionCache) selectHosts(t *target.Target, hosts []*inventory.Host) (matched []*inventory.Host, unknown map[*inventory.Host]error) {
	unknown = map[*inventory.Host]error{}
	for i, result := range matchAll(t, hosts, m.minion) {
		if result.Err != nil {
			unknown[hosts[i]] = result.Err
		} else if result.Holds {
			matched = append(matched, hosts[i])
		}
	}
	return matched, unknown
}

// Select returns the hosts that a target of some kind matches, without touching
// one. It warns of those for which it cannot tell.
func Select(g *site.Generation, text, kind string) ([]*inventory.Host, error) {
	pillars, err := OpenPillars(g)
	if err != nil {
		return nil, err
	}
	parsed, err := pillars.minions.parse(text, kind, false)
	if err != nil {
		return nil, fmt.Errorf("%q is not a %s target: %w", plain.Clip(text, 200), kind, err)
	}
	all, err := g.Fleet.Select(groups.All)
	if err != nil {
		return nil, err
	}
	if kind == "list" {
		known := map[string]bool{}
		for _, h := range all {
			known[h.Name] = true
		}
		if absent := slices.DeleteFunc(strings.Split(text, ","), func(name string) bool { return known[name] || name == "" }); len(absent) > 0 {
			return nil, fmt.Errorf("the inventory has no %s; correct the list", plain.Some(absent))
		}
	}
	matched, unknown := pillars.minions.selectHosts(parsed, all)
	left := map[string][]string{} // by cause
	for _, h := range all {
		err := unknown[h]
		if errors.Is(err, errNeverReported) || pillars.LacksGrains(h) && err != nil {
			const cause = "they have never reported; bridge facts --refresh asks them"
			left[cause] = append(left[cause], h.ID)
		} else if err != nil {
			left[err.Error()] = append(left[err.Error()], h.ID)
		}
	}
	for _, cause := range slices.Sorted(maps.Keys(left)) {
		g.Warn(fmt.Sprintf("the target leaves out %s: %s", plain.Some(left[cause]), cause))
	}
	return matched, nil
}
