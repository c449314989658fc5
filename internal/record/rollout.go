package record

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"bridge/runner"
)

// A Pause is a wait between two batches of a play.
type Pause struct {
	Playbook string    `json:"playbook"`
	Play     string    `json:"play"`
	Started  time.Time `json:"started"`
	Seconds  float64   `json:"seconds"`          // how long it was to last
	Hosts    []string  `json:"hosts,omitempty"`  // those that were to be checked again
	Passed   []string  `json:"passed,omitempty"` // those whose second check succeeded
}

// A PauseObserver is an Observer that also hears of pauses.
type PauseObserver interface {
	PauseStarted(Pause)
	// PauseEnded comes after the second check, or after an interruption.
	PauseEnded(Pause)
}

// A Rollback is what a run did when a play's gate closed on a new commit.
type Rollback struct {
	Playbook string `json:"playbook"`
	Play     string `json:"play"`
	From     string `json:"from"` // the commit
	// Pinned has the commit that each host is now pinned to, by ID.
	Pinned map[string]string `json:"pinned"`
	// Restored are the hosts that had been given the new commit, and have converged at their pin.
	Restored []string `json:"restored,omitempty"`
	// Stranded are those that had been given it, and have not.
	Stranded []string `json:"stranded,omitempty"`
	// Notes say, as their Reason, why some hosts have no pin, or one that is not exactly what they had.
	Notes []Group `json:"notes,omitempty"`
	// Leftovers are the resources that the new commit changed, and the old one did not change again.
	Leftovers []Group `json:"leftovers,omitempty"`
}

// Conclude fills in Restored, Stranded and Leftovers, from the turns that gave hosts the new commit and the
// later ones that undid it.
func (r *Rollback) Conclude(first, later []runner.Outcome) {
	restored := map[string]bool{}
	for _, o := range later {
		// A host is skipped if a newer run has taken it over.
		if sofar, seen := restored[o.Host.ID]; o.Status != runner.Skipped {
			restored[o.Host.ID] = o.Status.Converged() && (sofar || !seen)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(restored)) {
		if restored[id] {
			r.Restored = append(r.Restored, id)
		} else {
			r.Stranded = append(r.Stranded, id)
		}
	}
	r.Leftovers = leftovers(first, later)
}

// leftovers returns the resources that some turns changed, and that later turns of the same hosts did not.
func leftovers(first, later []runner.Outcome) []Group {
	type change struct{ host, resource string }
	again := map[change]bool{}
	for _, o := range later {
		for _, r := range o.Resources {
			again[change{o.Host.ID, r.Name}] = r.Status == runner.Changed || again[change{o.Host.ID, r.Name}]
		}
	}
	var left Grouper
	for _, o := range first {
		for _, r := range o.Resources {
			if r.Status == runner.Changed && !r.Corrective && !again[change{o.Host.ID, r.Name}] {
				left.add(o.Host.ID, r.Name, Group{Status: runner.Changed, Resource: r.Name})
			}
		}
	}
	return left.Groups()
}

// EndedPinGroups returns each pin that has ended, as a Reason, with its hosts.
func (r *Run) EndedPinGroups() []Group {
	var ended Grouper
	for _, h := range r.Hosts {
		if h.PinEnded != "" && !h.Yielded {
			ended.add(h.Host, h.PinEnded, Group{Reason: h.PinEnded})
		}
	}
	return ended.Groups()
}

// LastGood returns the revision at which all of the playbook last converged, apart from trials, or "".
func (r *Result) LastGood() string {
	switch {
	case r == nil:
		return ""
	case r.Proven != nil:
		return *r.Proven
	}
	return r.Revision
}

// addProving is add, and also keeps LastGood up to date. If --changed found that new code makes no difference
// to a host, that code counts as good for it too.
func (r *Result) addProving(run string, turns []Turn, now time.Time) {
	good, last, lastRun := r.LastGood(), r.At, r.Run
	r.add(run, turns, now)
	current := slices.DeleteFunc(slices.Clone(turns), func(t Turn) bool { return t.Superseded })
	doubtful := slices.ContainsFunc(current, func(t Turn) bool {
		overtaken := lastRun != run && last.After(t.Ended) && !last.After(now)
		return t.Unproven || t.Partial || t.Held || overtaken || !t.Status.Converged() && t.Status != runner.Skipped
	})
	for _, t := range current {
		if !doubtful {
			good = cmp.Or(t.Revision, t.SameAt, good)
		}
	}
	if r.Proven = nil; good != r.Revision {
		r.Proven = &good
	}
}
