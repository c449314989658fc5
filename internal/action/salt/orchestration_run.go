package salt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"bridge/internal/action"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/target"
	"bridge/internal/plain"
	"bridge/internal/remote"
	"bridge/internal/site"
	"bridge/internal/yaml11"
	"bridge/inventory"
	"bridge/playbooks"
	"bridge/runner"
)

// errNeedsMine ends the reading of a file whose steps depend on the mine, until
// its play starts and hosts have reported.
var errNeedsMine = errors.New("its steps depend on the mine")

// checkedFile returns the steps of a play's orchestration file, which is
// rendered once for a generation.
func checkedFile(ctx context.Context, play *action.Play) ([]*fileStep, error) {
	pillars, err := openFormulas(play)
	if err != nil {
		return nil, err
	}
	return site.Part(play.Generation, "orchestration of "+play.Source, func() ([]*fileStep, error) {
		return pillars.planFile(withRunner(ctx, func(question) ([]byte, error) { return nil, errNeedsMine }), play)
	})
}

func (p *Pillars) planFile(ctx context.Context, play *action.Play) ([]*fileStep, error) {
	options := play.Action.(*playbooks.Orchestrate)
	pillar, err := p.masterPillar(ctx, options)
	if err != nil {
		return nil, err
	}
	reader := fileReader{
		parse:  func(tgt any, kind string) (*target.Target, error) { return p.minions.parse(tgt, kind, false) },
		render: func(sls string) (slsFile, error) { return p.renderSLS(ctx, sls, pillar) },
	}
	plan, err := reader.plan(options.SLS)
	if err == nil && len(plan) == 0 {
		err = fmt.Errorf("%s has no steps; give it a salt.state or a salt.function", options.SLS)
	}
	for _, step := range plan {
		if err := p.Code.checkSaltenv(step.options.Saltenv); err != nil {
			return nil, fmt.Errorf("%s: %s: %w", step.file, step.Name, err)
		}
	}
	return plan, err
}

// masterPillar returns the pillar that an orchestration file reads: what the top
// file gives to every minion, and over that the play's own.
func (p *Pillars) masterPillar(ctx context.Context, options *playbooks.Orchestrate) (*Pillar, error) {
	h := &inventory.Host{ID: masterID, Name: masterID}
	pillar := &Pillar{Host: h, grains: p.rendererGrains(h, nil)}
	data, err := p.fromRoots(ctx, pillar)
	if _, faulty := errors.AsType[*renderError](err); faulty {
		p.Warn(fmt.Sprintf("%s has only its play's pillar, since salt.pillar_roots does not render without a host: %v", options.SLS, err))
	} else if err != nil {
		return nil, err
	}
	pillar.Data = pydata.Merge(data)
	p.maskByKey(pillar.Data)
	return p.Overridden(pillar, mapFrom(options.Pillar)), nil
}

// mapFrom returns a play's pillar, or nil.
func mapFrom(n *yaml11.Node) *pydata.Map {
	if n == nil {
		return nil
	}
	m, _ := pydata.FromYAML(n).(*pydata.Map)
	return m
}

