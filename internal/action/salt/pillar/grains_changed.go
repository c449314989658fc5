package pillar

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"bridge/internal/action/salt/renderer"
	"bridge/internal/record/facts"
	"bridge/inventory"
)

// CheckGrains returns an error if the pillar read a grain that the host has changed.
func (pillar *Pillar) CheckGrains(now map[string]any) error {
	for _, read := range pillar.used {
		change := facts.DescribeChange(read.Name, pillar.Grains[read.Name], now[read.Name])
		if change != "" && now != nil {
			return fmt.Errorf("the grain %s, and %s reads it; if that is right, run bridge accept %s", change, read.Place, pillar.Host.ID)
		}
	}
	return nil
}

// WithSameData makes a pillar again from the grains that its host has just reported. It
// returns the new pillar if some trusted grain has changed and the data has not, and
// otherwise nil. It compares every environment, since other plays may use another.
func (p *Pillars) WithSameData(ctx context.Context, made *Pillar, now map[string]any) *Pillar {
	if !p.AsksGrains() || len(p.accepted.Changed(made.Host, now)) == 0 || p.accepted.Check(now) != nil {
		return nil
	}
	remake := func(grains map[string]any, env environments) *Pillar {
		pillar := &Pillar{Host: made.Host, Grains: grains, env: env, override: made.override}
		if p.build(ctx, pillar) != nil {
			return nil
		}
		return pillar
	}
	same := func(a, b *Pillar) bool {
		return a != nil && b != nil && reflect.DeepEqual(a.Data.Plain(), b.Data.Plain()) && reflect.DeepEqual(a.tops.Plain(), b.tops.Plain())
	}
	grains := p.rendererGrains(made.Host, now)
	names := p.Code.PillarEnvs()
	for _, name := range names {
		env := environments{pillarSaltenv: name, pillarenv: name}
		if len(names) > 1 && !same(remake(made.Grains, env), remake(grains, env)) {
			return nil
		}
	}
	if fresh := remake(grains, made.env); same(made, fresh) {
		return fresh
	}
	return nil
}

// waiting returns how a host's trusted grains differ from the accepted ones, or nil.
func (p *Pillars) waiting(h *inventory.Host, now map[string]any, used []renderer.GrainRead) *facts.Waiting {
	changed := p.accepted.Changed(h, now)
	if !p.AsksGrains() || len(changed) == 0 {
		return nil
	}
	was, _ := p.accepted.Get(h) // Changed has read them
	waiting := &facts.Waiting{Trusted: now}
	for _, name := range changed {
		waiting.Changes = append(waiting.Changes, p.mask.String(facts.DescribeChange(name, was[name], now[name])))
	}
	for _, read := range used {
		if slices.Contains(changed, read.Name) {
			waiting.Files = append(waiting.Files, read.Place)
		}
	}
	return waiting
}

// Accept returns the change in a host's trusted grains that its last call found, or nil.
// Unless noop is set, it accepts the new values.
func (p *Pillars) Accept(h *inventory.Host, noop bool) (*facts.Waiting, error) {
	stored, err := p.stored(h)
	if stored == nil || stored.Waiting == nil || len(p.accepted.Changed(h, stored.Waiting.Trusted)) == 0 {
		return nil, err
	}
	if !noop {
		err = p.AcceptGrains(h, stored.Waiting.Trusted)
	}
	return stored.Waiting, err
}
