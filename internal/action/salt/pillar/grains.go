package pillar

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"bridge/internal/action"
	"bridge/internal/action/salt/host"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/code/bundle"
	"bridge/internal/record/facts"
	"bridge/internal/remote"
	"bridge/internal/system/store"
	"bridge/inventory"
)

// AsksGrains reports whether anything that the bastion renders can depend on
// what a host says.
func (p *Pillars) AsksGrains() bool {
	return len(p.Code.TrustedGrains) > 0 && (p.Code.RendersPillar() || p.templatesReadGrains.Load())
}

// AcceptedGrains returns the values of the trusted grains that were accepted from a host.
// The error is facts.ErrNotAsked if they are needed and have not been fetched yet.
func (p *Pillars) AcceptedGrains(h *inventory.Host) (map[string]any, error) {
	grains, err := p.accepted.Get(h)
	if !p.AsksGrains() {
		return grains, nil
	}
	return grains, err
}

// LacksGrains reports whether a host must be asked before its pillar is made.
func (p *Pillars) LacksGrains(h *inventory.Host) bool {
	_, err := p.AcceptedGrains(h)
	stored, _ := p.stored(h)
	return errors.Is(err, facts.ErrNotAsked) || stored != nil && stored.Refused
}

// OwnGrains returns the grains that come from the inventory, and never from the host.
func (p *Pillars) OwnGrains(h *inventory.Host) map[string]any { return p.rendererGrains(h, nil) }

// rendererGrains returns all that the renderer may know about a host.
func (p *Pillars) rendererGrains(h *inventory.Host, reported map[string]any) map[string]any {
	grains := host.OwnGrains(action.FactOf(p.trusted(h)))
	for _, name := range p.Code.TrustedGrains {
		value, ok := reported[name]
		if ok && name != "bridge" {
			grains[name] = value
		}
	}
	grains["id"] = h.Name
	return grains
}

// FetchGrains asks a host for its grains and settings. It accepts the values of the
// trusted grains only if it has none yet, or if an operator has asked for a refresh.
func (p *Pillars) FetchGrains(ctx context.Context, s remote.Session, code *bundle.Snapshot, refresh bool) error {
	h := s.Host()
	_, lacking := p.accepted.Get(h)
	if store.IsNewer(lacking) {
		return lacking
	}
	c := host.Call{Host: h, Code: p.Code, Args: []string{"test.true"}}
	if p.Code.HasGrainModules() {
		c.Snapshot = code
	}
	o, err := c.Run(ctx, s)
	if err != nil {
		return err
	}
	if o.Grains == nil {
		return fmt.Errorf("cannot fetch its grains: %s", o.WhyNoResult())
	}
	if o.Minion != nil {
		p.warnOfOwnSettings(h, o.Minion)
		if err := p.store(h, &storedHost{Config: *o.Minion, Waiting: p.waiting(h, o.Grains, nil)}); err != nil {
			return err
		}
	}
	switch {
	case refresh:
		return p.AcceptGrains(h, o.Grains)
	case lacking != nil:
		return p.accepted.Add(h, o.Grains)
	}
	return nil
}

// AcceptGrains replaces the accepted values of a host's trusted grains.
func (p *Pillars) AcceptGrains(h *inventory.Host, grains map[string]any) error {
	return p.accepted.Accept(h, grains)
}

// trustedReads returns where a render first read each trusted grain.
func (p *Pillars) trustedReads(answer *renderer.Reply) (used []renderer.GrainRead) {
	reads := slices.Concat(answer.Used, answer.Reads)
	for _, name := range p.Code.TrustedGrains {
		i := slices.IndexFunc(reads, func(r renderer.GrainRead) bool { return r.Name == name || r.Name == "*" })
		if i >= 0 && name != "id" && name != "bridge" {
			used = append(used, renderer.GrainRead{Name: name, Place: reads[i].Place})
		}
	}
	return used
}

// untrustedReads returns the reads of grains that the renderer is never given.
func (p *Pillars) untrustedReads(answer *renderer.Reply) []renderer.GrainRead {
	return slices.DeleteFunc(slices.Clone(answer.Reads), func(r renderer.GrainRead) bool {
		return r.Name == "*" || slices.Contains(p.Code.TrustedGrains, r.Name)
	})
}
