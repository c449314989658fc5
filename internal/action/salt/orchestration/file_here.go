package orchestration

import (
	"cmp"
	"context"
	"sync"

	"bridge/internal/action"
	"bridge/internal/action/salt/host"
	"bridge/internal/action/salt/renderer"
	"bridge/inventory"
	"bridge/runner"
)

// runHere lets Salt run a step on the bastion, as a turn of localhost, and returns the
// next event. If the step calls hosts, that turn ends at its first call.
func (r *fileRun) runHere(ctx context.Context, step *fileStep) (*renderer.Event, error) {
	var (
		turn  sync.Mutex // the runner may give up on a turn before it returns
		began bool
		event *renderer.Event
		err   error
	)
	apply := func(turnCtx context.Context, s action.Session) (runner.Result, error) {
		turn.Lock()
		defer turn.Unlock()
		limit := cmp.Or(r.Timeout, r.Generation.Timeout)
		turnCtx, cancel := context.WithTimeout(turnCtx, limit)
		defer cancel()
		defer context.AfterFunc(turnCtx, r.stop)()
		began = true
		event, err = r.next(ctx, nil, nil)
		switch {
		case err != nil && turnCtx.Err() != nil:
			r.fail(step.fault(runner.Timeout.Errorf("it was stopped before it ended, so no later step has run")))
			return runner.Result{}, runner.Timeout.Errorf("it did not end within %s", limit)
		case err != nil:
			return runner.Result{}, err
		case event == nil || event.Kind != renderer.Ended:
			return runner.Result{Status: runner.Unchanged}, nil
		}
		return host.JudgeState(step.ID, step.Function, event.Result, r.Settings, s.Log()), nil
	}
	r.warnOfMissedSteps(step)
	localhost := r.Generation.Fleet.Host(inventory.Localhost)
	outcomes := r.take(action.Step{Name: step.Name, Hosts: []*inventory.Host{localhost}, Action: action.Func(apply), ChangesUnseen: true, Unchecked: true})
	turn.Lock()
	defer turn.Unlock()
	passed := len(outcomes) == 0 || outcomes[0].Status.OK()
	if !passed {
		r.noteFailure(step)
	}
	switch {
	case !began:
		r.progress[step.Name].passedOver = len(outcomes) > 0 && outcomes[0].Status == runner.Disabled
		return r.next(ctx, verdict{Result: &passed, Comment: "bridge did not start it"}, nil)
	case err == nil && event != nil && event.Kind == renderer.Ended:
		return r.next(ctx, nil, nil)
	}
	return event, err
}
