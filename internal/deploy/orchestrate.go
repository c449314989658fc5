package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"bridge/internal/action/salt"
	"bridge/internal/plain"
	"bridge/internal/remote"
	"bridge/inventory"
	"bridge/playbooks"
	"bridge/runner"
)

func formulas(play Planned) []string { return play.Action.(*playbooks.Orchestrate).Formulas }

// guessPillars returns the pillar of as many hosts as it can without touching one.
func guessPillars(ctx context.Context, pillars *salt.Pillars, hosts []*inventory.Host) []*salt.Pillar {
	var made []*salt.Pillar
	for _, h := range hosts {
		if pillar := pillars.Guess(ctx, h); pillar != nil {
			made = append(made, pillar)
		}
	}
	return made
}

// checkOrchestrate plans the play. Most formulas give their steps without any
// pillar, so hosts' is made only if that plan lacks a required step.
func checkOrchestrate(s *Site, play Planned, code bool) error {
	if err := checkSalt(s, play, code); err != nil || !code {
		return err
	}
	pillars, err := s.pillars()
	if err != nil {
		return err
	}
	ctx := context.Background()
	if _, err = pillars.Plan(ctx, formulas(play), nil); !errors.Is(err, salt.ErrUnknownStep) {
		return err
	}
	made := guessPillars(ctx, pillars, play.Matched)
	if len(made) < len(play.Matched) && slices.ContainsFunc(play.Matched, pillars.LacksGrains) {
		return nil // the play plans again once it has their grains, before its first step
	}
	_, err = pillars.Plan(ctx, formulas(play), made)
	return err
}

// OrchestratePlan describes the steps of an orchestrate play, one a line, in the
// order in which they would run. It touches no host.
func (s *Site) OrchestratePlan(ctx context.Context, play Planned) ([]string, error) {
	pillars, err := s.pillars()
	if err != nil {
		return nil, err
	}
	made := guessPillars(ctx, pillars, play.Matched)
	steps, err := pillars.Plan(ctx, formulas(play), made)
	if err != nil {
		return nil, maskedError{err, s.Mask}
	}
	var lines []string
	for _, step := range steps {
		lines = append(lines, fmt.Sprintf("%s: %s", step, plain.Count(len(step.Hosts(made)), "host")))
	}
	if unknown := len(play.Matched) - len(made); unknown > 0 {
		lines = append(lines, fmt.Sprintf("not counted: %s without a pillar; bridge pillar HOST says why", plain.Count(unknown, "host")))
	}
	return lines, nil
}

// orchestrateSteps makes each host's pillar, which gives its roles, and then a
// step of each role. A first step records the hosts that are in no other.
func orchestrateSteps(ctx context.Context, p *playbookRun, play Planned, whole step) ([]step, error) {
	base, err := p.saltAction()
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	base.Made = map[string]*salt.Pillar{}
	outcomes := p.survey(ctx, whole.hosts, func(ctx context.Context, s *remote.Session) error {
		pillar, err := base.Pillars.Fetch(ctx, s)
		mu.Lock()
		defer mu.Unlock()
		base.Made[s.Host.ID] = pillar
		return err
	})
	var made []*salt.Pillar
	left := leftOut{}
	for _, o := range outcomes {
		if left[o.Host.ID] = o.Status.Errorf("%s", o.Reason); o.Status.Converged() {
			made = append(made, base.Made[o.Host.ID])
			left[o.Host.ID] = runner.Skipped.Errorf("its pillar has no role of these formulas")
		}
	}
	plan, err := base.Pillars.Plan(ctx, formulas(play), made)
	if errors.Is(err, salt.ErrUnknownStep) && len(made) < len(play.Matched) {
		// A required step may exist only for a host that this run leaves out.
		plan, err = base.Pillars.Plan(ctx, formulas(play), slices.Concat(made, guessPillars(ctx, base.Pillars, play.Matched)))
	}
	if err != nil {
		return nil, err
	}

	var steps []step
	for _, planned := range plan {
		a := base
		a.Play = &playbooks.Salt{States: []string{planned.Name}, LogLevel: play.Action.(*playbooks.Orchestrate).LogLevel}
		s := step{name: planned.Name, hosts: planned.Hosts(made), action: &a, serial: whole.serial, requires: planned.Requires}
		if planned.Batch != nil {
			s.serial = planned.Batch
		}
		if len(s.hosts) == 0 && len(whole.hosts) == len(play.Matched) {
			p.site.Warn(fmt.Sprintf("%s: the step %s matches no host, and passes", play.Source, s.name))
		}
		for _, h := range s.hosts {
			delete(left, h.ID)
		}
		steps = append(steps, s)
	}
	if len(left) > 0 {
		rest := slices.DeleteFunc(slices.Clone(whole.hosts), func(h *inventory.Host) bool { return left[h.ID] == nil })
		steps = slices.Insert(steps, 0, step{name: whole.name + ", in no step", hosts: rest, action: left})
	}
	return steps, nil
}

// leftOut is the action that says, by host ID, why a host has no step.
type leftOut map[string]error

func (l leftOut) Apply(_ context.Context, s *remote.Session) (runner.Result, error) {
	return runner.Result{}, l[s.Host.ID]
}
