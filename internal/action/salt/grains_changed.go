package salt

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"bridge/internal/action/salt/renderer"
	"bridge/internal/action/salt/target"
	"bridge/internal/record/facts"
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

// withSameData returns a pillar made from the grains that a host has now, or nil unless
// some have changed and it has the same data. It tries each environment, since other plays may use one.
func (p *Pillars) withSameData(ctx context.Context, made *Pillar, now map[string]any) *Pillar {
	if !p.AsksGrains() || len(p.pins().Changed(made.Host, now)) == 0 || p.pins().Check(now) != nil {
		return nil
	}
	remake := func(grains map[string]any, env environments) *Pillar {
		pillar := &Pillar{Host: made.Host, grains: grains, env: env, override: made.override}
		if p.build(ctx, pillar) != nil {
			return nil
		}
		return pillar
	}
	same := func(a, b *Pillar) bool {
		return a != nil && b != nil && reflect.DeepEqual(a.Data.Plain(), b.Data.Plain()) && reflect.DeepEqual(a.tops.Plain(), b.tops.Plain())
	}
	grains := p.rendererGrains(made.Host, now)
	names := p.Code.pillarEnvs()
	for _, name := range names {
		env := environments{pillarSaltenv: name, pillarenv: name}
		if len(names) > 1 && !same(remake(made.grains, env), remake(grains, env)) {
			return nil
		}
	}
	if fresh := remake(grains, made.env); same(made, fresh) {
		return fresh
	}
	return nil
}

// takeSameGrains pins a host's new grains if they give it the same data, and returns the pillar that they
// make. What holds for a dry run's or a ref's pillar may not hold for the live one, so those pin nothing.
func (a *Action) takeSameGrains(ctx context.Context, made *Pillar, o *outcome) *Pillar {
	if o == nil || o.Halted {
		return nil
	}
	fresh, g := a.Pillars.withSameData(ctx, made, o.Grains), a.sharing.gen
	if fresh == nil || !a.sharing.allowsTheSame(made.Host, fresh.grains) {
		return nil
	}
	if !g.Reports.DryRun && !g.IsAtRef() {
		if err := a.Pillars.pins().Accept(made.Host, o.Grains); err != nil {
			a.Pillars.Warn(err.Error())
		}
	}
	return fresh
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
		err = p.pins().Accept(h, stored.Waiting.Trusted)
	}
	return stored.Waiting, err
}

// allowsTheSame reports whether other trusted grains would pass each allow_tgt of the mine as a host's pinned ones do.
func (m *minionCache) allowsTheSame(h *inventory.Host, grains map[string]any) bool {
	was, now := m.trusted(h), m.trusted(h)
	now.Grains = func(name string) (map[string]any, error) {
		if !slices.Contains(m.pillars.Code.TrustedGrains, name) {
			return was.Grains(name)
		}
		data, err := json.Marshal(grains)
		values, _ := facts.Value(data).(map[string]any)
		return values, err
	}
	before, err := m.audiencesOf(was)
	after, _ := m.audiencesOf(now) // it has the same error
	return err == nil && slices.Equal(before, after)
}

// audiencesOf returns each allow_tgt of the mine that lets a minion in, sorted.
func (m *minionCache) audiencesOf(minion target.Minion) (allowing []string, _ error) {
	ids, err := m.reporters()
	audiences := map[string]entry{}
	for _, id := range ids {
		for _, e := range m.parsed(id).entries {
			audiences[e.audience()] = e
		}
	}
	delete(audiences, "")
	for _, e := range audiences {
		if audience, err := m.parse(e.AllowTgt, e.AllowTgtType, false); err == nil {
			if in, _ := audience.Match(minion); in { // an error lets nobody in
				allowing = append(allowing, fmt.Sprint(e.AllowTgt))
			}
		}
	}
	slices.Sort(allowing)
	return allowing, err
}
