package inspect

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"bridge/groups"
	"bridge/internal/record"
	"bridge/internal/site"
	"bridge/internal/site/config"
)

// RecordedHosts returns the hosts that a pattern and an expression for --where choose,
// or nil if both are empty. A recorded host that has left the inventory has no groups
// and no facts any more, so only its name can choose it.
func RecordedHosts(ctx context.Context, cfg *config.Config, pattern, where string, recorded func() []string, warn func(string)) (map[string]bool, error) {
	if pattern == "" && where == "" {
		return nil, nil
	}
	chosen, departed := map[string]bool{}, recorded()
	gen, err := site.Open(ctx, cfg, site.Options{Offline: true, Where: where, Warn: func(string) {}})
	if err == nil {
		defer gen.Close()
		departed = slices.DeleteFunc(departed, func(host string) bool { return gen.Fleet.Host(host) != nil })
		var present map[string]bool
		present, err = gen.Limited(cmp.Or(pattern, "all"))
		maps.Copy(chosen, present)
	}
	if where == "" {
		for _, host := range byName(pattern, departed) {
			chosen[host] = true
		}
	}
	switch {
	case len(chosen) == 0:
		return nil, err
	case gen == nil:
		warn(fmt.Sprint("hosts are chosen by name alone: ", err))
	}
	return chosen, nil
}

// byName returns the hosts that a pattern matches, if they are in no group. A name may lack its domain.
func byName(pattern string, hosts []string) []string {
	parsed, err := groups.ParsePattern(pattern)
	if err != nil {
		return nil
	}
	graph := groups.New()
	for _, host := range hosts {
		graph.AddHost(host, host)
	}
	selected, _ := graph.Select(parsed.Renamed(func(name string) string {
		if found := record.MatchingName(name, slices.Clone(hosts)); len(found) == 1 {
			return found[0]
		}
		return name
	}))
	return selected.Hosts
}
