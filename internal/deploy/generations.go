package deploy

import (
	"slices"

	"bridge/internal/code/checkout"
	"bridge/internal/site"
)

// generations is what a run knows about its readings of the site.
type generations struct {
	gen     *site.Generation
	spent   bool               // a playbook has begun from gen, so the next one needs its own
	watched *checkout.Watch    // the checkouts that gen is read from
	open    []*site.Generation // to close when the run ends
}

// A position is a place in a run: a playbook, and how many of its plays have run.
type position struct{ book, play int }

// read begins a new generation, for the plays from a position on, and validates
// those plays if they are not known to be valid.
func (r *run) read(at position) error {
	var gen *site.Generation
	var plays []site.MatchedPlay
	validates := r.phase == unchecked || r.phase == mending
	err := r.readUntilSteady(func() (err error) {
		gen, err = r.next()
		if err == nil && validates {
			plays, err = r.validate(gen, at)
		}
		return err
	})
	if !validates {
		return err
	}
	return r.judge(gen, at, plays, err)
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
	r.gen, r.open, r.spent = gen, append(r.open, gen), false
}
