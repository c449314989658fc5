package deploy

import (
	"context"
	"io"
	"time"

	"bridge/internal/action"
	"bridge/internal/remote"
	"bridge/inventory"
	"bridge/runner"
)

// visit implements action.BoundPlay's Visit.
func (p *playbookRun) visit(ctx context.Context, h *inventory.Host, timeout time.Duration, a action.Action) runner.Result {
	apply := func(ctx context.Context, task runner.Task) (runner.Result, error) {
		turn := p.client.Begin(task, io.Discard)
		defer turn.Close()
		turn.RunID, turn.Guarded = p.journal.ID(), !p.NoConfirmLogin
		turn.Earlier = func(putBack remote.PutBack) { p.heardOf(h, putBack, io.Discard) }
		result, err := a.Apply(ctx, turn)
		if c := turn.Confirm(ctx); c.Verdict != remote.Confirmed {
			return p.unconfirmed(result, err, c), nil
		}
		return result, err
	}
	outcomes, _ := runner.Run(ctx, runner.Play{Hosts: []*inventory.Host{h}, Action: runner.ActionFunc(apply), Timeout: timeout},
		runner.Options{Disabled: p.disabled, Grace: p.client.Grace() + timeout})
	return outcomes[0].Result
}
