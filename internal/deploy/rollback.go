package deploy

import (
	"context"
	"fmt"
	"slices"
	"time"

	"bridge/internal/action"
	"bridge/internal/code/refs"
	"bridge/internal/record"
	"bridge/internal/site"
	"bridge/inventory"
	"bridge/runner"
)

// applied is a play that gave some hosts the code of the live checkout.
type applied struct {
	playbook *playbookRun
	play     *loadedPlay // only what reload needs, so that its generation can go
	outcomes []runner.Outcome
}

// reached reports whether a turn may have given its host something.
func reached(o runner.Outcome) bool {
	return o.Status.Converged() || o.Status == runner.Failed || o.Status == runner.Timeout || o.Status == runner.Unknown
}

// noteApplied keeps what settling and a rollback need to know of a step.
func (p *playbookRun) noteApplied(play *loadedPlay, step action.Step, outcomes []runner.Outcome) {
	if !p.published() || step.Gathers || step.Aside {
		return
	}
	var live []runner.Outcome
	for _, o := range outcomes {
		if reached(o) && (play.Applies() || isTracked(step, o.Host)) {
			p.newest[o.Host.ID] = play.Generation
		}
		if reached(o) && play.Applies() && play.refs[o.Host] == "" {
			live = append(live, o)
		}
	}
	if len(live) == 0 {
		return
	}
	at := slices.IndexFunc(p.applied, func(a *applied) bool { return a.play.ID == play.ID })
	if at < 0 {
		light := &loadedPlay{BoundPlay: &action.BoundPlay{ID: play.ID, MatchedPlay: play.MatchedPlay, Settings: action.Settings{Registered: play.Registered}}}
		at, p.applied = len(p.applied), append(p.applied, &applied{playbook: p, play: light})
	}
	p.applied[at].outcomes = append(p.applied[at].outcomes, live...)
}

// prepareRollback reads the live commit and the hosts' last good ones, before the play can change either.
func (p *playbookRun) prepareRollback(play *loadedPlay) {
	if play.Rollback && p.published() {
		play.Generation.Head()
		if p.lastState == nil {
			p.lastState, _ = record.ReadState(p.site.StateDir) // without it, no host has a good commit
		}
	}
}

// rollBack is called when a play's gate has closed, with the outcomes of its steps. If a
// new commit is to blame, it pins the play's hosts, and applies those that got that commit.
func (p *playbookRun) rollBack(ctx context.Context, play *loadedPlay, outcomes []runner.Outcome) {
	if !play.Rollback || !p.published() || p.isTrial() {
		return
	}
	rollback := record.Rollback{Playbook: p.book.Name, Play: play.Name, From: play.Generation.Head(), Pinned: map[string]string{}}
	good := p.goodCommits(play, rollback.From)
	blames := func(o runner.Outcome) bool {
		return reached(o) && !o.Status.OK() && play.refs[o.Host] == "" && good[o.Host.ID].commit != rollback.From
	}
	if !slices.ContainsFunc(outcomes, blames) {
		p.site.Warn(fmt.Sprintf("%s: %s is not rolled back, since no host has failed on a commit that was new to it", p.book.Name, play.Name))
		return
	}
	if err := p.pinBack(ctx, play, good, &rollback); err != nil {
		p.journal.Fail(fmt.Errorf("cannot roll back %s: %w; use bridge pin", refs.Short(rollback.From), err))
		return
	}
	p.restore(ctx, play.Generation, &rollback)
	p.journal.RolledBack(rollback)
}

// pinBack pins each of a play's hosts that has a good commit and no pin, whether or not
// the run is for it. If one were left, the next run would give it the bad commit with no canary.
func (p *playbookRun) pinBack(ctx context.Context, play *loadedPlay, good map[string]goodCommit, rollback *record.Rollback) error {
	var pins []*refs.Pin
	reason, now := fmt.Sprintf("the gate of %s: %s closed on %s", p.book.Name, play.Name, refs.Short(rollback.From)), time.Now().UTC()
	for _, h := range play.Matched {
		if commit := good[h.ID].commit; commit != "" && commit != rollback.From {
			pins = append(pins, &refs.Pin{Pattern: h.ID, Ref: commit, Reason: reason, By: "run " + p.id, Since: now, Run: p.id, From: rollback.From})
		}
	}
	pins, err := play.Generation.PinUnpinned(context.WithoutCancel(ctx), pins)
	if err != nil {
		return err
	}
	for _, pin := range pins {
		rollback.Pinned[pin.Pattern] = pin.Ref
	}
	held, _ := play.Generation.PinsNow()
	var notes record.Grouper
	for _, h := range play.Matched {
		note := good[h.ID].note
		if pin := held.ByHost[h.ID]; pin != nil && rollback.Pinned[h.ID] == "" {
			note = "already pinned to " + refs.Short(pin.Ref) + ", and left so"
		}
		if note != "" {
			notes.AddError(h.ID, "", note)
		}
	}
	rollback.Notes = notes.Groups()
	return nil
}

// restore gives the pinned hosts each play again that has given them the live checkout in
// this run, since the one whose gate closed need not be the one that did the harm.
func (r *run) restore(ctx context.Context, gen *site.Generation, rollback *record.Rollback) {
	var before, after []runner.Outcome
	for _, a := range r.applied {
		var hosts []*inventory.Host
		for _, o := range a.outcomes {
			if rollback.Pinned[o.Host.ID] != "" {
				hosts, before = append(hosts, o.Host), append(before, o)
			}
		}
		if len(hosts) > 0 {
			after = append(after, a.playbook.undo(ctx, gen, a.play, hosts)...)
		}
	}
	rollback.Conclude(before, after)
}

// undo takes a play again on hosts that have just been pinned: in its batches, but with no gate and no pause.
func (p *playbookRun) undo(ctx context.Context, gen *site.Generation, play *loadedPlay, hosts []*inventory.Host) []runner.Outcome {
	defer func(blocked string, repeating, retaking bool) {
		p.blocked, p.repeating, p.retaking = blocked, repeating, retaking
	}(p.blocked, p.repeating, p.retaking)
	p.blocked, p.repeating, p.retaking = "", false, false
	play = p.reload(play, gen, hosts)
	play.undoes = true
	p.forgetCollections(play)
	outcomes := p.takeSteps(ctx, play)
	if p.over {
		p.track()
	}
	return outcomes
}