func (p *Pillars) renderSLS(ctx context.Context, sls string, pillar *Pillar) (slsFile, error) {
	copies, name := p.Code.copies, strings.ReplaceAll(sls, ".", "/")
	file := slsFile{}
	copied := find(copies.fileRoots, name+".sls")
	if copied == "" {
		copied, file.isInit = find(copies.fileRoots, name+"/init.sls"), true
	}
	if copied == "" {
		return file, fmt.Errorf("salt.file_roots has neither %s.sls nor %[1]s/init.sls; add the orchestration file, or correct its name", name)
	}
	text, err := os.ReadFile(copied)
	if err != nil {
		return file, err
	}
	file.path, file.text = copies.toOriginal.Replace(copied), string(text)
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
	if errors.Is(err, errNeedsMine) {
		return []string{"its steps depend on the mine, and are read when it starts"}, nil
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

func (s *fileStep) unmatched() error {
	remedy := "correct its tgt, or the play's hosts"
	if s.function == nil {
		remedy += ", or add expect_minions: false"
	}
	return fmt.Errorf("%s: the step %s matches none of the play's hosts; %s", s.file, s.Name, remedy)
}

// A fileRun is an orchestration file's play under way.
type fileRun struct {
	*action.Play
	base     Action
	plan     []*fileStep // nil if it depends on the mine
	failhard bool        // the master's setting: nothing starts after a failure
}

func loadFile(ctx context.Context, play *action.Play) (action.Steps, error) {
	plan, err := checkedFile(ctx, play)
	if err != nil && !errors.Is(err, errNeedsMine) {
		return nil, err
	}
	base, err := newAction(ctx, play)
	if err != nil {
		return nil, err
	}
	base.sharing.once = true
	return (&fileRun{Play: play, base: base, plan: plan, failhard: base.Pillars.Code.Master.On("failhard")}).steps, nil
}

func (r *fileRun) steps(ctx context.Context, take func(action.Step) []runner.Outcome) (err error) {
	shared := r.base.sharing
	take = shared.gathering(ctx, take)
	if r.plan == nil {
		r.plan, err = shared.pillars.planFile(withRunner(ctx, func(q question) ([]byte, error) {
			if err := shared.await(&inventory.Host{ID: masterID}, q); err != nil {
				return nil, err
			}
			return shared.runnerAnswer(q)
		}), r.Play)
		if err != nil {
			return err
		}
	}
	if err := r.prepareTargets(ctx, take); err != nil {
		return err
	}
	unmet := unmetSteps{}
	for _, planned := range r.plan {
		step, unmatched := r.step(planned)
		step.Blocked = unmet.blocking(planned.Requires)
		if r.failhard && len(unmet) > 0 {
			step.Blocked = stoppedByFailhard
		}
		unmet.note(step, take(step))
		if unmatched && step.Blocked == "" {
			unmet[step.Name], err = "which matches no host", cmp.Or(err, planned.unmatched())
		}
	}
	return err
}

// prepareTargets has hosts report if a target needs their grains, and refuses a
// step that no earlier one could give a host.
func (r *fileRun) prepareTargets(ctx context.Context, take func(action.Step) []runner.Outcome) error {
	needsReports := false
	for _, planned := range r.plan {
		if planned.target.ReadsGrains || planned.target.ReadsPillar {
			needsReports = true
		} else if _, unmatched := r.step(planned); unmatched {
			return planned.unmatched()
		}
	}
	if needsReports {
		r.base.sharing.gatherTargets(ctx, take)
	}
	return nil
}

const stoppedByFailhard = "something has failed, and the master's config has failhard"

// step finds a step's hosts now, since earlier steps may have changed grains. A
// live host for which that cannot be told fails the step.
func (r *fileRun) step(planned *fileStep) (_ action.Step, unmatched bool) {
	matched, unknown := r.base.sharing.selectHosts(planned.target, r.Matched)
	a, options := r.base, planned.options
	options.LogLevel = r.Action.(*playbooks.Orchestrate).LogLevel
	a.Play, a.Override, a.function, a.mayBeEmpty = &options, planned.override, planned.function, true
	step := action.Step{Name: planned.Name, Serial: r.Serial}
	if planned.Batch != nil {
		step.Serial = planned.Batch
	}
	for _, h := range r.Targets {
		if slices.Contains(matched, h) || unknown[h] != nil {
			step.Hosts = append(step.Hosts, h)
		}
	}
	var anyFailed atomic.Bool
	step.Action = action.Func(func(ctx context.Context, s remote.Session) (runner.Result, error) {
		if err := unknown[s.Host()]; err != nil {
			return runner.Result{}, fmt.Errorf("cannot tell whether %q matches it: %w", planned.tgt, err)
		} else if r.failhard && anyFailed.Load() {
			return runner.Result{}, runner.Blocked.Errorf(stoppedByFailhard)
		}
		result, err := a.Apply(ctx, s)
		if err == nil && result.Status == runner.Failed {
			anyFailed.Store(true)
		}
		return result, err
	})
	return step, len(matched)+len(unknown) == 0 && !planned.optional
}
