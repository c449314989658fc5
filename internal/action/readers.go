package action

import (
	"fmt"
	"maps"
	"slices"

	"bridge/internal/record/facts"
	"bridge/internal/site"
)

// A Sharer is an Engine whose hosts read what other hosts share.
type Sharer interface {
	// WarnOfReaders names the hosts that a plan's changes may reach through shared
	// data which the plan cannot follow.
	WarnOfReaders(g *site.Generation, reach Reach)
}

// A Reach is what a plan has found.
type Reach struct {
	Hosts    map[string]bool // by ID, those whose shared data the change may alter
	ListOnly bool            // the plan logged in to no host, and compiled nothing
}

// Readers returns the hosts that have asked for shared data that the reached hosts
// may change, and the types of that data.
func (r Reach) Readers(g *site.Generation, e facts.Engine) (hosts, types []string) {
	reports, err := g.Reports.All(e)
	if err != nil {
		g.Warn(fmt.Sprint("cannot tell which hosts the change may reach through shared data: ", err))
	}
	defined, sharedByReached := map[string]bool{}, map[string]bool{}
	for id, report := range reports {
		for _, name := range report.Tried {
			defined[name], sharedByReached[name] = true, sharedByReached[name] || r.Hosts[id]
		}
		for _, item := range report.Shared {
			sharedByReached[item.Type] = sharedByReached[item.Type] || r.Hosts[id]
		}
	}
	// A type is safe only if it is a mine function that no reached host has. Code can start to send any other
	// type on any host, and a plan with no login does not know which functions a host has gained.
	isSafe := func(name string) bool { return defined[name] && !sharedByReached[name] && !r.ListOnly }
	for _, id := range slices.Sorted(maps.Keys(reports)) {
		asked := slices.DeleteFunc(slices.Clone(reports[id].Asked), isSafe)
		listed := r.ListOnly && r.Hosts[id]
		if len(asked) > 0 && !listed && g.Fleet.Host(id) != nil {
			hosts, types = append(hosts, id), append(types, asked...)
		}
	}
	slices.Sort(types)
	return hosts, slices.Compact(types)
}
