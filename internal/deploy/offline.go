package deploy

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sourcegraph/conc/pool"

	"bridge/internal/action"
	"bridge/internal/record/inputs"
	"bridge/inventory"
	"bridge/runner"
)

// foreseeTurns is takeTurns for an offline plan. It touches no host, so it takes
// the disabled and stopped ones too, and has neither batches nor a gate.
func (p *playbookRun) foreseeTurns(t *turns, hosts []*inventory.Host, choiceOf func(*inventory.Host) choice, end func(runner.Outcome)) {
	var mu sync.Mutex
	workers := pool.New().WithMaxGoroutines(p.forks(len(hosts)))
	for _, h := range hosts {
		workers.Go(func() {
			o := runner.Outcome{Host: h, Started: time.Now()}
			var err error
			if o.Result, err = t.foresee(p.untilStop, h); err != nil {
				o.Status, o.Reason = runner.StatusOf(err), err.Error()
			} else if unseen := choiceOf(h).onHost; o.Status.Converged() && len(unseen) > 0 {
				o.Unjudged = slices.Insert(o.Unjudged, 0, "the host may do more than its catalog shows, since "+firstCauses(unseen))
			}
			o.Duration = time.Since(o.Started)
			mu.Lock()
			defer mu.Unlock()
			end(o)
		})
	}
	workers.Wait()
}

func (t *turns) foresee(ctx context.Context, h *inventory.Host) (runner.Result, error) {
	foreseer, can := actionFor(t.step.Action, h).(action.Foreseer)
	switch {
	case t.stopped():
		return runner.Result{}, runner.Blocked.Errorf("the run was interrupted")
	case t.blocked != "":
		return runner.Result{}, runner.Blocked.Errorf("%s", t.blocked)
	case !can:
		return runner.Result{Status: runner.Skipped, Unjudged: []string{"it is left out, since this " + t.play.Kind + " play needs a login; run plan without --offline"}}, nil
	}
	log, err := t.journal.OpenHostLog(t.where, h.ID)
	if err != nil {
		return runner.Result{}, runner.Blocked.Errorf("cannot write its log on the bastion: %v", err)
	}
	defer log.Close()
	return foreseer.Foresee(ctx, inputs.NoLogin(h, log))
}
