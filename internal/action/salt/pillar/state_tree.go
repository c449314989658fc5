package pillar

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/renderer"
	"bridge/inventory"
)

// ErrNeedsPillar is returned for a file that does not render without a host's pillar or grains.
var ErrNeedsPillar = errors.New("the file needs a host's pillar")

// RenderFile returns the mapping that a file of the state tree gives with a host's
// pillar, or with none if pillar is nil. The path is that of the file's copy. Callers
// can match ErrNeedsPillar.
func (p *Pillars) RenderFile(ctx context.Context, copied string, pillar *Pillar) (*pydata.Map, error) {
	if pillar == nil {
		nobody := &inventory.Host{Name: "bridge"}
		pillar = &Pillar{Host: nobody, Grains: p.OwnGrains(nobody), Data: &pydata.Map{}}
	}
	file := p.Code.Original(copied)
	answer, err := p.Render(ctx, renderer.Request{ID: pillar.Host.Name, Grains: pillar.Grains, Template: copied, Pillar: pillar.Data})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	lacksGrains := p.noteGrainReads(pillar, answer)
	switch {
	case answer.Undefined && len(pillar.Data.Keys()) == 0, answer.Error != "" && lacksGrains:
		return nil, ErrNeedsPillar
	case answer.Error != "":
		return nil, errors.New(answer.Error)
	}
	data := &pydata.Map{}
	if err := data.UnmarshalJSON(answer.Data); err != nil {
		return nil, fmt.Errorf("%s: %w; correct the file", file, err)
	}
	return data, nil
}

// noteGrainReads takes note of the grains that a file of the state tree asked for
// and was not given. It reports whether the file needs a host's trusted grains,
// and the pillar had none.
func (p *Pillars) noteGrainReads(pillar *Pillar, answer *renderer.Reply) (lacking bool) {
	given := func(name string) bool { return pillar.Grains[name] != nil }
	for _, read := range answer.Reads {
		if slices.Contains(p.Code.TrustedGrains, read.Name) {
			lacking = !slices.ContainsFunc(p.Code.TrustedGrains, given)
			p.templatesReadGrains.Store(true)
		}
	}
	for _, read := range p.untrustedReads(answer) {
		p.warn(fmt.Sprintf("%s reads the grain %s, which it is not given, so the order of steps may differ; add it to salt.trusted_grains", read.Place, read.Name))
	}
	return lacking
}

// MasterRequest returns a request that renders as the master itself, as an orchestration
// file does. Its Pillar is what the top file gives to the master's own id, with the
// override merged over it.
func (p *Pillars) MasterRequest(ctx context.Context, override *pydata.Map, pillarenv string) (renderer.Request, error) {
	id := p.Code.Master.ID()
	h := &inventory.Host{ID: id, Name: id}
	pillar := &Pillar{Host: h, Grains: p.OwnGrains(h), override: override, env: environments{pillarenv: pillarenv}}
	p.MaskByKey(override)
	req := pillar.request()
	data, err := p.fromRoots(ctx, pillar)
	if _, faulty := errors.AsType[*renderError](err); faulty {
		p.warn(fmt.Sprintf("an orchestration file has only its play's pillar, since salt.pillar_roots does not render without a host: %v", err))
	} else if err != nil {
		return req, err
	}
	req.Pillar = p.finish(data, override)
	return req, nil
}

// NoteMasterReply masks what an orchestration file or a runner has decrypted, warns of
// the grains that it asked for, and returns its error.
func (p *Pillars) NoteMasterReply(reply *renderer.Reply) error {
	p.mask.Add(reply.Decrypted...)
	if reply.Error != "" {
		return errors.New(reply.Error)
	}
	for _, read := range reply.Reads {
		p.warn(fmt.Sprintf("%s reads the master's grain %s, which the bastion does not have; give the value in the play's pillar", read.Place, read.Name))
	}
	return nil
}
