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

// An orchestration is one orchestrate play under way.
type orchestration struct {
	*action.Play
	base Action
	made []*Pillar
	left leftOut
	// unknown are the live hosts that have no pillar, and so may have any role.
	unknown []*inventory.Host
}

// steps makes each host's pillar, which gives its roles, and then takes a step
// for each role. A step before those records the hosts that are in none.
func (o *orchestration) steps(ctx context.Context, take func(action.Step) []runner.Outcome) error {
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
		take(action.Step{Name: o.Name + ", in no step", Hosts: rest, Action: o.left})
	}
	unmet := o.stepsMissingHosts(plan)
	for _, planned := range plan {
		step := o.step(planned)
		step.Blocked = unmet.blocking(planned.Requires)
		unmet.note(step, take(step))
	}
	return nil
}

// stepsMissingHosts returns the steps that may be missing a host without a pillar: those
// that have no other host, and those that it has applied before.
func (o *orchestration) stepsMissingHosts(plan []Step) unmetSteps {
	unmet := unmetSteps{}
	for _, step := range plan {
		name, empty := step.Name, len(step.Hosts(o.made)) == 0
		if step.Unread {
			name += anyRole
		}
		for _, h := range o.unknown {
			if _, applied := o.base.sharing.report(h).Applied[step.Name]; applied || empty && unmet[name] == "" {
				unmet[name] = "which may be for " + h.ID + ", whose pillar could not be made"
			}
		}
	}
	return unmet
}

// prepare makes the hosts' pillar and the plan. If those show that more hosts
// have to be asked for their grains, it makes them once more.
func (o *orchestration) prepare(ctx context.Context, take func(action.Step) []runner.Outcome) ([]Step, error) {
	pillars, asked := o.base.Pillars, map[*inventory.Host]bool{}
	hosts := o.askGrains(take, o.Targets, func(h *inventory.Host) bool {
		asked[h] = pillars.LacksGrains(h)
		return asked[h]
	})
	unreached := slices.Clone(o.unknown)
	o.makePillars(ctx, hosts)
	plan, err := o.plan(ctx)
	unsure := map[*inventory.Host]bool{}
	for _, pillar := range o.made {
		unsure[pillar.Host] = pillars.mayLackGrains(pillar)
	}
	wanted := func(h *inventory.Host) bool { return !asked[h] && o.Live(h) && (unsure[h] || pillars.LacksGrains(h)) }
	if !slices.ContainsFunc(hosts, wanted) {
		return plan, err
	}
	o.made, o.left, o.unknown = nil, leftOut{}, unreached
	o.makePillars(ctx, o.askGrains(take, hosts, wanted))
	return o.plan(ctx)
}

// askGrains takes a step for the wanted ones among some hosts, and returns the
// hosts that go on from there.
func (o *orchestration) askGrains(take func(action.Step) []runner.Outcome, hosts []*inventory.Host, wanted func(*inventory.Host) bool) []*inventory.Host {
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

func (o *orchestration) makePillars(ctx context.Context, hosts []*inventory.Host) {
	var live []*inventory.Host
	for _, h := range hosts {
		if o.Live(h) {
			live = append(live, h)
		} else {
			o.left[h.ID] = runner.Disabled.Errorf("it was disabled when the play's steps were planned")
		}
	}
	var readsMine atomic.Bool
	pillars, errs := o.base.Pillars.ForAll(o.base.sharing.watchingRunner(ctx, &readsMine), live)
	for i, h := range live {
		if errs[i] != nil {
			o.left[h.ID], o.unknown = errs[i], append(o.unknown, h)
			continue
		}
		o.left[h.ID], o.made = runner.Skipped.Errorf("its pillar has no role of these formulas"), append(o.made, pillars[i])
		if !readsMine.Load() { // or else each step needs the mine of its own moment
			o.base.Made[h.ID] = pillars[i]
		}
	}
}

func (o *orchestration) plan(ctx context.Context) ([]Step, error) {
	pillars := o.base.Pillars
	plan, err := pillars.Plan(ctx, formulas(o.Play), o.made)
	if errors.Is(err, ErrUnknownStep) && len(o.made) < len(o.Matched) {
		// A required step may exist only for a host that this run leaves out.
		return pillars.Plan(ctx, formulas(o.Play), slices.Concat(o.made, pillars.guessAll(ctx, o.Matched)))
	}
	return plan, err
}

func (o *orchestration) step(planned Step) action.Step {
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
