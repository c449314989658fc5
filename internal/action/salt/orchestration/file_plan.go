package orchestration

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"bridge/internal/action/salt/pillar"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/ansible/template"
	"bridge/internal/site"
	"bridge/internal/text/plain"
)

// errReadLater is returned for a file that cannot be read until its play starts,
// because its steps depend on other hosts or on placeholders in the play's pillar.
var errReadLater = errors.New("its steps depend on other hosts or on placeholders, so they are read when it starts")

// checkedFile returns the steps of the play's orchestration file, which is
// checked once for a generation. Callers can match errReadLater.
func (p *Play) checkedFile(ctx context.Context) ([]*fileStep, error) {
	override := pydata.MapFromYAML(p.options().Pillar)
	if pillar.HasPlaceholders(override) {
		_, err := p.Pillars.Code.FindSLS(p.options().SLS)
		return nil, cmp.Or(err, template.Check(override.Plain()), errReadLater)
	}
	return site.Part(p.Generation, "orchestration of "+p.Source, func() ([]*fileStep, error) { return p.planFile(ctx, p.options().SLS, override) })
}

// planFile has Salt compile an orchestration file, and returns its steps in order.
func (p *Play) planFile(ctx context.Context, sls string, override *pydata.Map) ([]*fileStep, error) {
	pillars := p.Pillars.With(func(renderer.Question) ([]byte, error) { return nil, errReadLater })
	req, err := fileRequest(ctx, pillars, renderer.Orchestrate{SLS: sls, PlanOnly: true}, override)
	if err != nil {
		return nil, err
	}
	reply, err := pillars.Render(ctx, req)
	if err == nil {
		err = pillars.NoteMasterReply(reply)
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

func (p *Play) newSteps(compiled []renderer.Step) (_ []*fileStep, err error) {
	plan := make([]*fileStep, len(compiled))
	for i, step := range compiled {
		if plan[i], err = p.newStep(step); err != nil {
			return nil, err
		}
	}
	return plan, nil
}

// fileRequest returns the request for a play's orchestration file.
func fileRequest(ctx context.Context, pillars *pillar.Pillars, file renderer.Orchestrate, override *pydata.Map) (renderer.Request, error) {
	_, err := pillars.Code.FindSLS(file.SLS)
	if err := cmp.Or(err, pillars.Code.Master.CheckOrchestration()); err != nil {
		return renderer.Request{}, err
	}
	req, err := pillars.MasterRequest(ctx, override, "")
	req.Orchestrate = &file
	return req, err
}

func (p *Play) describeFile(ctx context.Context) (lines []string, _ error) {
	plan, err := p.checkedFile(ctx)
	if errors.Is(err, errReadLater) {
		return []string{errReadLater.Error()}, nil
	} else if err != nil {
		return nil, err
	}
	for _, step := range plan {
		if step.job == nil {
			lines = append(lines, step.String())
			continue
		}
		matched, unknown := p.Minions.Match(step.job.target, p.Matched)
		line := fmt.Sprintf("%s: %s", step, plain.Count(len(matched), "host"))
		if len(unknown) > 0 {
			line += fmt.Sprintf(", and perhaps %d more", len(unknown))
		} else if len(matched) == 0 && !step.optional() {
			p.Generation.Warn(step.unmatched().Error())
		}
		lines = append(lines, line)
	}
	return lines, nil
}
