package deploy

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"bridge/internal/action"
	"bridge/internal/journal"
	"bridge/internal/notify"
	"bridge/internal/record"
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
		return nil // exec must work on the night that the broker's file is broken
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

// noteTurn keeps a host's entry for the state, if it says how the host stands.
func (p *playbookRun) noteTurn(play *action.Play, h *inventory.Host, entry record.Host) {
	switch {
	case !p.published():
	case h.Local && p.Kind.targeted(): // a kick runs only some of the bastion's plays
	case p.book.StateKey == record.Unlisted && !play.Applies():
	default:
		turn := record.Turn{Host: entry, Ended: time.Now().UTC()}
		if entry.Status == runner.Disabled && !entry.Started.IsZero() {
			reason, _ := p.disabled(h)
			turn.Refused = reason == ""
		}
		p.turns = append(p.turns, turn)
	}
}

// supersede says that a host's latest entry of a place is about to be followed by another.
func (p *playbookRun) supersede(where journal.Place, host string) {
	p.journal.Supersede(where, host)
	for i := range slices.Backward(p.turns) {
		t := &p.turns[i].Host
		if t.Host == host && t.Play == where.Play && t.Action == where.Action {
			t.Superseded = true
			return
		}
	}
}

// track adds a playbook's results to the state as it ends, so that a long or
// killed run does not hold them back.
func (p *playbookRun) track() {
	if len(p.turns) > 0 {
		p.updateState(func(state *record.State) { state.Add(p.journal.ID(), p.book.StateKey, p.turns, time.Now()) })
	}
}

// publish passes on the record of a finished run.
func (r *run) publish(rec *record.Run) {
	if !r.published() {
		return
	}
	whole := r.Kind == RunAll && r.Limit == "" && r.Only == nil
	file := r.site.Notify.Prometheus
	fleet := record.Fleet{Partial: true}
	if whole || file != "" {
		fleet, _ = r.gen.Members() // what is wrong with the files, the run has reported
	}
	if whole && len(rec.Errors) == 0 {
		if err := r.site.Reports.Prune(r.gen.HasLeft); err != nil {
			r.site.Warn(fmt.Sprint("cannot forget the reports of hosts that have left: ", err))
		}
	}
	r.updateState(func(state *record.State) {
		if state.Finish(rec, whole); whole {
			state.Prune(fleet)
		}
		if file == "" {
			return
		}
		// Under the state's lock, so that older figures never replace newer ones.
		if err := notify.WriteMetrics(file, state.Overview(fleet, rec.Finished, record.DefaultMaxAge)); err != nil {
			r.site.Warn(fmt.Sprintf("cannot write %s: %v; make its folder, or correct notify.prometheus", file, err))
		}
	})
}

func (r *run) updateState(change func(*record.State)) {
	if err := record.UpdateState(r.site.StateDir, r.site.Warn, change); err != nil {
		r.site.Warn(fmt.Sprint("bridge status will not show this run: ", err))
	}
}
