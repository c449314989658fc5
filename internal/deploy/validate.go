package deploy

import (
	"context"
	"fmt"

	"bridge/internal/action"
	"bridge/internal/record"
	"bridge/internal/site"
	"bridge/playbooks"
)

// A phase says how far a run can trust the site.
//
// A whole run is validated before it touches a host. But the commands on the
// bastion that lead a run are how fixes arrive, so those run even on a broken
// site, and the rest is validated again after each one that may change it.
type phase int

const (
	unchecked phase = iota // the next reading validates the rest of the run
	mending                // the rest is broken, but a leading command may mend it
	leading                // the rest is valid, and only commands on the bastion have run
	underWay               // some other play has run, so the rest is not validated again
	halted                 // the rest is wrong, and nothing more runs
)

// validation is what a run has found out by validating.
type validation struct {
	phase    phase
	broken   error         // what was wrong with the site at the last validation
	wasValid bool          // at some validation; otherwise the run counts as refused
	supply   record.Supply // of the run's ref
}

func (r *run) readFirst() error { return r.read(position{}) }

// readLast reports a site that is still broken after the run's last play.
func (r *run) readLast() {
	if r.phase == mending {
		if err := r.read(position{book: len(r.Playbooks)}); err != nil {
			r.journal.Fail(err)
		}
	}
}

// judge sets the phase from what validating the plays from a position on has found.
// It returns the error that halts the run, if there is one.
func (r *run) judge(gen *site.Generation, at position, plays []site.MatchedPlay, err error) error {
	if r.broken = err; err == nil {
		r.phase, r.wasValid = leading, true
		err = r.checkLimit(plays)
	} else if r.watched != nil && r.leadsToUpdate(gen, at) {
		r.phase = mending
		r.site.Warn(fmt.Sprint("running the first localhost plays, since they may mend this: ", err))
		return nil
	}
	if err != nil {
		r.phase = halted
	}
	return err
}

// played moves the phase on after a play.
func (r *run) played(play site.MatchedPlay) {
	switch {
	case r.phase != leading:
	case !play.IsLocalCommand():
		r.phase = underWay
	case r.updates(play):
		r.phase = unchecked
	}
}

// validate checks the plays from a position on, with the run's ref if it has one.
func (r *run) validate(gen *site.Generation, at position) ([]site.MatchedPlay, error) {
	_, err := gen.Pins()
	if err != nil && !r.Kind.needsNoCode() {
		return nil, err
	}
	if err := gen.Puppet.CheckEnvironment(r.Environment); err != nil {
		return nil, err
	}
	if gen, err = r.atOwnRef(gen); err != nil {
		return nil, err
	}
	if r.supply, err = gen.Supply(r.untilStop); err != nil {
		return nil, err
	}
	return Validate(r.untilStop, gen, r.Engines, r.Playbooks[at.book:], at.play)
}

// leadsToUpdate reports whether the plays from a position on are commands on the
// bastion, up to one that may update the site. If the inventory did not load,
// gen is nil, and they run from a generation that has only the emergency file.
func (r *run) leadsToUpdate(gen *site.Generation, at position) bool {
	if gen == nil {
		gen, err := r.site.ReadBastionOnly(r.untilStop)
		if err != nil {
			return false
		}
		r.replace(gen)
	}
	_, _ = r.gen.OpenSecrets() // for the mask
	for _, book := range r.Playbooks[at.book:] {
		plays, err := r.gen.Plan(book)
		if err != nil {
			return false
		}
		for _, play := range plays[min(at.play, len(plays)):] {
			if !play.IsLocalCommand() || r.updates(play) {
				return play.IsLocalCommand()
			}
		}
		at.play = 0
	}
	return false
}

// updates reports whether a play of this run may change the files on the bastion.
func (r *run) updates(play site.MatchedPlay) bool {
	return r.Kind.Converges() && !r.Kind.targeted() && !r.Noop && !play.ReadOnly && play.IncludesBastion()
}

// Validate plans some playbooks, leaving out the first plays of the first, and has
// the engines check that each play has what it needs.
func Validate(ctx context.Context, gen *site.Generation, engines action.Engines, books []site.Playbook, skip int) ([]site.MatchedPlay, error) {
	if _, err := gen.OpenSecrets(); err != nil {
		return nil, err
	}
	var all []site.MatchedPlay
	var written []playbooks.Play
	codeIsFinal := true
	for _, book := range books {
		plays, err := gen.Plan(book)
		if err != nil {
			return nil, err
		}
		plays, skip = plays[min(skip, len(plays)):], 0
		for _, play := range plays {
			// A rollback must work while the live code is broken, and bridge check must still say that it is.
			usesThisCode := codeIsFinal && (gen.Checking || !gen.AllPinned(play.Matched))
			err := engines[play.Kind].Check(ctx, &action.BoundPlay{MatchedPlay: play, Generation: gen}, usesThisCode)
			if err == nil {
				err = gen.CheckUnread(play)
			}
			if err == nil && usesThisCode {
				err = gen.CheckRollback(ctx, play)
			}
			if err != nil {
				return nil, gen.Masked(fmt.Errorf("%s: %w", play.Source, err))
			}
			written = append(written, play.Play)
			// A play on the bastion may be what fetches the code.
			codeIsFinal = codeIsFinal && (play.ReadOnly || !play.OnBastion())
		}
		all = append(all, plays...)
	}
	return all, playbooks.CheckRegistered(written)
}
