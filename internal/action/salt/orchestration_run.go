package salt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"bridge/internal/action"
	"bridge/internal/remote"
	"bridge/inventory"
	"bridge/playbooks"
	"bridge/runner"
)

// A fileRun is an orchestration file's play under way.
type fileRun struct {
	*action.Play
	base     Action
	plan     []*fileStep // nil until the play starts, if reading it gave errReadLater
	failhard bool        // the master's setting: nothing starts after a failure
}

func loadFile(ctx context.Context, play *action.Play) (action.Steps, error) {
	plan, err := checkedFile(ctx, play)
	if err != nil && !errors.Is(err, errReadLater) {
		return nil, err
	}
	base, err := newAction(ctx, play)
	if err != nil {
		return nil, err
	}
	base.sharing.neverRepeat = true
	return (&fileRun{Play: play, base: base, plan: plan, failhard: base.Pillars.Code.Master.On("failhard")}).steps, nil
}

func (r *fileRun) steps(ctx context.Context, take func(action.Step) []runner.Outcome) (err error) {
	take = r.base.sharing.gathering(ctx, take)
	if r.plan == nil {
		if err := r.readPlan(ctx); err != nil {
			return err
		}
	}
	if err := r.prepareTargets(ctx, take); err != nil {
		return err
	}
	unmet, passedOver := unmetSteps{}, map[string]bool{}
	for _, planned := range r.plan {
		step, unmatched := r.step(planned)
		step.Blocked = unmet.blocking(planned.Requires)
		if r.failhard && len(unmet) > 0 {
			step.Blocked = stoppedByFailhard
		}
		for _, name := range planned.Requires {
			if passedOver[name] && step.Blocked == "" && len(step.Hosts) > 0 {
				r.Generation.Warn(fmt.Sprintf("%s: the step %s runs without %s, which it requires, because all of that step's hosts are disabled or outside this run", planned.file, step.Name, name))
			}
		}
		outcomes := take(step)
		unmet.note(step, outcomes)
		if matched, _ := r.base.sharing.selectHosts(planned.target, slices.Collect(maps.Keys(r.Dropped))); len(matched) > 0 {
			unmet.noteDropped(step, matched[0])
		}
		passedOver[step.Name] = !planned.optional && !slices.ContainsFunc(outcomes, func(o runner.Outcome) bool { return o.Status != runner.Disabled })
		if unmatched && step.Blocked == "" {
			unmet[step.Name] = "which matches no host"
			err = cmp.Or(err, planned.unmatched())
		}
	}
	return err
}

// readPlan reads the file with the mine and the registered values as they are now.
func (r *fileRun) readPlan(ctx context.Context) error {
	options, shared := r.Action.(*playbooks.Orchestrate), r.base.sharing
	override, err := fill(mapFrom(options.Pillar), r.base.Vars(r.Generation.Fleet.Host(inventory.Localhost)))
	if err != nil {
		return err
	}
	ctx = withRunner(ctx, func(q question) ([]byte, error) {
		if err := shared.await(&inventory.Host{ID: shared.pillars.Code.Master.ID()}, q); err != nil {
			return nil, err
		}
		return shared.runnerAnswer(q)
	})
	r.plan, err = shared.pillars.planFile(ctx, options.SLS, override)
	return err
}

// prepareTargets has hosts report if a target needs their grains. It refuses a step
// whose target needs only names and matches none, since no earlier step can change that.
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

// step finds a step's hosts just before it starts, since earlier steps may have
// changed grains. If bridge cannot tell whether a host matches, that host fails the step.
func (r *fileRun) step(planned *fileStep) (_ action.Step, unmatched bool) {
	matched, unknown := r.base.sharing.selectHosts(planned.target, r.Matched)
	a, options := r.base, planned.options
	options.LogLevel = r.Action.(*playbooks.Orchestrate).LogLevel
	a.Play, a.Override, a.function, a.mayBeEmpty = &options, planned.override, planned.function, true
	step := action.Step{Name: planned.Name, Serial: r.Serial, ChangesUnseen: !planned.function.appliesStates()}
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
		if result.Status == runner.Failed || err != nil && runner.StatusOf(err) == runner.Failed {
			anyFailed.Store(true)
		}
		return result, err
	})
	return step, len(matched)+len(unknown) == 0 && !planned.optional
}
