package deploy

import (
	"context"
	"fmt"

	shell "bridge/internal/action/run"
	"bridge/internal/remote"
	"bridge/runner"
)

// overSSH gives an action, and the check after it, a session and a log on each host.
func (p *playbookRun) overSSH(where place, act remote.Action, check string) runner.Action {
	return runner.ActionFunc(func(ctx context.Context, task runner.Task) (runner.Result, error) {
		log, err := p.journal.openHostLog(where, task.Host.ID)
		if err != nil {
			return runner.Result{}, runner.Blocked.Errorf("cannot write its log on the bastion: %v", err)
		}
		defer log.Close()
		session := p.client.Session(task, log)
		defer session.Close()
		result, err := act.Apply(ctx, session)
		if err != nil || check == "" || p.Noop || !result.Status.Converged() {
			return result, err
		}
		return p.check(ctx, session, check, result), nil
	})
}

// check runs a play's check on a host where the action went well.
func (p *playbookRun) check(ctx context.Context, session *remote.Session, command string, result runner.Result) runner.Result {
	// An interruption waits for the check, as it does for the action.
	proceed := session.Proceed
	session.Proceed = func() error {
		if err := proceed(); !p.stopped() || runner.StatusOf(err) != runner.Blocked {
			return err
		}
		return nil
	}
	check := shell.Action{Settings: p.settings(), Command: command, ReadOnly: true, Unlocked: true, Dir: p.site.Dir()}
	checked, err := check.Apply(ctx, session)
	switch status := runner.StatusOf(err); {
	case err == nil && checked.Status.Converged():
	case err == nil:
		result.Status, result.Reason = runner.Failed, "the check failed: "+checked.Reason
	case status == runner.Timeout || status == runner.Unknown:
		result.Status, result.Reason = status, fmt.Sprint("the check: ", err)
	default:
		result.Status, result.Reason = runner.Failed, fmt.Sprint("the check could not run: ", err)
	}
	return result
}
