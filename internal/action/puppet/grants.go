package puppet

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"bridge/internal/record/facts"
	"bridge/internal/site"
	"bridge/internal/site/config"
	"bridge/inventory"
)

// grants are the entries of puppet.exports, with their patterns resolved to hosts.
// Types are in lower case.
type grants struct {
	gen     *site.Generation
	byType  map[string]grant
	ignored []string
	parsed  sync.Map // caches the []export of each *facts.Report, which never changes
}

// A grant holds the IDs of the hosts that may export a type, and of those that may collect it.
type grant struct{ from, to map[string]bool }

func readGrants(g *site.Generation) (*grants, error) {
	return site.Part(g, "puppet.exports", func() (*grants, error) {
		all := &grants{gen: g, byType: map[string]grant{}, ignored: []string{}}
		for _, name := range slices.Sorted(maps.Keys(g.Puppet.Exports)) {
			written := g.Puppet.Exports[name]
			if written.Ignore {
				all.ignored = append(all.ignored, name)
				continue
			}
			from, fromErr := g.TrustedMatches(written.From)
			to, toErr := g.TrustedMatches(written.To)
			if err := errors.Join(fromErr, toErr); err != nil {
				return nil, fmt.Errorf("puppet.exports: %s: %w", typeName(name), err)
			}
			all.byType[name] = grant{from, to}
		}
		return all, nil
	})
}

// takesFrom reports whether a host's exports of a type count. A type with no grant is everyone's.
func (g *grants) takesFrom(name, id string) bool {
	grant, narrowed := g.byType[name]
	return !narrowed || grant.from[id]
}

// isOpen reports whether a type is neither narrowed nor ignored.
func (g *grants) isOpen(name string) bool {
	_, narrowed := g.byType[name]
	return !narrowed && !g.ignores(name) && name != facts.CatalogData
}

func (g *grants) ignores(name string) bool {
	return slices.Contains(g.ignored, name) || slices.Contains(g.ignored, config.AnyType)
}

// typeName capitalizes a resource type, as it is written in a collector.
func typeName(name string) string {
	parts := strings.Split(name, "::")
	for i, part := range parts {
		parts[i] = strings.ToUpper(part[:min(1, len(part))]) + part[min(1, len(part)):]
	}
	return strings.Join(parts, "::")
}

// checkCollector returns an error unless a host may collect a type.
func (g *grants) checkCollector(h *inventory.Host, name string) error {
	written, listed := g.gen.Puppet.Exports[name]
	switch {
	case !listed:
	case !g.byType[name].to[h.ID]:
		return fmt.Errorf("it collects exported %s resources, which puppet.exports grants only to %s; write %[1]s: {from: '%[3]s', to: '%[2]s,%[4]s'} there",
			typeName(name), written.To, written.From, h.ID)
	case len(g.byType[name].from) == 0 && !g.exportersHaveLeft(h, name):
		return fmt.Errorf("it collects exported %s resources, and would find none, since puppet.exports takes them from %s, which matches no host; "+
			"correct the pattern, or write %[1]s: ignore", typeName(name), written.From)
	}
	return nil
}

// exportersHaveLeft reports whether a from pattern matches no host because its hosts have left, and not
// because it is misspelt. That is so if the collector has used it before, and no host of the inventory exports
// the type any more.
func (g *grants) exportersHaveLeft(collector *inventory.Host, name string) bool {
	if !slices.Contains(g.gen.Reports.Get(facts.Puppet, collector.ID).Asked, name) {
		return false
	}
	hasType := func(item facts.Item) bool { return item.Type == name }
	return !slices.ContainsFunc(g.gen.Fleet.Hosts(), func(h *inventory.Host) bool {
		return slices.ContainsFunc(g.gen.Reports.Get(facts.Puppet, h.ID).Shared, hasType)
	})
}

// sourcesOf returns the IDs of the hosts that any of some hosts may collect from.
func (g *grants) sourcesOf(collectors []*inventory.Host) map[string]bool {
	sources := map[string]bool{}
	for _, grant := range g.byType {
		if slices.ContainsFunc(collectors, func(h *inventory.Host) bool { return grant.to[h.ID] }) {
			maps.Copy(sources, grant.from)
		}
	}
	return sources
}

func (g *grants) warnDropped(exporter, name string) {
	g.gen.Warn(fmt.Sprintf("%s exports %s resources, which are dropped because puppet.exports takes them only from %s; add it there if they should count",
		exporter, typeName(name), g.gen.Puppet.Exports[name].From))
}
