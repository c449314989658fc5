package salt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"bridge/internal/action"
	"bridge/internal/remote"
	"bridge/inventory"
	"bridge/playbooks"
	"bridge/runner"
)

// A formulasRun is an orchestrate play of formulas that is under way.
type formulasRun struct {
	*action.BoundPlay
	base Action // each step's action is a copy of it
	made []*Pillar
	left leftOut // why each host is left out, for as long as it has no step
	// unknown are the live hosts that have no pillar, and so may have any role.
	unknown []*inventory.Host
	// others is the likely pillar of the play's other hosts, if the play is split among refs.
	others []*Pillar
}

// steps makes each host's pillar, which gives its roles, and then takes a step
// for each role. A step before those records the hosts that are in none.
func (o *formulasRun) steps(ctx context.Context, take func(action.Step) []runner.Outcome) error {
	take = o.base.sharing.gathering(ctx, take)
	plan, err := o.prepare(ctx, take)
	if err != nil {
		return err
	}
	for _, step := range plan {
		for _, h := range step.Hosts(o.made) {
			delete(o.left, h.ID)
		}
	}
	if len(o.left) > 0 {
		rest := slices.DeleteFunc(slices.Clone(o.Targets), func(h *inventory.Host) bool { return o.left[h.ID] == nil })
		take(action.Step{Name: o.Name + ", in no step", Hosts: rest, Action: o.left, Aside: true})
	}
	unmet := o.stepsMissingHosts(plan)
	for _, planned := range plan {
		step := o.step(planned)
		step.Blocked = unmet.blocking(planned.Requires)
		outcomes := take(step)
		unmet.note(step, outcomes)
		for h := range o.Dropped {
			_, applied := o.base.sharing.report(h).Applied[step.Name]
			if applied || len(outcomes) == 0 {
				unmet.noteDropped(step, h)
			}
		}
	}
	return nil
}

// stepsMissingHosts returns the steps that may be missing a host whose pillar
// could not be made. Those are the steps that have no other host, and the steps
// that this host has applied before.
func (o *formulasRun) stepsMissingHosts(plan []Step) unmetSteps {
	unmet := unmetSteps{}
	for _, step := range plan {
		name, empty := step.Name, len(step.Hosts(o.made))+len(step.Hosts(o.others)) == 0
		if step.Unread {
			name += anyRole
		}
		for _, h := range o.unknown {
			_, applied := o.base.sharing.report(h).Applied[step.Name]
			if applied || empty && unmet[name] == "" {
				unmet[name] = "which may be for " + h.ID + ", whose pillar could not be made"
			}
		}
	}
	return unmet
}

// prepare makes the hosts' pillar and the plan. If those show that more hosts
// have to be asked for their grains, it makes them once more.
func (o *formulasRun) prepare(ctx context.Context, take func(action.Step) []runner.Outcome) ([]Step, error) {
	pillars, asked := o.base.Pillars, map[*inventory.Host]bool{}
	hosts := o.askGrains(take, o.Targets, func(h *inventory.Host) bool {
		asked[h] = pillars.LacksGrains(h)
		return asked[h]
	})
	unreached := slices.Clone(o.unknown)
	o.makePillars(ctx, hosts)
	plan, err := o.plan(ctx)
	// A host's roles may depend on an untrusted grain. An apply finds that out by
	// itself, but only after the steps are planned, and only if the host is in one.
	unsure := map[*inventory.Host]bool{}
	for _, pillar := range o.made {
		stored, _ := pillars.storedConfig(pillar.Host)
		hasStep := slices.ContainsFunc(plan, func(step Step) bool { return step.matches(pillar) })
		unsure[pillar.Host] = len(pillar.reads) > 0 && (stored == nil || !hasStep)
	}
	wanted := func(h *inventory.Host) bool { return !asked[h] && o.Live(h) && (unsure[h] || pillars.LacksGrains(h)) }
	if !slices.ContainsFunc(hosts, wanted) {
		return plan, err
	}
	o.made, o.left, o.unknown = nil, leftOut{}, unreached
	o.makePillars(ctx, o.askGrains(take, hosts, wanted))
	return o.plan(ctx)
}

