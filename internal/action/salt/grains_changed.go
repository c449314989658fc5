package salt

import (
	"encoding/json"
	"fmt"
	"slices"

	"bridge/internal/action/salt/renderer"
	"bridge/internal/facts"
	"bridge/internal/site"
	"bridge/inventory"
)

// trustedReads returns where a render read each grain that is pinned.
func (c Code) trustedReads(answer *renderer.Reply) (used []renderer.GrainRead) {
	reads := slices.Concat(answer.Used, answer.Reads)
	for _, name := range c.TrustedGrains {
		i := slices.IndexFunc(reads, func(r renderer.GrainRead) bool { return r.Name == name || r.Name == "*" })
		if i >= 0 && name != "id" && name != "bridge" {
			used = append(used, renderer.GrainRead{Name: name, Place: reads[i].Place})
		}
	}
	return used
}

// pinned returns the values that the pillar was made from, as JSON for bridge_guard.py.
func (pillar *Pillar) pinned() string {
	values := map[string]any{}
	for _, read := range pillar.used {
		values[read.Name] = pillar.grains[read.Name]
	}
	data, _ := json.Marshal(values) // they were stored as JSON
	return string(data)
}

// checkGrains returns an error if the pillar read a grain that the host has changed.
func (pillar *Pillar) checkGrains(now map[string]any) error {
	for _, read := range pillar.used {
		change := facts.DescribeChange(read.Name, pillar.grains[read.Name], now[read.Name])
		if change != "" && now != nil {
			return fmt.Errorf("the grain %s, and %s reads it; if that is right, run bridge accept %s", change, read.Place, pillar.Host.ID)
		}
	}
	return nil
}

// waiting returns how a host's trusted grains differ from the pinned ones, or nil.
func (p *Pillars) waiting(h *inventory.Host, now map[string]any, used []renderer.GrainRead) *facts.Waiting {
	changed := p.pins().Changed(h, now)
	if !p.AsksGrains() || len(changed) == 0 {
		return nil
	}
	was, _ := p.pins().Get(h) // Changed has read them
	waiting := &facts.Waiting{Trusted: now}
	for _, name := range changed {
		waiting.Changes = append(waiting.Changes, p.Mask.String(facts.DescribeChange(name, was[name], now[name])))
	}
	for _, read := range used {
		if slices.Contains(changed, read.Name) {
			waiting.Files = append(waiting.Files, read.Place)
		}
	}
	return waiting
}

// Accept returns the change in a host's trusted grains that its last call found, or nil.
// Unless noop is set, it pins the new values.
func Accept(g *site.Generation, h *inventory.Host, noop bool) (*facts.Waiting, error) {
	if g.Salt == nil {
		return nil, nil
	}
	p, err := OpenPillars(g)
	if err != nil {
		return nil, err
	}
	stored, err := p.storedConfig(h)
	if stored == nil || stored.Waiting == nil || len(p.pins().Changed(h, stored.Waiting.Trusted)) == 0 {
		return nil, err
	}
	if !noop {
		err = p.pins().Pin(h, stored.Waiting.Trusted)
	}
	return stored.Waiting, err
}
