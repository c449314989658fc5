package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"bridge/internal/action"
	"bridge/internal/code/refs"
	"bridge/internal/record"
	"bridge/internal/site"
	"bridge/internal/text/plain"
	"bridge/inventory"
	"bridge/runner"
)

// decisions is what a run knows of pins and of other runs, which may overrule it for some hosts.
type decisions struct {
	rank      *record.Rank         // nil unless the run is published
	firstPins map[string]*refs.Pin // by host ID, as the run first found them
	toldPins  []*refs.Pin          // the ended pins that the record has already reported
	// newest has, by host ID, the generation from which the host last got code or files in this run.
	newest  map[string]*site.Generation
	applied []*applied
}

// takeRank places the run among those under way, before it reads the site.
func (r *run) takeRank() {
	r.newest = map[string]*site.Generation{}
	if !r.published() {
		return
	}
	var err error
	if r.rank, err = record.TakeRank(r.site.StateDir); err != nil {
		r.site.Warn(fmt.Sprint("this run cannot tell what another one applies meanwhile: ", err))
	}
}

// guarded gives each host its turn, unless something newer than the run has been
// decided for it: by an operator's pin, or by a run that began later.
type guarded struct {
	*turns
	loaded *loadedPlay
	yields sync.Map // by host, the error for which it was left out
}

// Apply checks for a newer decision before the login, and again whenever the action is about to start a job.
// The host's lock is held at that point, so no other run can come in between.
func (g *guarded) Apply(ctx context.Context, task runner.Task) (runner.Result, error) {
	h := task.Host
	if !g.published() || g.step.Gathers || g.step.Aside || g.play.ReadOnly || g.play.IsLocalCommand() {
		return g.turns.Apply(ctx, task)
	}
	var result runner.Result
	err := g.overtaken(h)
	if err == nil {
		own, proceed := *g.turns, task.Proceed
		work := &watched{Action: g.step.Action, tracked: isTracked(g.step, h)}
		own.step.Action = work
		task.Proceed = func() error {
			if err := proceed(); err != nil || work.done {
				return err
			}
			return g.claim(h)
		}
		result, err = own.Apply(ctx, task)
	}
	if runner.StatusOf(err) == runner.Busy || g.where.AfterPause && !result.Status.Converged() {
		_ = g.overtaken(h) // a newer run may be what holds it
	}
	if reason, yields := g.yields.Load(h); yields {
		return runner.Result{}, &runner.YieldError{Err: reason.(error)}
	}
	return result, err
}

// A watched action notes when it has ended. What follows it in the turn, such as the play's check, goes ahead
// even if a newer decision has arrived.
type watched struct {
	action.Action
	tracked, done bool
}

func (w *watched) IsTracked() bool { return w.tracked }

func (w *watched) Apply(ctx context.Context, s action.Session) (runner.Result, error) {
	defer func() { w.done = true }()
	return w.Action.Apply(ctx, s)
}

// claim tells the older runs to leave a host to this one, unless this one must itself leave it to a newer run.
func (g *guarded) claim(h *inventory.Host) error {
	if err := g.overtaken(h); err != nil {
		return err
	}
	if err := g.rank.Claim(record.Claim{Run: g.id, Host: h.ID, Play: g.play.ID, Code: g.play.Applies()}); err != nil {
		g.site.Warn(fmt.Sprint("an older run that is still under way may undo this one: ", err))
	}
	return nil
}

// overtaken returns why a host must not have this turn, if it must not.
func (g *guarded) overtaken(h *inventory.Host) error {
	err := g.newerRun(h)
	if err == nil {
		err = g.newerPin(g.loaded, h)
	}
	if err != nil {
		g.yields.Store(h, err)
	}
	return err
}

func (g *guarded) newerRun(h *inventory.Host) error {
	claims, err := g.rank.Newer(h.ID)
	if err != nil {
		return runner.Blocked.Errorf("cannot tell whether a newer run has applied it: %v; mend state_dir", err)
	}
	if i := slices.IndexFunc(claims, func(c record.Claim) bool { return c.Play == g.play.ID }); i >= 0 {
		return runner.Skipped.Errorf("it has this play from run %s, which is newer", claims[i].Run)
	}
	if i := slices.IndexFunc(claims, func(c record.Claim) bool { return c.Code }); i >= 0 && g.play.Applies() {
		return runner.Blocked.Errorf("it has code from run %s, which is newer and has not taken this play; run this play again", claims[i].Run)
	}
	return nil
}

