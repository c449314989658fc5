package salt

import (
	"context"
	"sync/atomic"

	"bridge/internal/action"
	"bridge/internal/action/salt/host"
	"bridge/internal/action/salt/pillar"
	"bridge/inventory"
	"bridge/runner"
)

// reportOnly is the function of a step in which hosts only report.
var reportOnly = &host.Function{Name: "test.true", Reports: true, Quiet: true}

// Report implements action.Reporter. Hosts run their mine functions, and no state.
func (Engine) Report(ctx context.Context, play *action.BoundPlay) (action.Action, error) {
	a, err := newAction(ctx, play)
	a.Noop, a.function = false, reportOnly
	return action.Func(a.report), err
}

// Pillar implements mine.Reporter.
func (Engine) Pillar(ctx context.Context, play *action.BoundPlay, h *inventory.Host) (*pillar.Pillar, error) {
	m, err := open(play.Generation)
	if err != nil {
		return nil, err
	}
	env, _ := envOf(optionsOf(play), play.Settings, h) // as in report
	return m.pillars.For(ctx, h, env)
}

// report has a host send its grains and run its mine functions. Its pillar gets
// the mine as it is and waits for no other host, since this is what fills the mine.
func (a *Action) report(ctx context.Context, s action.Session) (runner.Result, error) {
	// The play's own pillar may need a value that is registered only later in the run.
	// The host then reports without it.
	env, _ := a.env(s.Host())
	var asked atomic.Bool
	made, err := a.pillars.Watching(&asked).Fetch(ctx, s, a.snapshot, env)
	if runner.StatusOf(err) == runner.Failed && err != nil && asked.Load() {
		return runner.Result{}, runner.Skipped.Errorf("its pillar needs more of the mine, so it reports when it is applied")
	} else if err != nil {
		return runner.Result{}, err
	}
	return a.run(ctx, s, made, a.sharing.Asker(s.Host()))
}

// grainsStep returns a step that only asks hosts for their grains and settings.
func (a *Action) grainsStep(name string, hosts []*inventory.Host, refresh bool) action.Step {
	ask := func(ctx context.Context, s action.Session) (runner.Result, error) {
		return runner.Result{Status: runner.Unchanged}, a.pillars.FetchGrains(ctx, s, a.snapshot, refresh)
	}
	return action.Step{Name: name, Hosts: hosts, Action: action.Func(ask), Gathers: true}
}
