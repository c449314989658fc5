package deploy

import (
	"context"
	"fmt"
	"slices"
	"time"

	"bridge/internal/action"
	"bridge/internal/record"
	"bridge/internal/text/plain"
	"bridge/inventory"
	"bridge/runner"
)

// pause waits after a batch that changed a host, and then checks the batch again. It is a runner.Play's Review.
func (g *guarded) pause(ctx context.Context, batch []runner.Outcome) (revised []runner.Outcome) {
	changed := func(o runner.Outcome) bool {
		return o.Status == runner.Changed || o.Changed > 0 && !o.Status.Converged()
	}
	if g.play.Pause <= 0 || g.Noop || g.step.Gathers || !slices.ContainsFunc(batch, changed) {
		return nil
	}
	pause := record.Pause{Playbook: g.where.Playbook, Play: g.where.Play, Started: time.Now().UTC(), Seconds: g.play.Pause.Seconds()}
	first := map[*inventory.Host]runner.Outcome{}
	var hosts []*inventory.Host
	for _, o := range batch {
		if o.Status.Converged() {
			first[o.Host], hosts = o, append(hosts, o.Host)
		}
		if o.Status.Converged() && g.play.Check != "" {
			pause.Hosts = append(pause.Hosts, o.Host.ID)
		}
	}
	if !g.stopped() {
		g.journal.PauseStarted(pause)
		defer func() { g.journal.PauseEnded(pause) }()
	}
	select {
	case <-time.After(g.play.Pause):
	case <-g.untilStop.Done():
	}
	unchecked := map[string][]string{}
	for _, o := range g.checkAgain(ctx, hosts) {
		switch id := o.Host.ID; {
		case o.Status.Converged() && g.play.Check != "":
			pause.Passed = append(pause.Passed, id)
		case o.Status.Converged():
		case o.Status.OK() || o.Status == runner.Blocked:
			unchecked[o.Reason], revised = append(unchecked[o.Reason], id), append(revised, o)
			g.doubt(id)
		default:
			o = g.failedAgain(o)
			o.Resources = first[o.Host].Resources // for a rollback
			revised = append(revised, o)
		}
	}
	for reason, ids := range unchecked {
		g.site.Warn(fmt.Sprintf("the pause proves nothing about %s: %s", plain.Some(ids), reason))
	}
	return revised
}

// checkAgain gives some hosts a turn that has only the play's check. It leaves alone those
// that have been disabled or overtaken since, and without a check it logs in nowhere.
func (g *guarded) checkAgain(ctx context.Context, hosts []*inventory.Host) []runner.Outcome {
	again := *g.turns
	again.where.AfterPause = true
	again.step.Action = action.Func(func(context.Context, action.Session) (runner.Result, error) {
		return runner.Result{Status: runner.Unchanged}, nil
	})
	play, opts := (&guarded{turns: &again, loaded: g.loaded}).runnerPlay(hosts)
	outcomes, _ := runner.Run(ctx, play, opts)
	return outcomes
}

// failedAgain records a second check that has failed.
func (g *guarded) failedAgain(o runner.Outcome) runner.Outcome {
	o.Reason = fmt.Sprintf("after a pause of %s, %s", g.play.Pause, o.Reason)
	where := g.where
	where.AfterPause = true
	g.doubt(o.Host.ID)
	g.ended(where, g.play, g.step, o, record.Choice{Ref: g.loaded.refs[o.Host]})
	return o
}

// doubt marks a host's turn as unproven, so that neither a rollback nor --changed takes its code for good.
func (g *guarded) doubt(host string) {
	for i := range g.playbookRun.turns {
		if turn := &g.playbookRun.turns[i]; turn.Host.Host == host {
			turn.Unproven = true
		}
	}
	g.warnOfRecords(g.records.Forget(host))
}