// A repinnedError blocks a host until its play has been loaded from its new ref.
type repinnedError struct{ error }

func (e repinnedError) Unwrap() error { return e.error }

func isRepinned(err error) bool { return errors.As(err, &repinnedError{}) }

// newerPin returns an error if a host's pin is not the one that its play was loaded with.
func (r *run) newerPin(play *loadedPlay, h *inventory.Host) error {
	if !play.Applies() || play.refs == nil {
		return nil
	}
	pins, err := play.Generation.PinsNow()
	if err != nil {
		return runner.Blocked.Errorf("%v", err)
	}
	pin, first := pins.ByHost[h.ID], r.firstPins[h.ID]
	switch {
	case pin == nil && (play.refs[h] == "" || r.Ref != ""), pin != nil && pin.Ref == play.refs[h]:
		return nil
	case pin == nil:
		// This run may have read the very code that the pin was keeping from the host.
		return runner.Skipped.Errorf("it was unpinned during this run, and the next gives it the live checkout")
	case r.Ref == "":
		return repinnedError{runner.Blocked.Errorf("it was pinned to %s during this run", refs.Short(pin.Ref))}
	case first == nil || !first.Since.Equal(pin.Since):
		return runner.Skipped.Errorf("it was pinned to %s during this trial", refs.Short(pin.Ref))
	}
	return nil
}

// hasNewPins reports whether a play has to be loaded again before it starts.
func (p *playbookRun) hasNewPins(play *loadedPlay) bool {
	return p.published() && p.blocked == "" && !p.stopped() &&
		slices.ContainsFunc(play.Targets, func(h *inventory.Host) bool { return isRepinned(p.newerPin(play, h)) })
}

// warnOfLatePins names the hosts that a play had reached when they were pinned.
func (p *playbookRun) warnOfLatePins(play *loadedPlay, outcomes []runner.Outcome) {
	var late []string
	for _, o := range outcomes {
		if !p.published() || !reached(o) {
			continue
		}
		claims, _ := p.rank.Newer(o.Host.ID)
		if isRepinned(p.newerPin(play, o.Host)) && len(claims) == 0 && !slices.Contains(late, o.Host.ID) {
			late = append(late, o.Host.ID)
		}
	}
	if len(late) > 0 {
		p.site.Warn(fmt.Sprintf("a pin came too late for %s, which this run had reached; bridge kick applies it now", plain.Some(late)))
	}
}

// noteDecisions is called as a host's turn ends. It adds to the host's choice whether a pin has ended, and
// whether the host was left to a newer decision.
func (g *guarded) noteDecisions(h *inventory.Host, c record.Choice) record.Choice {
	reason, yielded := g.yields.Load(h)
	if yielded && isRepinned(reason.(error)) {
		g.loaded.repinned[h] = true
	}
	c.Yielded = yielded
	if pin := g.loaded.endedPins[h.ID]; pin != nil && !pin.Told && !g.step.Gathers && !yielded {
		c.PinEnded, g.toldPins = pin.Ending(), append(g.toldPins, pin)
		if c.Because != "" {
			c.Because = "its pin has ended; " + c.Because
		}
	}
	return c
}

// notePins keeps what a play needs of the pins that it is loaded with, and warns of a rollback that still holds.
func (r *run) notePins(play *loadedPlay, pins site.Pins) {
	if r.firstPins == nil {
		r.firstPins = pins.ByHost
	}
	if !play.Applies() || r.Ref != "" {
		return
	}
	play.endedPins = pins.Ended
	for _, h := range play.Targets {
		if pin := pins.ByHost[h.ID]; pin != nil && pin.Run != "" && pin.Run != r.id {
			r.site.Warn(fmt.Sprintf("run %s rolled back %s, so some hosts stay on their old commit; commit a fix, or try it again with bridge unpin", pin.Run, refs.Short(pin.From)))
		}
	}
}

func (r *run) tidyPins() {
	if !r.Whole() || !r.published() {
		return
	}
	if err := r.gen.TidyPins(context.WithoutCancel(r.untilStop), r.toldPins); err != nil {
		r.site.Warn(fmt.Sprint("cannot note which pins have ended: ", err))
	}
}
