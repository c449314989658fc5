package salt

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"sync"

	"bridge/internal/action"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/remote"
	"bridge/inventory"
	"bridge/runner"
)

// runHere lets Salt run a step on the bastion, as localhost's turn, and returns the
// next event. If the step calls hosts, the turn ends as it first does so.
func (r *fileRun) runHere(ctx context.Context, step *fileStep) (*renderer.Event, error) {
	var (
		turn  sync.Mutex // the runner may give up on a turn before it returns
		began bool
		event *renderer.Event
		err   error
	)
	apply := func(turnCtx context.Context, s remote.Session) (runner.Result, error) {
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
		return r.judgeHere(step, event.Result, s), nil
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

// judgeHere reads and logs the result of a step, as it would a host's state.
func (r *fileRun) judgeHere(step *fileStep, result json.RawMessage, s remote.Session) runner.Result {
	module, function, _ := strings.Cut(step.Function, ".")
	local, _ := json.Marshal(map[string]json.RawMessage{strings.Join([]string{module, step.ID, step.ID, function}, "_|-"): result})
	judged, states := judge(&outcome{Local: local}, r.Noop)
	writeLog(s.Log(), states, r.Diff)
	return judged
}
