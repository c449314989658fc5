package deploy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"bridge/internal/record/facts"
	"bridge/internal/text/plain"
	"bridge/runner"
)

// warnOfReaders names the hosts that a plan's changes may reach through shared data, where
// the plan cannot follow that data. A dry run compiles exports and catalogs and runs mine
// functions, but on hosts that its states have not changed. A plan that only lists hosts does none of that.
func (p *playbookRun) warnOfReaders() {
	reached := map[string]bool{}
	for _, t := range p.turns {
		// An unchanged host's mine is exact, and is followed unless a limit leaves readers out.
		if p.ListOnly || p.Limit != "" || t.Status != runner.Unchanged && !t.Superseded {
			reached[t.Host.Host] = true
		}
	}
	if hosts, types := p.readers(facts.Salt, reached); len(hosts) > 0 && len(reached) > 0 {
		p.site.Warn(fmt.Sprintf("the change may also reach %s through the mine (%s), which this plan cannot follow in full; check what it does to those entries", plain.Some(hosts), plain.Some(types)))
	}
	if !p.ListOnly {
		return
	}
	hosts, kinds := p.readers(facts.Puppet, reached)
	var ways []string
	if types := slices.DeleteFunc(slices.Clone(kinds), func(kind string) bool { return kind == facts.CatalogData }); len(types) > 0 {
		ways = append(ways, "exported resources ("+plain.Some(types)+")")
	}
	if slices.Contains(kinds, facts.CatalogData) {
		ways = append(ways, "puppetdb_query")
	}
	if len(hosts) > 0 {
		p.site.Warn(fmt.Sprintf("the change may also reach %s through %s; plan without --list to find out", plain.Some(hosts), strings.Join(ways, " or ")))
	}
}

// readers returns the hosts that have asked for shared data that the reached hosts
// may change, and the types of that data.
func (p *playbookRun) readers(e facts.Engine, reached map[string]bool) (hosts, types []string) {
	reports, err := p.site.Reports.All(e)
	if err != nil {
		p.site.Warn(fmt.Sprint("cannot tell which hosts the change may reach through shared data: ", err))
	}
	defined, sharedByReached := map[string]bool{}, map[string]bool{}
	for id, r := range reports {
		for _, name := range r.Tried {
			defined[name], sharedByReached[name] = true, sharedByReached[name] || reached[id]
		}
		for _, item := range r.Shared {
			sharedByReached[item.Type] = sharedByReached[item.Type] || reached[id]
		}
	}
	// Any host may start to share what only code sends. Without a login, a host's
	// new mine functions are not known either.
	isSafe := func(name string) bool { return defined[name] && !sharedByReached[name] && !p.ListOnly }
	for _, id := range slices.Sorted(maps.Keys(reports)) {
		asked := slices.DeleteFunc(slices.Clone(reports[id].Asked), isSafe)
		listed := p.ListOnly && reached[id]
		if len(asked) > 0 && !listed && p.gen.Fleet.Host(id) != nil {
			hosts, types = append(hosts, id), append(types, asked...)
		}
	}
	slices.Sort(types)
	return hosts, slices.Compact(types)
}
