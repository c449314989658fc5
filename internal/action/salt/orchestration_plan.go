package salt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"bridge/internal/action"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/target"
	"bridge/internal/plain"
	"bridge/internal/site"
	"bridge/internal/template"
	"bridge/inventory"
	"bridge/playbooks"
)

// errReadLater is returned for a file that cannot be read until its play starts,
// because its steps depend on the mine or on placeholders in the play's pillar.
var errReadLater = errors.New("its steps depend on the mine or on placeholders, so they are read when it starts")

// checkedFile returns the steps of a play's orchestration file, which is
// rendered once for a generation. Callers can match errReadLater.
func checkedFile(ctx context.Context, play *action.Play) ([]*fileStep, error) {
	pillars, err := openFormulas(play)
	if err != nil {
		return nil, err
	}
	options := play.Action.(*playbooks.Orchestrate)
	override := mapFrom(options.Pillar)
	if hasPlaceholders(override) {
		_, _, err := pillars.findSLS(options.SLS)
		return nil, cmp.Or(err, template.Check(override.Plain()), errReadLater)
	}
	return site.Part(play.Generation, "orchestration of "+play.Source, func() ([]*fileStep, error) {
		ctx := withRunner(ctx, func(question) ([]byte, error) { return nil, errReadLater })
		return pillars.planFile(ctx, options.SLS, override)
	})
}

// planFile renders an orchestration file and its includes, and returns their steps in order.
func (p *Pillars) planFile(ctx context.Context, sls string, override *pydata.Map) ([]*fileStep, error) {
	if err := p.Code.Master.CheckOrchestration(); err != nil {
		return nil, err
	}
	pillar, err := p.masterPillar(ctx, sls, override)
	if err != nil {
		return nil, err
	}
	reader := fileReader{
		parse:  func(tgt any, kind string) (*target.Target, error) { return p.minions.parse(tgt, kind, false) },
		render: func(sls string) (slsFile, error) { return p.renderSLS(ctx, sls, pillar) },
	}
	plan, err := reader.plan(sls)
	if err == nil && len(plan) == 0 {
		err = fmt.Errorf("%s has no steps; give it a salt.state or a salt.function", sls)
	}
	for _, step := range plan {
		if err := p.Code.checkSaltenv(step.options.Saltenv); err != nil {
			return nil, fmt.Errorf("%s: %s: %w", step.file, step.Name, err)
		}
	}
	return plan, err
}

// masterPillar returns the pillar that an orchestration file reads: what the top
// file gives to the master's own id, with the play's pillar merged over it.
func (p *Pillars) masterPillar(ctx context.Context, sls string, override *pydata.Map) (*Pillar, error) {
	id := p.Code.Master.ID()
	h := &inventory.Host{ID: id, Name: id}
	pillar := &Pillar{Host: h, grains: p.rendererGrains(h, nil), override: override}
	p.maskByKey(override)
	data, err := p.fromRoots(ctx, pillar)
	if _, faulty := errors.AsType[*renderError](err); faulty {
		p.Warn(fmt.Sprintf("%s has only its play's pillar, since salt.pillar_roots does not render without a host: %v", sls, err))
	} else if err != nil {
		return nil, err
	}
	pillar.Data = p.finish(data, override)
	return pillar, nil
}

// findSLS returns the path of the generation's copy of a state file, and whether
// that is an init.sls.
func (p *Pillars) findSLS(sls string) (path string, isInit bool, _ error) {
	name := strings.ReplaceAll(sls, ".", "/")
	if path := find(p.Code.copies.fileRoots, name+".sls"); path != "" {
		return path, false, nil
	}
	if path := find(p.Code.copies.fileRoots, name+"/init.sls"); path != "" {
		return path, true, nil
	}
	return "", false, fmt.Errorf("salt.file_roots has neither %s.sls nor %[1]s/init.sls; add the orchestration file, or correct its name", name)
}

func (p *Pillars) renderSLS(ctx context.Context, sls string, pillar *Pillar) (slsFile, error) {
	copied, isInit, err := p.findSLS(sls)
	file := slsFile{isInit: isInit}
	if err != nil {
		return file, err
	}
	text, err := os.ReadFile(copied)
	if err != nil {
		return file, err
	}
	file.path, file.text = p.Code.copies.toOriginal.Replace(copied), string(text)
	req := pillar.request()
	req.Template, req.SLS, req.Pillar = copied, sls, pillar.Data
	answer, err := p.renderWithMine(ctx, req)
	if err != nil {
		return file, fmt.Errorf("%s: %w", file.path, err)
	}
	p.Mask.Add(answer.Decrypted...)
	if answer.Error != "" {
		return file, errors.New(answer.Error)
	}
	for _, read := range answer.Reads {
		p.Warn(fmt.Sprintf("%s reads the master's grain %s, which the bastion does not have; give the value in the play's pillar", read.Place, read.Name))
	}
	file.data = &pydata.Map{}
	if err := file.data.UnmarshalJSON(answer.Data); err != nil {
		return file, fmt.Errorf("%s: %w; correct the file", file.path, err)
	}
	return file, nil
}

// lintFile describes the steps of an orchestration file.
func lintFile(ctx context.Context, play *action.Play) ([]string, error) {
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
		matched, unknown := pillars.minions.selectHosts(step.target, play.Matched)
		line := fmt.Sprintf("%s: %s", step, plain.Count(len(matched), "host"))
		if len(unknown) > 0 {
			line += fmt.Sprintf(", and perhaps %d more", len(unknown))
		} else if len(matched) == 0 && !step.optional {
			play.Generation.Warn(step.unmatched().Error())
		}
		lines = append(lines, line)
	}
	return lines, err
}

// unmatched returns the error for a step that has no host.
func (s *fileStep) unmatched() error {
	remedy := "correct its tgt, or the play's hosts"
	if s.function == nil {
		remedy += ", or add expect_minions: false"
	}
	return fmt.Errorf("%s: the step %s matches none of the play's hosts; %s", s.file, s.Name, remedy)
}
