package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"bridge/internal/action"
	"bridge/internal/record"
	"bridge/internal/record/inputs"
	"bridge/internal/site"
	"bridge/inventory"
	"bridge/runner"
)

// A playHold is what one run knows of a play's lock-outs.
type playHold struct {
	mu      sync.Mutex
	found   []record.Lockout // by this run
	reached []string         // the steps taken so far; a lock-out blocks its own step and the later ones
}

// A hold keeps a step from spreading or repeating a change that has shut bridge out.
type hold struct {
	*playHold
	*playbookRun
	play    *loadedPlay
	step    action.Step
	records *inputs.Step
	plays   func() []site.MatchedPlay // those of its playbook
}

// holdOn returns a step's hold, after it has ended the stored lock-outs that no longer apply.
func (p *playbookRun) holdOn(play *loadedPlay, step action.Step, records *inputs.Step) *hold {
	p.holds[play.ID] = cmp.Or(p.holds[play.ID], &playHold{})
	h := &hold{p.holds[play.ID], p, play, step, records, sync.OnceValue(func() []site.MatchedPlay {
		plays, err := play.Generation.Plan(p.book)
		if err != nil { // a rollback may load the play from a later generation, in which its playbook is broken
			return []site.MatchedPlay{play.MatchedPlay}
		}
		return plays
	})}
	if slices.Contains(h.reached, step.Name) { // it is taken again, by only some of its hosts
		return h
	}
	if h.reached = append(h.reached, step.Name); h.lasts() && step.Action != nil {
		h.review()
	}
	return h
}

// lasts reports whether the step's lock-outs are stored, for later runs.
func (h *hold) lasts() bool { return h.Kind.Converges() && !h.Noop && !h.step.Gathers }

// stored returns the play's lock-outs in other runs.
func (h *hold) stored() ([]record.Lockout, error) {
	if !h.lasts() {
		return nil, nil
	}
	all, err := record.Lockouts(h.site.StateDir)
	return slices.DeleteFunc(all, func(l record.Lockout) bool {
		return l.Run == h.id || l.File != h.book.File || ownerOf(l, h.plays()) != (playKey{h.play.Name, h.play.Namesakes})
	}), err
}

// refOf returns the ref from which a host gets the play. Only code comes from a ref.
func (h *hold) refOf(host *inventory.Host) string {
	if !h.play.Applies() {
		return ""
	}
	return h.play.refs[host]
}

// stepOf returns the name of a lock-out's step. A step that was named after its play takes the play's present
// name.
func (h *hold) stepOf(l record.Lockout) string {
	if l.Step == l.Play {
		return h.play.Name
	}
	return l.Step
}

// review ends the lock-outs of each ref for which the step's inputs have changed, or that no host runs from any more.
func (h *hold) review() {
	stored, _ := h.stored() // blocks reports a file that cannot be read
	byRef := map[string][]record.Lockout{}
	for _, l := range stored {
		if h.stepOf(l) == h.step.Name {
			byRef[l.Ref] = append(byRef[l.Ref], l)
		}
	}
	for ref, lockouts := range byRef {
		hosts := slices.DeleteFunc(slices.Clone(h.step.Hosts), func(host *inventory.Host) bool { return h.refOf(host) != ref })
		unused := len(hosts) == 0 && h.Limit == "" && h.Only == nil && h.play.Generation.Incomplete() == nil
		meant := h.play.ConfirmLogin != nil && !*h.play.ConfirmLogin
		if unused || meant || h.inputsChanged(lockouts, hosts) {
			h.end(lockouts)
		}
	}
}

// inputsChanged reports whether some of the hosts that were locked out would now get something else, and none the same.
func (h *hold) inputsChanged(lockouts []record.Lockout, hosts []*inventory.Host) (changed bool) {
	for _, l := range lockouts {
		at := slices.IndexFunc(hosts, func(host *inventory.Host) bool { return host.ID == l.Host })
		if at < 0 {
			continue
		}
		verdict := h.records.In(l.InputsFolder(h.site.StateDir)).Compare(hosts[at], func(s inputs.Session) error {
			if !isTracked(h.step, hosts[at]) {
				s = inputs.ByFirstJob(s)
			}
			_, err := h.step.Action.Apply(h.untilStop, s)
			return err
		})
		if verdict.Known() && (len(verdict.Because) == 0 || verdict.SameResult(false) != "") {
			return false
		}
		changed = changed || verdict.Known()
	}
	return changed
}

