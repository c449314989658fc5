package deploy

import (
	"context"
	"io"
	"time"

	"bridge/internal/action"
	"bridge/internal/remote"
	"bridge/internal/site"
	"bridge/inventory"
	"bridge/runner"
)

// A visit is a turn outside any step. It takes no fork and has no entry in the record.
type visit struct {
	gen     *site.Generation
	play    site.MatchedPlay
	host    *inventory.Host
	action  action.Action
	timeout time.Duration
	log     io.Writer
	guarded bool // it may change the host, so a login must confirm it
	// unlocked is as for action.Step.
	unlocked bool
}

// visit has the same checks as a step's turn: the host must be enabled, and be the machine that bridge knows.
func (r *run) visit(ctx context.Context, v visit) runner.Result {
	apply := func(ctx context.Context, task runner.Task) (runner.Result, error) {
		r.recognise(v.gen, []*inventory.Host{v.host})
		if err := r.admit(v.host); err != nil {
			return runner.Result{}, err
		}
		turn := r.begin(task, v.log)
		defer turn.Close()
		turn.Guarded = v.guarded
		result, err := v.action.Apply(ctx, session{Session: turn, unlocked: v.unlocked})
		if c := turn.Confirm(ctx); c.Verdict != remote.Confirmed {
			return r.unconfirmed(result, err, c), nil
		}
		return result, err
	}
	outcomes, _ := runner.Run(ctx, runner.Play{Hosts: []*inventory.Host{v.host}, Action: runner.ActionFunc(apply), Timeout: v.timeout},
		runner.Options{Disabled: r.disabledFor(v.play), Grace: r.client.Grace() + v.timeout})
	return outcomes[0].Result
}
