package orchestration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"bridge/internal/action"
	"bridge/internal/action/salt/pillar"
	"bridge/internal/record/facts"
	"bridge/inventory"
	"bridge/runner"
)

// A formulasRun is an orchestrate play of formulas that is under way.
type formulasRun struct {
	*Play
	actions Actions
	take    takeStep

	made     []*pillar.Pillar
	reusable map[string]*pillar.Pillar // by host ID, those of made that no step can change
	left     leftOut                   // why each host is left out, until it is found to have a step
	// unknown are the live hosts that have no pillar, and so may have any role.
	unknown []*inventory.Host
	// others is the likely pillar of the play's other hosts, if the play is split among refs.
	others []*pillar.Pillar
}

// run makes each host's pillar, which gives its roles, and then takes a step for each
// role. Before those, one step records the hosts that have no role.
func (r *formulasRun) run(ctx context.Context) error {
	plan, err := r.prepare(ctx)
	if err != nil {
		return err
	}
	for _, step := range plan {
		for _, h := range step.Hosts(r.made) {
			delete(r.left, h.ID)
		}
	}
	if len(r.left) > 0 {
		rest := slices.DeleteFunc(slices.Clone(r.Targets), func(h *inventory.Host) bool { return r.left[h.ID] == nil })
		r.take(action.Step{Name: r.Name + ", in no step", Hosts: rest, Action: r.left, Aside: true})
	}
	unmet := r.stepsMissingHosts(plan)
	for _, planned := range plan {
		step := r.step(planned)
		step.Blocked = unmet.blocking(planned.Requires)
		outcomes := r.take(step)
		unmet.note(step, outcomes)
		for h := range r.Dropped {
			if r.hasApplied(h, step.Name) || len(outcomes) == 0 {
				unmet.noteDropped(step, h)
			}
		}
	}
	return nil
}

// hasApplied reports whether a host has applied a step in any run.
func (r *formulasRun) hasApplied(h *inventory.Host, step string) bool {
	_, applied := r.Generation.Reports.Get(facts.Salt, h.ID).Applied[step]
	return applied
}

// stepsMissingHosts returns the steps that may be missing a host whose pillar
// could not be made. Those are the steps that have no other host, and the steps
// that this host has applied before.
func (r *formulasRun) stepsMissingHosts(plan []roleStep) unmetSteps {
	unmet := unmetSteps{}
	for _, step := range plan {
		name, empty := step.Name, len(step.Hosts(r.made))+len(step.Hosts(r.others)) == 0
		if step.Unread {
			name += anyRole
		}
		for _, h := range r.unknown {
			if r.hasApplied(h, step.Name) || empty && unmet[name] == "" {
				unmet[name] = "which may be for " + h.ID + ", whose pillar could not be made"
			}
		}
	}
	return unmet
}

// prepare makes the hosts' pillar and the plan. If those show that more hosts
// have to be asked for their grains, it makes them once more.
func (r *formulasRun) prepare(ctx context.Context) ([]roleStep, error) {
	pillars, asked := r.Pillars, map[*inventory.Host]bool{}
	hosts := r.askGrains(r.Targets, func(h *inventory.Host) bool {
		asked[h] = pillars.LacksGrains(h)
		return asked[h]
	})
	unreached := slices.Clone(r.unknown)
	r.makePillars(ctx, hosts)
	plan, err := r.plan(ctx)
	// A host's roles may depend on an untrusted grain. An apply finds that out by
	// itself, but only after the steps are planned, and only if the host is in one.
	unsure := map[*inventory.Host]bool{}
	for _, made := range r.made {
		hasStep := slices.ContainsFunc(plan, func(step roleStep) bool { return step.matches(made) })
		unsure[made.Host] = made.ReadsUntrustedGrains() && (!pillars.KnowsConfigOf(made.Host) || !hasStep)
	}
	wanted := func(h *inventory.Host) bool { return !asked[h] && r.Live(h) && (unsure[h] || pillars.LacksGrains(h)) }
	if !slices.ContainsFunc(hosts, wanted) {
		return plan, err
	}
	r.made, r.left, r.unknown = nil, leftOut{}, unreached
	r.makePillars(ctx, r.askGrains(hosts, wanted))
	return r.plan(ctx)
}

