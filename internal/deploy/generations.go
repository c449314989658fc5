package deploy

import (
	"context"
	"fmt"
	"slices"

	"bridge/internal/action"
	"bridge/internal/code/checkout"
	"bridge/internal/record"
	"bridge/internal/site"
	"bridge/playbooks"
)

// generations is what a run knows about its readings of the site.
//
// A whole run is validated before it touches a host. But the commands on the
// bastion that lead a run are how fixes arrive, so those run even on a broken
// site, and the rest is validated again after each one that may change it.
type generations struct {
	gen       *site.Generation
	watched   *checkout.Watch    // the checkouts that gen is read from
	open      []*site.Generation // to close when the run ends
	supply    record.Supply      // of the run's ref
	used      bool               // a playbook has begun from gen
	leading   bool               // every play so far has been a command on the bastion
	validated bool               // the run has been found valid at some point
	unchecked bool               // the rest of the run is not known to be valid
	broken    error              // what is wrong with it, while a leading command may still mend it
	halted    bool               // it stayed wrong, so nothing more runs
}

// A position is a place in a run: a playbook, and how many of its plays have run.
type position struct{ book, play int }

func (r *run) readFirst() error { return r.read(position{}) }

// readLast reports a site that is still broken after the run's last play.
func (r *run) readLast() {
	if r.broken != nil && !r.halted {
		if err := r.read(position{book: len(r.Playbooks)}); err != nil {
			r.journal.Fail(err)
		}
	}
}

// read begins a new generation, for the plays from a position on.
func (r *run) read(at position) error {
	var gen *site.Generation
	var plays []site.MatchedPlay
	err := r.readUntilSteady(func() (err error) {
		gen, err = r.next()
		if err == nil && r.unchecked {
			plays, err = r.validate(gen, at)
		}
		return err
	})
	if !r.unchecked {
		return err
	}
	if r.broken = err; err == nil {
		r.validated, r.unchecked = true, false
		err = r.checkLimit(plays)
	} else if r.watched != nil && r.leadsToUpdate(gen, at) {
		r.site.Warn(fmt.Sprint("running the first localhost plays, since they may mend this: ", err))
		return nil
	}
	r.halted = err != nil
	return err
}

// validate checks the plays from a position on, with the run's ref if it has one.
func (r *run) validate(gen *site.Generation, at position) ([]site.MatchedPlay, error) {
	_, err := gen.Pins()
	if err != nil && !r.Kind.needsNoCode() {
		return nil, err
	}
	if err := gen.CheckEnvironment(r.Environment); err != nil {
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

// next reads the inventory of a new generation, and makes that the run's.
func (r *run) next() (*site.Generation, error) {
	if err := r.watch(); err != nil {
		return nil, err
	}
	read := r.site.Read
	if r.gen != nil {
		read = r.gen.Next
	}
	gen, err := read(r.untilStop)
	if err == nil {
		r.replace(gen)
	}
	return gen, err
}

func (r *run) replace(gen *site.Generation) {
	if r.gen != nil && len(r.collections) == 0 { // otherwise a play may be repeated from it
		r.gen.Close()
		r.open = slices.DeleteFunc(r.open, func(open *site.Generation) bool { return open == r.gen })
	}
	r.gen, r.open, r.used = gen, append(r.open, gen), false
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
				err = checkRollback(ctx, gen, play)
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
