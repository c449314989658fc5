package salt

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"bridge/internal/action"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/code/bundle"
	"bridge/internal/record/facts"
	"bridge/internal/remote"
	"bridge/internal/system/store"
	"bridge/inventory"
)

// pins returns the store of the trusted grains that hosts gave on first contact.
func (p *Pillars) pins() facts.Trusted {
	return facts.Trusted{Dir: p.GrainsDir, Store: p.Reports, Names: p.Code.TrustedGrains, Noun: "grain", Setting: "salt.trusted_grains"}
}

// AsksGrains reports whether anything that the bastion renders can depend on
// what a host says.
func (p *Pillars) AsksGrains() bool {
	return len(p.Code.TrustedGrains) > 0 && (p.Code.rendersPillar() || p.templatesReadGrains.Load())
}

// pinnedGrains returns a host's trusted grains. The error is facts.ErrNotAsked if
// they are needed and have not been fetched yet.
func (p *Pillars) pinnedGrains(h *inventory.Host) (map[string]any, error) {
	grains, err := p.pins().Get(h)
	if !p.AsksGrains() {
		return grains, nil
	}
	return grains, err
}

// LacksGrains reports whether a host must be asked before its pillar is made.
func (p *Pillars) LacksGrains(h *inventory.Host) bool {
	_, err := p.pinnedGrains(h)
	stored, _ := p.storedConfig(h)
	return errors.Is(err, facts.ErrNotAsked) || stored != nil && stored.Refused
}

// noteGrainReads takes note of the grains that a file of the state tree asked for
// and was not given. It reports whether the file needs a host's trusted grains,
// and the request had none.
func (p *Pillars) noteGrainReads(req renderer.Request, answer *renderer.Reply) (lacking bool) {
	given := func(name string) bool { return req.Grains[name] != nil }
	for _, read := range answer.Reads {
		if slices.Contains(p.Code.TrustedGrains, read.Name) {
			lacking = !slices.ContainsFunc(p.Code.TrustedGrains, given)
			p.templatesReadGrains.Store(true)
		}
	}
	for _, read := range p.untrustedReads(answer) {
		p.Warn(fmt.Sprintf("%s reads the grain %s, which it is not given, so the order of steps may differ; add it to salt.trusted_grains", read.Place, read.Name))
	}
	return lacking
}

// ownGrains returns the grains that bridge gives a host.
func ownGrains(fact action.Fact) map[string]any {
	return map[string]any{"bridge": fact, "cloud": fact.Cloud}
}

// rendererGrains returns all that the renderer may know about a host.
func (p *Pillars) rendererGrains(h *inventory.Host, reported map[string]any) map[string]any {
	grains := ownGrains(action.FactOf(p.Trusted(h)))
	for _, name := range p.Code.TrustedGrains {
		value, ok := reported[name]
		if ok && name != "bridge" {
			grains[name] = value
		}
	}
	grains["id"] = h.Name
	return grains
}

// fetchGrains asks a host about itself. It pins the trusted grains only on
// first contact, or for an operator who asks to refresh them.
func (p *Pillars) fetchGrains(ctx context.Context, s remote.Session, code *bundle.Snapshot, refresh bool) error {
	_, pinErr := p.pins().Get(s.Host())
	if errors.As(pinErr, new(*store.NewerError)) {
		return pinErr
	}
	c := call{host: s.Host(), code: p.Code, args: []string{"test.true"}}
	if find(p.Code.copies.fileEnvs.Dirs(), "_grains") != "" {
		c.snapshot = code
	}
	answer, err := c.run(ctx, s)
	if err != nil {
		return err
	}
	if answer.Grains == nil {
		return fmt.Errorf("cannot fetch its grains: %s", answer.whyNoResult())
	}
	if answer.Minion != nil {
		answer.Minion.Waiting = p.waiting(s.Host(), answer.Grains, nil)
		p.warnOfOwnSettings(s.Host(), answer.Minion)
	}
	if err := p.storeConfig(s.Host(), answer.Minion); err != nil {
		return err
	}
	switch {
	case refresh:
		return p.pins().Accept(s.Host(), answer.Grains)
	case pinErr != nil:
		return p.pins().Add(s.Host(), answer.Grains)
	}
	return nil
}
