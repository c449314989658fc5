// Package runner takes an action over many hosts: in a sliding window or in
// batches, behind a gate, and never on a host that is disabled. It knows
// nothing of how an action reaches a host.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sourcegraph/conc/panics"
	"github.com/sourcegraph/conc/pool"

	"bridge/inventory"
	"bridge/playbooks"
)

// An Action does a play's work on one host. Apply is called concurrently, once
// for each host, and must return soon after ctx ends. An error overrides the
// result's Status and Reason, as StatusOf describes.
type Action interface {
	Apply(ctx context.Context, task Task) (Result, error)
}

// ActionFunc makes a function an Action.
type ActionFunc func(context.Context, Task) (Result, error)

// Apply calls f.
func (f ActionFunc) Apply(ctx context.Context, task Task) (Result, error) { return f(ctx, task) }

// A Task is one host's turn.
type Task struct {
	Host *inventory.Host
	// Timeout is how long the work may take. The Action enforces it where the
	// work runs.
	Timeout time.Duration
	// Proceed returns a *StatusError if the host must now be left alone. The
	// Action calls it just before the step that cannot be taken back.
	Proceed func() error
}

// A Play is an Action and the hosts to take it on.
type Play struct {
	Hosts             []*inventory.Host
	Action            Action
	Serial            []playbooks.Batch // batch sizes, of which the last repeats
	MaxFailPercentage *float64          // the gate; nil for none
	Timeout           time.Duration     // for one host; 0 for none
	Blocked           string            // if set, why no host may start
	// Timeouts, by host ID, replace Timeout for those hosts.
	Timeouts map[string]time.Duration
	// Ansible, if set, makes failures count as they do in a play of Ansible's.
	Ansible *AnsibleRules
	// Review, if set, is called between two batches while the gate is open, with the
	// outcomes of the first. It may judge those hosts that converged once more. A failure
	// that it returns replaces the host's outcome and counts toward the gate. Any other
	// outcome that it returns means that the host can no longer speak for its batch.
	Review func(batch []Outcome) []Outcome
}

// A YieldError ends the turn of a host that the Action leaves to someone else. Like a
// disabled host, it takes no place in a batch and does not count toward the gate.
type YieldError struct{ Err error }

func (e *YieldError) Error() string { return e.Err.Error() }
func (e *YieldError) Unwrap() error { return e.Err }

// An Outcome is one host's Result, with its timing if it was started.
type Outcome struct {
	Result
	Host     *inventory.Host
	Started  time.Time
	Duration time.Duration
}

// Options say how plays are run. The functions may be nil.
type Options struct {
	// Forks is the number of hosts in progress at once; at least 1.
	Forks int
	// Grace is how long an Action may outlast the play's Timeout, to connect
	// and to clean up, before its context ends.
	Grace time.Duration
	// Disabled says why a host must be left alone, or "". It is asked afresh
	// before each host. After an error the play starts no more hosts.
	Disabled func(*inventory.Host) (reason string, err error)
	// Stop, once closed, lets running hosts finish and starts no more.
	Stop <-chan struct{}
	// Started and Ended are called one at a time. Every host ends exactly once,
	// started or not.
	Started func(*inventory.Host)
	Ended   func(Outcome)
}

// Run runs a play and returns an outcome for each of its hosts, in their order.
// If its gate closed, or Disabled failed, blocked says so.
func Run(ctx context.Context, play Play, opts Options) (outcomes []Outcome, blocked string) {
	r := &run{Play: play, opts: opts, outcomes: make([]Outcome, len(play.Hosts))}
	var waiting []int
	for i, h := range play.Hosts {
		if err := r.live(h); err != nil {
			r.end(i, Outcome{}, err)
		} else {
			waiting = append(waiting, i)
		}
	}
	r.left = len(waiting)
	if len(play.Serial) == 0 {
		r.window(ctx, waiting)
		return r.outcomes, r.Blocked
	}
	for batch, total := 0, len(waiting); len(waiting) > 0; {
		size := play.Serial[min(batch, len(play.Serial)-1)].Of(total)
		before := waiting
		// A host that turns out to be disabled gives its place to the next.
		for full := r.tried + size; r.tried < full && len(waiting) > 0; {
			n := min(full-r.tried, len(waiting))
			r.window(ctx, waiting[:n])
			waiting = waiting[n:]
		}
		r.checkGate()
		if r.Review == nil || r.Blocked != "" || len(waiting) == 0 || r.review(before[:len(before)-len(waiting)]) {
			batch++
		}
		if r.Ansible != nil { // each batch is judged alone
			r.tried, r.failed = 0, 0
		}
	}
	return r.outcomes, r.Blocked
}

