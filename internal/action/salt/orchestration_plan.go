package salt

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"bridge/internal/action"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/ansible/template"
	"bridge/internal/site"
	"bridge/internal/text/plain"
	"bridge/inventory"
	"bridge/playbooks"
)

// errReadLater is returned for a file that cannot be read until its play starts,
// because its steps depend on other hosts or on placeholders in the play's pillar.
var errReadLater = errors.New("its steps depend on other hosts or on placeholders, so they are read when it starts")

// checkedFile returns the steps of a play's orchestration file, which is
// checked once for a generation. Callers can match errReadLater.
func checkedFile(ctx context.Context, play *action.BoundPlay) ([]*fileStep, error) {
	pillars, err := openFormulas(play)
	if err != nil {
		return nil, err
	}
	options := play.Action.(*playbooks.Orchestrate)
	override := mapFrom(options.Pillar)
	if hasPlaceholders(override) {
		_, err := pillars.findSLS(options.SLS)
		return nil, cmp.Or(err, template.Check(override.Plain()), errReadLater)
	}
	return site.Part(play.Generation, "orchestration of "+play.Source, func() ([]*fileStep, error) {
		ctx := withRunner(ctx, func(question) ([]byte, error) { return nil, errReadLater })
		return pillars.planFile(ctx, options.SLS, override)
	})
}

// planFile has Salt compile an orchestration file, and returns its steps in order.
func (p *Pillars) planFile(ctx context.Context, sls string, override *pydata.Map) ([]*fileStep, error) {
	req, err := p.fileRequest(ctx, renderer.Orchestrate{SLS: sls, PlanOnly: true}, override)
	if err != nil {
		return nil, err
	}
	reply, err := p.renderWithMine(ctx, req)
	if err == nil {
		err = p.noteReply(reply)
	}
	if err != nil {
		return nil, err
	}
	var compiled []renderer.Step
	if err := json.Unmarshal(reply.Data, &compiled); err != nil {
		return nil, err
	} else if len(compiled) == 0 {
		return nil, fmt.Errorf("%s has no steps; give it a salt.state or a salt.function", sls)
	}
	return p.newSteps(compiled)
}

func (p *Pillars) newSteps(compiled []renderer.Step) (_ []*fileStep, err error) {
	plan := make([]*fileStep, len(compiled))
	for i, step := range compiled {
		if plan[i], err = p.newStep(step); err != nil {
			return nil, err
		}
	}
	return plan, nil
}

// fileRequest returns the request for a play's orchestration file.
func (p *Pillars) fileRequest(ctx context.Context, file renderer.Orchestrate, override *pydata.Map) (req renderer.Request, _ error) {
	if _, err := p.findSLS(file.SLS); err != nil {
		return req, err
	}
	if err := p.Code.Master.CheckOrchestration(); err != nil {
		return req, err
	}
	pillar, err := p.masterPillar(ctx, override, "")
	if err != nil {
		return req, err
	}
	req = pillar.request()
	req.Orchestrate, req.Pillar = &file, pillar.Data
	return req, nil
}

// masterPillar returns the pillar that an orchestration file reads: what the top
// file gives to the master's own id, with the override merged over it.
func (p *Pillars) masterPillar(ctx context.Context, override *pydata.Map, pillarenv string) (*Pillar, error) {
	id := p.Code.Master.ID()
	h := &inventory.Host{ID: id, Name: id}
	pillar := &Pillar{Host: h, grains: p.rendererGrains(h, nil), override: override, env: environments{pillarenv: pillarenv}}
	p.maskByKey(override)
	data, err := p.fromRoots(ctx, pillar)
	if _, faulty := errors.AsType[*renderError](err); faulty {
		p.Warn(fmt.Sprintf("an orchestration file has only its play's pillar, since salt.pillar_roots does not render without a host: %v", err))
	} else if err != nil {
		return nil, err
	}
	pillar.Data = p.finish(data, override)
	return pillar, nil
}

// findSLS returns the path of the generation's copy of a state file.
func (p *Pillars) findSLS(sls string) (string, error) {
	name := strings.ReplaceAll(sls, ".", "/")
	if path := cmp.Or(find(p.Code.copies.fileRoots, name+".sls"), find(p.Code.copies.fileRoots, name+"/init.sls")); path != "" {
		return path, nil
	}
	return "", fmt.Errorf("salt.file_roots has neither %s.sls nor %[1]s/init.sls; add the orchestration file, or correct its name", name)
}

// noteReply masks what an orchestration file has decrypted, and returns its error.
func (p *Pillars) noteReply(reply *renderer.Reply) error {
	p.Mask.Add(reply.Decrypted...)
	if reply.Error != "" {
		return errors.New(reply.Error)
	}
	for _, read := range reply.Reads {
		p.Warn(fmt.Sprintf("%s reads the master's grain %s, which the bastion does not have; give the value in the play's pillar", read.Place, read.Name))
	}
	return nil
}

// lintFile describes the steps of an orchestration file.
func lintFile(ctx context.Context, play *action.BoundPlay) ([]string, error) {
	plan, err := checkedFile(ctx, play)
	if errors.Is(err, errReadLater) {
		_, err := Engine{}.Lint(ctx, play)
		return []string{errReadLater.Error()}, err
	} else if err != nil {
		return nil, err
	}
	pillars, _ := OpenPillars(play.Generation)
	lines, err := Engine{}.Lint(ctx, play)
	for _, step := range plan {
		if step.job == nil {
			lines = append(lines, step.String())
			continue
		}
		matched, unknown := pillars.minions.selectHosts(step.job.target, play.Matched)
		line := fmt.Sprintf("%s: %s", step, plain.Count(len(matched), "host"))
		if len(unknown) > 0 {
			line += fmt.Sprintf(", and perhaps %d more", len(unknown))
		} else if len(matched) == 0 && !step.optional() {
			play.Generation.Warn(step.unmatched().Error())
		}
		lines = append(lines, line)
	}
	return lines, err
}
