package deploy

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"bridge/internal/action"
	"bridge/internal/record"
	"bridge/internal/record/journal"
	"bridge/internal/record/notify"
	"bridge/internal/site"
	"bridge/inventory"
	"bridge/runner"
)

// published reports whether the state and the notifications hear of the run. A
// dry run converges nothing.
func (r *run) published() bool { return r.Kind.Converges() && !r.Noop }

// subscribe adds the configured broker to the run's observers.
func (r *run) subscribe() error {
	broker, err := r.site.Broker()
	if !r.Kind.Converges() {
		return nil // a command such as exec must work even if the broker's file is broken
	}
	if err != nil || broker == nil || !r.published() {
		return err
	}
	// A broker drops the older of two connections with one ID, and a targeted
	// run can overlap any other.
	if broker.ClientID == "" || r.Kind.targeted() {
		broker.ClientID = fmt.Sprintf("%s-%d", cmp.Or(broker.ClientID, "bridge"), os.Getpid())
	}
	r.firehose = notify.NewFirehose(broker, r.site.Warn)
	r.Observers = append(slices.Clip(r.Observers), r.firehose)
	return nil
}

// beginTracking tells the state that the run has begun, so that it shows if the run is killed.
func (r *run) beginTracking() {
	if r.Changed && !r.published() {
		state, err := record.ReadState(r.site.StateDir)
		r.restored = err == nil && state.IsBehind(r.site.StateDir, r.site.LogDir)
	}
	if !r.published() {
		return
	}
	_ = r.updateState(func(state *record.State) {
		now := time.Now().UTC()
		var err error
		if r.pending, err = record.BeginPending(r.site.StateDir, r.id, r.Whole()); err != nil {
			r.site.Warn(fmt.Sprint("bridge status will not show this run if it is killed: ", err))
		}
		state.ForgetFuture(now)
		if state.Died != nil && r.site.Notify.Prometheus != "" { // write them now, in case this run is killed too
			fleet, _ := r.gen.Members()
			r.writeMetrics(state.Overview(fleet, now, record.DefaultMaxAge))
		}
	})
}

// expect takes note of the plays that the playbook has still to run.
func (p *playbookRun) expect(plays []site.MatchedPlay) {
	p.playsLeft = map[string]int{}
	chosen, _ := p.chooser() // load reports an error
	if !p.published() || !slices.ContainsFunc(plays, func(play site.MatchedPlay) bool { return len(p.targets(play, chosen)) > 0 }) {
		return
	}
	p.data = p.gen.DataStamp(p.book)
	for _, play := range plays {
		for _, h := range play.Matched {
			p.playsLeft[h.ID]++
		}
	}
}

// noteTurn keeps a host's entry for the state, if it says how the host stands. A
// plan keeps those of the hosts that it reaches, for its warnings.
func (p *playbookRun) noteTurn(play *action.BoundPlay, h *inventory.Host, entry record.Host) {
	switch {
	case p.Kind == Plan && entry.Because != "":
		p.turns = append(p.turns, record.Turn{Host: entry})
	case !p.published():
	case h.Local && p.Kind.targeted(): // a kick runs only some of the bastion's plays
	case p.book.StateKey == record.Unlisted && !play.Applies():
	case entry.Yielded && entry.Status == runner.Skipped:
		p.yielded[h.ID] = true
	default:
		turn := record.Turn{Host: entry, Ended: time.Now().UTC(), Data: p.data, Unproven: p.isTrial()}
		if entry.Status == runner.Disabled && !entry.Started.IsZero() {
			reason, _ := p.disabled(h)
			turn.Refused = reason == ""
		}
		p.turns = append(p.turns, turn)
		if entry.Play == play.Name { // the steps of a play that has several go by other names
			p.playsLeft[h.ID]--
		}
		turn.Unproven = turn.Unproven || play.Pause > 0 // if the run dies, there is no second check
		p.pending.Add(p.book.StateKey, turn, !p.repeating && p.playsLeft[h.ID] == 0)
	}
}

// supersede says that a host's latest entry of a place is about to be followed by another.
func (p *playbookRun) supersede(where journal.Place, host string) {
	p.journal.Supersede(where, host)
	for i := range slices.Backward(p.turns) {
		t := &p.turns[i].Host
		if t.Host == host && t.Play == where.Play && t.Action == where.Action {
			t.Superseded = true
			p.playsLeft[host]++
			return
		}
	}
}

// track adds a playbook's results to the state as it ends, so that a long or
// killed run does not hold them back. A plan only says what it may have missed.
func (p *playbookRun) track() {
	switch {
	case len(p.turns) == 0:
	case p.Kind == Plan:
		p.warnOfReaders()
	case p.updateState(p.addTurns) == nil:
		p.pending.Stored(p.book.StateKey)
	default:
		p.untracked = append(p.untracked, p)
	}
}

// addTurns leaves out the successes of a host that has had only some of the playbook.
func (p *playbookRun) addTurns(state *record.State) {
	turns := p.turns
	if len(p.yielded) > 0 {
		turns = slices.DeleteFunc(slices.Clone(turns), func(t record.Turn) bool { return p.yielded[t.Host.Host] && !t.Bad() })
	}
	state.Add(p.id, p.book.StateKey, turns, time.Now())
}

// takeCensus records which hosts have left or joined since the last run-all.
func (r *run) takeCensus() {
	if r.Kind != RunAll {
		return
	}
	census := r.gen.Census()
	state, err := record.ReadState(r.site.StateDir)
	if census != nil && err == nil {
		r.turnover = state.Turnover(census)
		r.journal.SetTurnover(r.turnover)
	}
}

// publish passes on the record of a finished run.
func (r *run) publish(rec *record.Run) {
	if !r.published() {
		return
	}
	whole, file := r.Whole(), r.site.Notify.Prometheus
	if whole && r.wasValid {
		if err := record.ClearRefusal(r.site.StateDir, r.site.LogDir); err != nil {
			r.site.Warn(fmt.Sprint("bridge status still shows that an earlier run was refused: ", err))
		}
	}
	fleet := record.Fleet{Partial: true}
	if whole || file != "" {
		fleet, _ = r.gen.Members() // what is wrong with the files, the run has reported
	}
	if whole && len(rec.Errors) == 0 {
		if err := r.gen.ForgetLeavers(); err != nil {
			r.site.Warn(fmt.Sprint("cannot forget the hosts that have left: ", err))
		}
	}
	err := r.updateState(func(state *record.State) {
		for _, p := range r.untracked {
			p.addTurns(state)
		}
		if state.Finish(rec, whole); whole {
			state.Prune(fleet)
		}
		state.Accept(r.turnover, rec.Finished)
		if file != "" { // under the state's lock, so that older figures never replace newer ones
			r.writeMetrics(state.Overview(fleet, rec.Finished, record.DefaultMaxAge))
		}
	})
	r.pending.End(err)
}

func (r *run) writeMetrics(o *record.Overview) {
	writeMetrics(r.site.Config, o, record.ReadRefusal(r.site.StateDir, r.site.LogDir), r.site.Warn)
}

func (r *run) updateState(change func(*record.State)) error {
	err := r.site.UpdateState(change)
	if err != nil {
		r.site.Warn(fmt.Sprint("bridge status may not show all of this run: ", err))
	}
	return err
}