// review calls Review for a batch. It reports false if none of the hosts that had converged could be checked
// again, in which case the next batch must be no larger.
func (r *run) review(hosts []int) (judged bool) {
	var batch []Outcome
	index := map[*inventory.Host]int{}
	for _, i := range hosts {
		batch = append(batch, r.outcomes[i])
		if r.outcomes[i].Status.Converged() {
			index[r.Hosts[i]] = i
		}
	}
	lost := 0
	for _, o := range r.Review(batch) {
		if isFailure(o.Status) {
			r.outcomes[index[o.Host]] = o
			r.failed++
		} else {
			r.tried--
			lost++
		}
	}
	r.checkGate()
	return lost == 0 || lost < len(index)
}

func isFailure(s Status) bool { return !s.OK() && s != Blocked }

type run struct {
	Play
	opts Options

	mu            sync.Mutex // guards these, Blocked and the callbacks
	outcomes      []Outcome
	tried, failed int
	left          int // the live hosts that have not ended
}

func (r *run) window(ctx context.Context, hosts []int) {
	p := pool.New().WithMaxGoroutines(max(1, r.opts.Forks))
	for _, i := range hosts {
		p.Go(func() {
			outcome, err := r.turn(ctx, r.Hosts[i])
			r.end(i, outcome, err)
		})
	}
	p.Wait()
}

// live returns a *StatusError if a host is disabled or stopped.
func (r *run) live(h *inventory.Host) error {
	if r.opts.Disabled != nil {
		reason, err := r.opts.Disabled(h)
		if err != nil {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.Blocked = err.Error()
			return Blocked.Errorf("%v", err)
		}
		if reason != "" {
			return Disabled.Errorf("%s", reason)
		}
	}
	if h.Server != nil && h.Server.Stopped() {
		return Stopped.Errorf("the cloud says %s", h.Server.Status)
	}
	return nil
}

// proceed is live, and also blocks a host once the run is interrupted.
func (r *run) proceed(ctx context.Context, h *inventory.Host) error {
	if err := r.live(h); err != nil {
		return err
	}
	select {
	case <-r.opts.Stop:
	case <-ctx.Done():
	default:
		return nil
	}
	return Blocked.Errorf("the run was interrupted")
}

// start tells the caller that a host's turn begins, unless the play is blocked.
func (r *run) start(h *inventory.Host) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Blocked != "" {
		return Blocked.Errorf("%s", r.Blocked)
	}
	if r.Ansible.drops(h) {
		return Blocked.Errorf("it failed an earlier play of this playbook")
	}
	if r.opts.Started != nil {
		r.opts.Started(h)
	}
	return nil
}

func (r *run) turn(ctx context.Context, h *inventory.Host) (outcome Outcome, err error) {
	task := Task{Host: h, Timeout: cmp.Or(r.Timeouts[h.ID], r.Timeout), Proceed: func() error { return r.proceed(ctx, h) }}
	if err := task.Proceed(); err != nil {
		return outcome, err
	}
	if err := r.start(h); err != nil {
		return outcome, err
	}
	if h.Server != nil && h.Server.Status == "ERROR" {
		return outcome, Unreachable.Errorf("the cloud says ERROR; see openstack server show %s", h.Server.ID)
	}
	bounded := ctx
	if task.Timeout > 0 {
		var cancel context.CancelFunc
		bounded, cancel = context.WithTimeout(ctx, task.Timeout+r.opts.Grace)
		defer cancel()
	}
	outcome.Started = time.Now()
	if p := panics.Try(func() { outcome.Result, err = r.Action.Apply(bounded, task) }); p != nil {
		err = fmt.Errorf("a fault in bridge, please report it: %v\n%s", p.Value, p.Stack)
	} else if err == nil && outcome.Status == "" {
		err = Unknown.Errorf("the action gave no result")
	}
	outcome.Duration = time.Since(outcome.Started)
	return outcome, err
}

func (r *run) end(i int, outcome Outcome, err error) {
	outcome.Host = r.Hosts[i]
	if err != nil {
		outcome.Status, outcome.Reason = StatusOf(err), err.Error()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outcomes[i] = outcome
	s := outcome.Status
	r.left--
	switch {
	case errors.As(err, new(*YieldError)):
	case s.Converged(), s == Skipped, s == Blocked && r.Ansible.drops(outcome.Host):
		r.tried++
	case isFailure(s):
		r.tried++
		r.failed++
	}
	if len(r.Serial) == 0 {
		r.checkGate()
	}
	if r.opts.Ended != nil {
		r.opts.Ended(outcome)
	}
}

func (r *run) checkGate() {
	if r.Ansible != nil {
		r.Blocked = cmp.Or(r.Blocked, r.ansibleVerdict())
		return
	}
	limit := r.MaxFailPercentage
	if limit != nil && r.Blocked == "" && float64(100*r.failed) > *limit*float64(r.tried) {
		r.Blocked = fmt.Sprintf("the gate closed: %d of %d failed, and max_fail_percentage is %g", r.failed, r.tried, *limit)
	}
}