// askGrains takes a step that asks the wanted ones among some hosts for their
// grains. It returns the hosts without those for which that failed.
func (r *formulasRun) askGrains(hosts []*inventory.Host, wanted func(*inventory.Host) bool) []*inventory.Host {
	unknown := slices.DeleteFunc(slices.Clone(hosts), func(h *inventory.Host) bool { return !wanted(h) || !r.Live(h) })
	ended := map[*inventory.Host]bool{}
	if len(unknown) > 0 {
		for _, outcome := range r.take(r.actions.AskGrains(r.Name+", grains", unknown)) {
			ended[outcome.Host] = !outcome.Status.Converged()
			if !outcome.Status.OK() {
				r.unknown = append(r.unknown, outcome.Host)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(hosts), func(h *inventory.Host) bool { return ended[h] })
}

func (r *formulasRun) makePillars(ctx context.Context, hosts []*inventory.Host) {
	var live []*inventory.Host
	for _, h := range hosts {
		if r.Live(h) {
			live = append(live, h)
		} else {
			r.left[h.ID] = runner.Disabled.Errorf("it was disabled when the play's steps were planned")
		}
	}
	var readsMine atomic.Bool
	watched := r.Pillars.Watching(&readsMine)
	pillars, errs := make([]*pillar.Pillar, len(live)), make([]error, len(live))
	pillar.ForEach(live, func(i int, h *inventory.Host) { pillars[i], errs[i] = watched.For(ctx, h, pillar.Env{}) })
	for i, h := range live {
		if errs[i] != nil {
			r.left[h.ID] = errs[i]
			r.unknown = append(r.unknown, h)
			continue
		}
		r.left[h.ID] = runner.Skipped.Errorf("its pillar has no role of these formulas")
		r.made = append(r.made, pillars[i])
		if !readsMine.Load() { // otherwise each step renders it again, since earlier steps may change the mine
			r.reusable[h.ID] = pillars[i]
		}
	}
}

func (r *formulasRun) plan(ctx context.Context) ([]roleStep, error) {
	pillars := r.Pillars
	if r.Split { // a formula's roles can depend on pillar
		rest := slices.DeleteFunc(slices.Clone(r.Matched), func(h *inventory.Host) bool { return r.left[h.ID] != nil })
		r.others = pillars.GuessAll(ctx, rest)
		return r.planFormulas(ctx, slices.Concat(r.made, r.others))
	}
	plan, err := r.planFormulas(ctx, r.made)
	if errors.Is(err, errUnknownStep) && len(r.made) < len(r.Matched) {
		// A required step may exist only for a host that this run leaves out.
		return r.planFormulas(ctx, slices.Concat(r.made, pillars.GuessAll(ctx, r.Matched)))
	}
	return plan, err
}

func (r *formulasRun) step(planned roleStep) action.Step {
	step := action.Step{Name: planned.Name, Hosts: planned.Hosts(r.made), Action: r.actions.ApplyState(planned.Name, r.reusable), Serial: r.Serial}
	if planned.Batch != nil {
		step.Serial = planned.Batch
	}
	if len(step.Hosts)+len(r.unknown) == 0 && len(r.Targets) == len(r.Matched) {
		r.Generation.Warn(fmt.Sprintf("%s: the step %s matches no host, and passes", r.Source, step.Name))
	}
	return step
}

// leftOut is the action that says, by host ID, why a host has no step.
type leftOut map[string]error

func (l leftOut) Apply(_ context.Context, s action.Session) (runner.Result, error) {
	return runner.Result{}, l[s.Host().ID]
}