func (r *run) end(lockouts []record.Lockout) {
	for _, l := range lockouts {
		r.warnOfLockouts(l.Remove(r.site.StateDir))
	}
}

func (r *run) warnOfLockouts(problem error) {
	if problem != nil {
		r.fail(fmt.Errorf("cannot store which plays are on hold after a lock-out: %w; mend state_dir, and stop the timer until then", problem))
	}
}

// blocks returns a *runner.StatusError if a host must not get the step. The stored lock-outs
// are read each time, since a kick beside this run may have met one.
func (h *hold) blocks(host *inventory.Host) error {
	if h.Noop || h.step.Gathers || host.Local {
		return nil
	}
	var stored []record.Lockout
	if h.Kind != Kick {
		var err error
		if stored, err = h.stored(); err != nil {
			return runner.Blocked.Errorf("the play may be on hold after a lock-out: %v", err)
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, l := range slices.Concat(h.found, stored) {
		if l.Holds && l.Ref == h.refOf(host) && slices.Contains(h.reached, h.stepOf(l)) {
			if !h.lasts() {
				return runner.Blocked.Errorf("the same change has shut bridge out of %s", l.Host)
			}
			return runner.Blocked.Errorf("the play is on hold, since it shut bridge out of %s in run %s; %s", l.Host, l.Run, l.Remedy())
		}
	}
	return nil
}

// lockedOut notes a host that has not let bridge in again. One such host puts the play on hold if its way in
// had changed. Otherwise the host may have broken for another reason, so the hold needs a second one.
func (h *hold) lockedOut(host *inventory.Host, wayInChanged bool, turn *inputs.Recorder) {
	l := record.Lockout{
		Host: host.ID, Playbook: h.book.Name, File: h.book.File, Play: h.play.Name, Namesakes: h.play.Namesakes, Definition: definitionOf(h.play.MatchedPlay),
		Step: h.step.Name, Ref: h.refOf(host), Run: h.id, At: time.Now().UTC(),
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.found = append(h.found, l)
	var problem error
	if h.lasts() {
		records := h.records.In(l.InputsFolder(h.site.StateDir))
		problem = cmp.Or(records.Forget(host.ID), turn.SaveTo(records))
	}
	for i := range h.found {
		if !h.found[i].Holds {
			h.found[i].Holds = wayInChanged || len(h.found) > 1
			if h.lasts() {
				problem = errors.Join(problem, h.found[i].Save(h.site.StateDir))
			}
		}
	}
	h.warnOfLockouts(problem)
}

// passed notes a host that has converged, and has let bridge in again. After a kick, that ends the hold.
func (h *hold) passed(host *inventory.Host) {
	if h.lasts() && h.Kind == Kick && !h.isTrial() {
		// A kick never runs a playbook that bridge.yaml does not list. The hold of such a playbook therefore ends
		// as soon as its host converges.
		all, _ := record.Lockouts(h.site.StateDir)
		h.end(slices.DeleteFunc(all, func(l record.Lockout) bool { return l.Host != host.ID || h.isPlanned(l.File) }))
	}
	stored, _ := h.stored()
	h.end(slices.DeleteFunc(stored, func(l record.Lockout) bool {
		kicked := h.Kind == Kick && l.Ref == h.refOf(host)
		return !kicked && (l.Holds || l.Host != host.ID)
	}))
}

func (r *run) isPlanned(file string) bool {
	return slices.ContainsFunc(r.Playbooks, func(book site.Playbook) bool { return book.File == file })
}

// holdAfterAll puts a play on hold late. Its host did not come back after a turn, and has just reported that
// it had to restore its packet filter, which shows that the turn did shut bridge out.
func (r *run) holdAfterAll(host *inventory.Host) {
	all, _ := record.Lockouts(r.site.StateDir)
	for _, l := range all {
		if l.Host == host.ID && !l.Holds {
			l.Holds = true
			r.warnOfLockouts(l.Save(r.site.StateDir))
		}
	}
}
