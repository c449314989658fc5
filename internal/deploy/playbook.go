package deploy

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"bridge/internal/action"
	"bridge/internal/record"
	"bridge/internal/record/inputs"
	"bridge/internal/site"
	"bridge/inventory"
	"bridge/runner"
)

// A playbookRun is one playbook's part of a run.
type playbookRun struct {
	*run
	index     int
	book      site.Playbook
	done      []site.MatchedPlay
	blocked   string          // why no more hosts may start
	dropped   map[string]bool // by ID, the hosts that failed a play in Ansible's form
	ok        bool
	over      bool            // all its plays have been taken
	repeating bool            // it is over, and some hosts are being applied again for shared data
	retaking  bool            // a play is taken again, by the hosts whose pin changed
	yielded   map[string]bool // by ID, the hosts that were left out of some play for a newer decision
	turns     []record.Turn   // for bridge status
	playsLeft map[string]int  // by host
	data      string          // see record.Turn
	lastState *record.State   // as the playbook began, for --changed and for a rollback
	taken     []*inputs.Step  // the records of its steps so far
}

// playbook runs one of the request's playbooks.
func (r *run) playbook(ctx context.Context, index int) {
	p := &playbookRun{run: r, index: index, book: r.Playbooks[index], blocked: r.blocked, dropped: map[string]bool{}, yielded: map[string]bool{}, ok: true}
	r.journal.PlaybookStarted(p.book.Name)
	if err := p.plays(ctx); err != nil {
		r.journal.NotRun(p.book.Name, err)
		p.ok = false
		clear(r.registered) // the playbook might have registered any of them again, so none can be trusted
	}
	r.journal.PlaybookEnded(p.book.Name, p.ok)
	p.over = true
	p.track()
	if !p.ok && p.book.Required {
		r.blocked = cmp.Or(r.blocked, p.book.Name+" is required, and it failed")
	}
}

// plays runs the playbook from one generation, and from a new one after each
// play that may have changed the files on the bastion.
func (p *playbookRun) plays(ctx context.Context) error {
	for {
		var rest []site.MatchedPlay
		var loaded []*loadedPlay
		err := p.readUntilSteady(func() (err error) {
			if rest, err = p.plan(); err != nil {
				return err
			}
			count := len(rest)
			if i := slices.IndexFunc(rest, p.updates); i >= 0 {
				count = i + 1
			}
			loaded, err = p.load(rest[:count])
			return err
		})
		if err != nil {
			return err
		}
		for _, play := range loaded {
			p.play(ctx, play)
			p.played(play.MatchedPlay)
		}
		p.done = append(p.done, rest[:len(loaded)]...)
		if len(loaded) == len(rest) {
			// A playbook with no host took no time, so its generation serves the next.
			p.spent = p.phase == unchecked || p.phase == mending || slices.ContainsFunc(loaded, func(play *loadedPlay) bool { return len(play.Targets) > 0 })
			return nil
		}
	}
}

// plan begins a generation, and returns the plays that are still to run.
func (p *playbookRun) plan() ([]site.MatchedPlay, error) {
	if p.phase == halted {
		return nil, errors.New("the run was stopped by the error before this one")
	}
	if p.spent {
		if p.phase == unchecked && (p.run.blocked != "" || p.stopped()) {
			p.phase = leading // nothing more can start, so the rest of the run is only recorded
		}
		if err := p.read(position{p.index, len(p.done)}); err != nil {
			return nil, err
		}
		p.journal.SetRegions(p.gen.Fleet.Regions())
		if err := p.writeGroups(); err != nil {
			p.journal.Fail(err)
		}
	}
	p.spent = true
	plays, err := p.gen.Plan(p.book)
	if err != nil {
		return nil, err
	}
	same := func(a, b site.MatchedPlay) bool { return a.Hosts == b.Hosts && a.Kind == b.Kind }
	if !slices.EqualFunc(p.done, plays[:min(len(p.done), len(plays))], same) {
		return nil, errors.New("its first plays changed while they ran, so bridge cannot tell which are left; run it again")
	}
	p.expect(plays[len(p.done):])
	return plays[len(p.done):], nil
}

func (p *playbookRun) play(ctx context.Context, play *loadedPlay) {
	delete(p.registered, play.Register) // unless this play succeeds, no value stands in
	if len(play.Targets) == 0 {
		return
	}
	maps.Copy(play.Registered, p.registered) // a copy, for when the play is repeated
	if p.hasNewPins(play) {
		play = p.reload(play, play.Generation, play.Targets)
	}
	p.take(ctx, play)
}

// take takes a play's steps. Those hosts whose pin changed before their turn take them
// afterwards, from their new ref. If the gate closes, the play may be rolled back.
func (p *playbookRun) take(ctx context.Context, play *loadedPlay) {
	defer func() { p.retaking = false }()
	for open := p.blocked == ""; ; {
		outcomes := p.takeSteps(ctx, play)
		p.warnOfLatePins(play, outcomes)
		if open && p.blocked != "" {
			p.rollBack(ctx, play, outcomes)
		}
		if len(play.repinned) == 0 {
			return
		}
		if _, together := p.Engines[play.Kind].(action.Coordinator); together || p.blocked != "" || p.stopped() {
			p.ok = false
			return
		}
		play, p.retaking = p.reload(play, play.Generation, slices.Collect(maps.Keys(play.repinned))), true
	}
}

func (p *playbookRun) takeSteps(ctx context.Context, play *loadedPlay) (all []runner.Outcome) {
	okBefore := p.ok // the last step
	take := func(step action.Step) []runner.Outcome {
		if step.Retries {
			p.ok = okBefore
		} else if !step.Ungated {
			okBefore = p.ok
		}
		outcomes := p.step(ctx, play, step)
		for _, o := range outcomes {
			p.ok = p.ok && (o.Status.OK() || step.Ungated || play.repinned[o.Host])
			if play.Register != "" && o.Status.Converged() {
				p.registered[play.Register] = play.Registered[play.Register]
			}
		}
		if !step.Ungated {
			all = append(all, outcomes...)
		}
		return outcomes
	}
	if p.blocked != "" || p.stopped() {
		take(play.Step(nil)) // no host starts
	} else if err := play.steps(p.untilStop, take); err != nil {
		take(play.Step(action.Failing(err)))
	}
	p.journal.Save()
	return all
}

// live reports whether a host would get a turn now.
func (r *run) live(h *inventory.Host) bool {
	reason, err := r.disabled(h)
	return reason == "" && err == nil && (h.Server == nil || !h.Server.Stopped())
}
