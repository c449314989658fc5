package deploy

import (
	"maps"
	"slices"

	"bridge/internal/action"
	"bridge/runner"
)

// warnOfReaders has the engines name the hosts that a plan's changes may reach through shared data.
func (p *playbookRun) warnOfReaders() {
	reach := action.Reach{Hosts: map[string]bool{}, ListOnly: p.ListOnly}
	for _, t := range p.turns {
		// The dry run of an unchanged host shows exactly what it shares. The plan
		// has followed that to its readers, unless a limit left them out.
		if p.ListOnly || p.Limit != "" || t.Status != runner.Unchanged && !t.Superseded {
			reach.Hosts[t.Host.Host] = true
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(p.Engines)) {
		if sharer, ok := p.Engines[kind].(action.Sharer); ok {
			sharer.WarnOfReaders(p.gen, reach)
		}
	}
}