// askGrains takes a step that asks the wanted ones among some hosts for their
// grains. It returns the hosts without those for which that failed.
func (o *formulasRun) askGrains(take func(action.Step) []runner.Outcome, hosts []*inventory.Host, wanted func(*inventory.Host) bool) []*inventory.Host {
	unknown := slices.DeleteFunc(slices.Clone(hosts), func(h *inventory.Host) bool { return !wanted(h) || !o.Live(h) })
	ended := map[*inventory.Host]bool{}
	if len(unknown) > 0 {
		for _, outcome := range take(o.base.grainsStep(o.Name+", grains", unknown)) {
			ended[outcome.Host] = !outcome.Status.Converged()
			if !outcome.Status.OK() {
				o.unknown = append(o.unknown, outcome.Host)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(hosts), func(h *inventory.Host) bool { return ended[h] })
}

func (o *formulasRun) makePillars(ctx context.Context, hosts []*inventory.Host) {
	var live []*inventory.Host
	for _, h := range hosts {
		if o.Live(h) {
			live = append(live, h)
		} else {
			o.left[h.ID] = runner.Disabled.Errorf("it was disabled when the play's steps were planned")
		}
	}
	var readsMine atomic.Bool
	ctx = o.base.sharing.watchingRunner(ctx, &readsMine)
	pillars, errs := make([]*Pillar, len(live)), make([]error, len(live))
	forAllAtOnce(live, func(i int, h *inventory.Host) { pillars[i], errs[i] = o.base.Pillars.For(ctx, h, Env{}) })
	for i, h := range live {
		if errs[i] != nil {
			o.left[h.ID] = errs[i]
			o.unknown = append(o.unknown, h)
			continue
		}
		o.left[h.ID] = runner.Skipped.Errorf("its pillar has no role of these formulas")
		o.made = append(o.made, pillars[i])
		if !readsMine.Load() { // otherwise each step renders it again, since earlier steps may change the mine
			o.base.Made[h.ID] = pillars[i]
		}
	}
}

func (o *formulasRun) plan(ctx context.Context) ([]Step, error) {
	pillars := o.base.Pillars
	if o.Split { // a formula's roles can depend on pillar
		rest := slices.DeleteFunc(slices.Clone(o.Matched), func(h *inventory.Host) bool { return o.left[h.ID] != nil })
		o.others = pillars.guessAll(ctx, rest)
		return pillars.Plan(ctx, formulas(o.BoundPlay), slices.Concat(o.made, o.others))
	}
	plan, err := pillars.Plan(ctx, formulas(o.BoundPlay), o.made)
	if errors.Is(err, errUnknownStep) && len(o.made) < len(o.Matched) {
		// A required step may exist only for a host that this run leaves out.
		return pillars.Plan(ctx, formulas(o.BoundPlay), slices.Concat(o.made, pillars.guessAll(ctx, o.Matched)))
	}
	return plan, err
}

func (o *formulasRun) step(planned Step) action.Step {
	a := o.base
	a.Play = &playbooks.Salt{States: []string{planned.Name}, LogLevel: o.Action.(*playbooks.Orchestrate).LogLevel}
	step := action.Step{Name: planned.Name, Hosts: planned.Hosts(o.made), Action: &a, Serial: o.Serial}
	if planned.Batch != nil {
		step.Serial = planned.Batch
	}
	if len(step.Hosts)+len(o.unknown) == 0 && len(o.Targets) == len(o.Matched) {
		o.Generation.Warn(fmt.Sprintf("%s: the step %s matches no host, and passes", o.Source, step.Name))
	}
	return step
}

// leftOut is the action that says, by host ID, why a host has no step.
type leftOut map[string]error

func (l leftOut) Apply(_ context.Context, s remote.Session) (runner.Result, error) {
	return runner.Result{}, l[s.Host().ID]
}
