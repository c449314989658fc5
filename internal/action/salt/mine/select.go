package mine

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"bridge/groups"
	"bridge/internal/action/salt/target"
	"bridge/internal/text/plain"
	"bridge/inventory"
)

// Parse reads a target with the master's nodegroups. Its pillar terms may have wildcards.
func (c *Cache) Parse(tgt any, kind string) (*target.Target, error) {
	return c.matcher.Parse(tgt, kind, false)
}

// Match returns the hosts that a target matches. It also returns the hosts
// for which it cannot tell, each with the reason.
func (c *Cache) Match(t *target.Target, hosts []*inventory.Host) (matched []*inventory.Host, unknown map[*inventory.Host]error) {
	unknown = map[*inventory.Host]error{}
	for i, result := range matchAll(t, hosts, c.minion) {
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
func (c *Cache) Select(text, kind string) ([]*inventory.Host, error) {
	parsed, err := c.Parse(text, kind)
	if err != nil {
		return nil, fmt.Errorf("%q is not a %s target: %w", plain.Clip(text, 200), kind, err)
	}
	all, err := c.gen.Fleet.Select(groups.All)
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
	matched, unknown := c.Match(parsed, all)
	left := map[string][]string{} // by cause
	for _, h := range all {
		err := unknown[h]
		if errors.Is(err, errNeverReported) || c.pillars.LacksGrains(h) && err != nil {
			const cause = "they have never reported; bridge facts --refresh asks them"
			left[cause] = append(left[cause], h.ID)
		} else if err != nil {
			left[err.Error()] = append(left[err.Error()], h.ID)
		}
	}
	for _, cause := range slices.Sorted(maps.Keys(left)) {
		c.gen.Warn(fmt.Sprintf("the target leaves out %s: %s", plain.Some(left[cause]), cause))
	}
	return matched, nil
}
