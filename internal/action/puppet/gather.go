package puppet

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"bridge/internal/action"
	"bridge/internal/record/facts"
	"bridge/internal/site"
	"bridge/inventory"
	"bridge/playbooks"
	"bridge/runner"
)

// gatherThenApply returns a play's steps. Before the play is applied, the hosts
// that its hosts may collect from or query report their exports and catalogs, if they never have.
func gatherThenApply(play *action.BoundPlay, a *Action) action.Steps {
	return func(ctx context.Context, take func(action.Step) []runner.Outcome) error {
		if a.master != nil {
			a.gather(ctx, take)
		}
		step := play.Step(a)
		step.Timeouts = a.timeouts()
		take(step)
		if x := a.exchange; x.wasQueried() { // the code may query in a way that no file shows; settling then applies the host again
			x.gatherInRounds(ctx, take, x.needsCatalog)
		}
		return nil
	}
}

func (a *Action) gather(ctx context.Context, take func(action.Step) []runner.Outcome) {
	x := a.exchange
	collectors := slices.DeleteFunc(slices.Clone(x.play.Targets), func(h *inventory.Host) bool { return !x.play.Live(h) })
	granted, inRun := x.sourcesOf(collectors), site.IDSet(collectors)
	// Many modules have a collector that few sites use. So a host outside the run is gathered only if some host
	// within it has collected before, or has never reported.
	likely := func(isKind func(string) bool) func(h *inventory.Host) bool {
		inCode := sync.OnceValue(func() bool { return a.mayAskFor(isKind) })
		reachOut := sync.OnceValue(func() bool {
			return slices.ContainsFunc(collectors, func(h *inventory.Host) bool {
				report := x.gen.Reports.Get(facts.Puppet, h.ID)
				return !report.Reported() || slices.ContainsFunc(report.Asked, isKind)
			})
		})
		return func(h *inventory.Host) bool { return len(collectors) > 0 && (inRun[h.ID] || reachOut()) && inCode() }
	}
	isCollected, isQueried := likely(x.isOpen), likely(func(kind string) bool { return kind == facts.CatalogData })
	x.gatherInRounds(ctx, take, func(part string, h *inventory.Host) bool {
		report := x.gen.Reports.Get(facts.Puppet, h.ID)
		missing := !report.Reported() || slices.Contains(x.missingParts(h, report), part)
		isAlone := len(collectors) == 1 && inRun[h.ID]
		return missing && (granted[h.ID] || !isAlone && isCollected(h)) || x.needsCatalog(part, h) && isQueried(h)
	})
}

// mayAskFor reports whether the play's code has a collector or a query of some kinds.
func (a *Action) mayAskFor(isKind func(string) bool) bool {
	for _, e := range a.environments {
		if e.environment != nil && e.later == nil && slices.ContainsFunc(slices.Collect(maps.Keys(e.collectors())), isKind) {
			return true
		}
	}
	return false
}

// partOf names a play's part of a host's report. Plays that apply different
// manifests to one host each have their own classes and exports.
func partOf(play site.MatchedPlay) string { return play.Action.(*playbooks.Puppet).Manifest }

// expectedParts returns, by host ID, the parts that the configured playbooks apply.
func expectedParts(g *site.Generation) map[string][]string {
	parts, _ := site.Part(g, "puppet parts", func() (map[string][]string, error) {
		parts := map[string][]string{}
		for _, play := range g.ConfiguredPlays() {
			options, ok := play.Action.(*playbooks.Puppet)
			if ok && !options.Noop {
				for _, h := range play.Matched {
					parts[h.ID] = append(parts[h.ID], partOf(play))
				}
			}
		}
		return parts, nil
	})
	return parts
}

// missingParts returns the parts that a host is expected to report and has not.
func (x *exchange) missingParts(h *inventory.Host, report *facts.Report) []string {
	return slices.DeleteFunc(slices.Clone(x.expectedParts[h.ID]), func(part string) bool {
		_, reported := report.Applied[part]
		return reported
	})
}

// awaitSources returns an error if a host must not collect a type yet, because
// some of the exports have never been reported.
func (x *exchange) awaitSources(collector *inventory.Host, name string) error {
	lacking := func(h *inventory.Host, report *facts.Report) bool {
		return !report.Reported() || len(x.missingParts(h, report)) > 0
	}
	sources := facts.Derived[action.Stragglers](x.gen.Reports, x, name).Now(x.gen.Reports, facts.Puppet, func() []*inventory.Host {
		return slices.DeleteFunc(x.peerHosts(), func(h *inventory.Host) bool { return !x.takesFrom(name, h.ID) })
	}, lacking)
	return x.play.AwaitedParts(facts.Puppet, collector, name, sources, lacking)
}

// peerHosts returns the hosts of all Puppet plays, each once.
func (x *exchange) peerHosts() (hosts []*inventory.Host) {
	for _, peer := range x.peers {
		hosts = append(hosts, peer.Matched...)
	}
	slices.SortFunc(hosts, func(a, b *inventory.Host) int { return strings.Compare(a.ID, b.ID) })
	return slices.CompactFunc(hosts, func(a, b *inventory.Host) bool { return a.ID == b.ID })
}

// Report implements action.Reporter. Its action compiles a host's catalog and
// applies none of it.
func (e Engine) Report(ctx context.Context, play *action.BoundPlay) (action.Action, error) {
	a, err := e.reporter(ctx, play)
	if err != nil {
		return nil, err
	}
	return action.Func(a.Apply), nil
}

func (e Engine) reporter(ctx context.Context, play *action.BoundPlay) (*Action, error) {
	a, err := e.newAction(ctx, play)
	if err != nil {
		return nil, err
	}
	a.Noop, a.compileOnly, a.exchange.compileOnly = true, true, true
	return a, nil
}
