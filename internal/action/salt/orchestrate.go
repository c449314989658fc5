package salt

import (
	"context"

	"bridge/internal/action"
	"bridge/internal/action/salt/host"
	"bridge/internal/action/salt/orchestration"
	"bridge/internal/action/salt/pillar"
	"bridge/inventory"
	"bridge/playbooks"
)

// OrchestrateEngine carries out orchestrate plays. Their hosts report, and have secrets,
// as those of a salt play do.
type OrchestrateEngine struct{ Engine }

func openOrchestration(play *action.BoundPlay) (*orchestration.Play, error) {
	m, err := open(play.Generation)
	if err != nil {
		return nil, err
	}
	return &orchestration.Play{BoundPlay: play, Pillars: m.pillars, Minions: m.minions}, m.pillars.Code.CopyStates()
}

// Check implements action.Engine.
func (e OrchestrateEngine) Check(ctx context.Context, play *action.BoundPlay, codeIsFinal bool) error {
	if err := e.Engine.Check(ctx, play, codeIsFinal); err != nil || !codeIsFinal {
		return err
	}
	p, err := openOrchestration(play)
	if err != nil {
		return err
	}
	return p.Check(ctx)
}

// Lint implements action.Linter. It describes the play's steps, in the order in which they would run.
func (e OrchestrateEngine) Lint(ctx context.Context, play *action.BoundPlay) ([]string, error) {
	p, err := openOrchestration(play)
	if err != nil {
		return nil, err
	}
	lines, err := p.Describe(ctx)
	if err == nil {
		_, err = e.Engine.Lint(ctx, play)
	}
	return lines, err
}

// Load implements action.Engine.
func (OrchestrateEngine) Load(ctx context.Context, play *action.BoundPlay) (action.Steps, error) {
	p, err := openOrchestration(play)
	if err != nil {
		return nil, err
	}
	base, err := newAction(ctx, play)
	if err != nil {
		return nil, err
	}
	base.options, base.mayBeEmpty = &playbooks.Salt{LogLevel: play.Action.(*playbooks.Orchestrate).LogLevel}, true
	return p.Load(ctx, stepActions{base}, base.sharing)
}

// TakesHostsTogether implements action.Coordinator.
func (OrchestrateEngine) TakesHostsTogether() {}

// stepActions implements orchestration.Actions, with copies of one action.
type stepActions struct{ base *Action }

func (s stepActions) AskGrains(name string, hosts []*inventory.Host) action.Step {
	return s.base.grainsStep(name, hosts, false)
}

func (s stepActions) ApplyState(sls string, made map[string]*pillar.Pillar) action.Action {
	a := *s.base
	a.options, a.made = &playbooks.Salt{States: []string{sls}, LogLevel: a.options.LogLevel}, made
	return &a
}

func (s stepActions) Call(f *host.Function) action.Action {
	a, options := *s.base, f.Options
	options.LogLevel = a.options.LogLevel
	a.options, a.function = &options, f
	return &a
}
