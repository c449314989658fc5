package deploy

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/sourcegraph/conc/iter"

	"bridge/internal/deploy/claims"
	"bridge/internal/record"
	"bridge/internal/remote"
	"bridge/internal/site"
	"bridge/inventory"
	"bridge/runner"
)

// machines is what a run has found out about the machines behind its hosts' names.
type machines struct {
	recognising sync.Mutex                // guards recognised, since a visit may come at any time
	recognised  map[*inventory.Host]error // why a host must not have a turn, if it must not
	restored    bool                      // state_dir is older than the logs, and the run will not mend that
	renewed     sync.Map                  // the IDs of those that a login showed to be new
}

// recognise makes sure that what is known of some hosts is about the machines that they are
// now. It is called before anything is made for them.
func (r *run) recognise(gen *site.Generation, hosts []*inventory.Host) {
	r.recognising.Lock()
	defer r.recognising.Unlock()
	hosts = slices.DeleteFunc(slices.Clone(hosts), func(h *inventory.Host) bool {
		_, done := r.recognised[h]
		return done || h.Local || r.Kind.needsNoCode()
	})
	if len(hosts) == 0 {
		return
	}
	for i, err := range iter.Map(hosts, func(h **inventory.Host) error { return r.site.Recognise(r.client, *h) }) {
		r.recognised[hosts[i]] = err
	}
	hosts = slices.DeleteFunc(hosts, func(h *inventory.Host) bool { return r.recognised[h] != nil })
	changes, err := claims.Find(r.untilStop, gen, r.Engines, r.Playbooks, hosts)
	for _, h := range hosts {
		if err != nil && h.Server != nil {
			r.recognised[h] = fmt.Errorf("cannot tell whether its server has changed: %w", err)
		}
	}
	for _, c := range changes {
		if r.recognised[c.Host] = c.Err(); len(c.Brings) == 0 && r.published() {
			_ = r.site.Reports.AcceptServer(c.Host) // otherwise the next run compares again
		}
	}
}

// admit returns why a host must not have a turn.
func (r *run) admit(h *inventory.Host) error {
	if _, renewed := r.renewed.Load(h.ID); renewed {
		return site.ErrNewMachine
	}
	r.recognising.Lock()
	defer r.recognising.Unlock()
	return r.recognised[h]
}

// meet is called when a host has let bridge in, and nothing has been sent.
func (r *run) meet(turn *remote.Turn) error {
	if turn.HostKey() == "" || r.Kind.needsNoCode() {
		return nil
	}
	err := r.site.Meet(r.client, turn.Host(), turn.HostKey())
	if errors.Is(err, site.ErrNewMachine) {
		r.renewed.Store(turn.Host().ID, true)
	}
	return err
}

// noteOtherBastion warns if a host was last applied from elsewhere. The records of its other playbooks then prove nothing.
func (t *turns) noteOtherBastion(turn *remote.Turn, result *runner.Result) {
	if result.OtherBastion = turn.OtherBastion; turn.OtherBastion == "" {
		return
	}
	result.Warn(record.OtherBastionWarning(turn.OtherBastion))
	if t.published() {
		t.warnOfRecords(t.site.Inputs.ForgetHost(turn.Host().ID, nil, t.taken))
	}
}
