package deploy

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"bridge/internal/notify"
	"bridge/internal/record"
	"bridge/runner"
)

// A publisher is the part of a run that tells the outside about it.
type publisher struct {
	tracker *tracker // nil unless the run is real
}

// Broker reads the file that notify.mqtt names, if any, and masks its password.
func (s *Site) Broker() (*notify.Broker, error) {
	if s.Notify.MQTT == "" {
		return nil, nil
	}
	broker, err := notify.LoadBroker(s.Notify.MQTT)
	if broker != nil {
		s.Mask.Add(broker.Password)
	}
	return broker, err
}

// subscribe adds the state and the configured notifications to the run's
// observers. A dry run or an exec converges nothing, so nobody hears of it.
func (r *run) subscribe() error {
	broker, err := r.site.Broker()
	if slices.ContainsFunc(r.Books, func(b Book) bool { return b.adHoc }) {
		return nil // exec must work on the night that the broker's file is broken
	}
	if err != nil || r.Noop {
		return err
	}
	r.tracker = &tracker{run: r, books: r.Books}
	r.Observers = append(slices.Clip(r.Observers), r.tracker)
	if broker != nil {
		// A broker drops the older of two connections with one ID, and a targeted
		// run can overlap any other.
		if broker.ClientID == "" || r.Targeted {
			broker.ClientID = fmt.Sprintf("%s-%d", cmp.Or(broker.ClientID, "bridge"), os.Getpid())
		}
		firehose := notify.NewFirehose(broker, r.site.Warn)
		r.Observers, r.cleanups = append(r.Observers, firehose), append(r.cleanups, firehose.Close)
	}
	return nil
}

// publish passes on the record of a finished run.
func (r *run) publish(rec *record.Run) {
	if r.tracker == nil {
		return
	}
	whole := r.Command == "run-all" && r.Limit == "" && r.Only == nil
	file := r.site.Notify.Prometheus
	fleet := record.Fleet{Partial: true}
	if whole || file != "" {
		fleet, _ = r.site.members() // what is wrong with the files, the run has reported
	}
	r.updateState(func(state *record.State) {
		if state.Finish(rec, whole); whole {
			state.Prune(fleet)
		}
		if file == "" {
			return
		}
		// Under the state's lock, so that older figures never replace newer ones.
		if err := notify.WriteMetrics(file, state.Overview(fleet, rec.Finished, DefaultMaxAge)); err != nil {
			r.site.Warn(fmt.Sprintf("cannot write %s: %v; make its folder, or correct notify.prometheus", file, err))
		}
	})
}

func (r *run) updateState(change func(*record.State)) {
	if err := record.UpdateState(r.site.StateDir, r.site.Warn, change); err != nil {
		r.site.Warn(fmt.Sprint("bridge status will not show this run: ", err))
	}
}

// A tracker is the observer that adds each playbook's results to the state as
// the playbook ends, so that a long or killed run does not hold them back.
type tracker struct {
	run   *run
	books []Book // the present one, and those to come
	turns []record.Turn
}

func (*tracker) PlaybookStarted(string)          {}
func (*tracker) PlayStarted(string, string, int) {}
func (*tracker) HostStarted(string)              {}

func (t *tracker) HostEnded(h record.Host) {
	host := t.run.site.Fleet.Host(h.Host)
	if host == nil || host.Local && t.run.Targeted { // a kick runs only some of the bastion's plays
		return
	}
	turn := record.Turn{Host: h, Ended: time.Now().UTC()}
	if h.Status == runner.Disabled && !h.Started.IsZero() {
		reason, _ := t.run.disabled(host)
		turn.Refused = reason == ""
	}
	t.turns = append(t.turns, turn)
}

func (t *tracker) PlaybookEnded(string, bool) {
	key, turns := t.run.site.stateKey(t.books[0]), t.turns
	t.books, t.turns = t.books[1:], nil
	if key == record.Unlisted {
		turns = slices.DeleteFunc(turns, func(t record.Turn) bool { return !slices.Contains([]string{"puppet", "salt", "orchestrate"}, t.Action) })
	}
	if len(turns) > 0 {
		t.run.updateState(func(state *record.State) { state.Add(t.run.journal.record.ID, key, turns, time.Now()) })
	}
}
