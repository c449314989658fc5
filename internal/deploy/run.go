// Package deploy carries a run from start to end. It reaches every kind of
// action through its engine.
package deploy

import (
	"cmp"
	"context"
	"errors"

	"bridge/groups"
	"bridge/internal/action"
	"bridge/internal/record"
	"bridge/internal/record/journal"
	"bridge/internal/record/notify"
	"bridge/internal/remote"
	"bridge/internal/site"
	"bridge/internal/site/config"
	"bridge/inventory"
)

// ErrInterrupted is returned for a run that was stopped before its first play.
var ErrInterrupted = errors.New("interrupted before any host was touched")

// A run is a Request being carried out.
type run struct {
	Request
	generations
	validation
	machines
	site           *site.Site
	client         *remote.Client
	journal        *journal.Journal // a Question has none, so a visit uses only id and fail
	id             string           // empty for a Question
	fail           func(error)      // reports an error that is no one host's
	firehose       *notify.Firehose // nil without a broker
	pending        *record.Pending  // nil unless the run is published
	untracked      []*playbookRun   // those whose results could not be stored as they ended
	turnover       record.Turnover
	registered     map[string]string // the output of localhost plays
	overridden     map[string]bool   // hosts that IncludeDisabled applies to
	changedHosts   map[string]bool   // by ID, those that a play of this run has changed
	sharing        action.Sharing
	failedToReport map[string]journal.Place // by host ID, the gathering step that it failed
	holds          map[string]*playHold     // by the ID of a play
	collections    []*collection
	decisions
	blocked string // why no later playbook may start a host
	// untilStop is for work on the bastion, which ends at the first interruption.
	untilStop context.Context
}

// Run carries out a request. An error means that no host was touched; whatever
// goes wrong later is in the record. There is both a record and an error if the
// site was broken, and the commands that lead the run did not mend it. When ctx
// ends, running jobs are left to finish by themselves.
func Run(ctx context.Context, cfg *config.Config, req Request) (*record.Run, error) {
	if req.Where != "" {
		req.Limit = cmp.Or(req.Limit, groups.All)
	}
	untilStop, cancel := UntilClosed(ctx, req.Stop)
	defer cancel()
	r := newRun(untilStop, site.New(cfg, site.Options{
		IncludeDisabled: req.IncludeDisabled, Where: req.Where, DryRun: req.Noop || req.isTrial(), Preview: req.Kind == Plan, Warn: req.Warn,
	}), req)
	defer r.close()

	r.takeRank()
	for _, prepare := range []func() error{r.readFirst, r.connect, r.writeGroups, r.subscribe, r.beginJournal} {
		if r.stopped() {
			return nil, ErrInterrupted
		}
		err := prepare()
		if err != nil && r.stopped() {
			return nil, ErrInterrupted
		} else if err != nil {
			return nil, err
		}
	}
	r.beginTracking()
	for i := range r.Playbooks {
		r.playbook(ctx, i)
	}
	r.settle(ctx)
	r.readLast()
	r.takeCensus()
	r.forgetOld()
	r.tidyPins()
	rec := r.journal.Finish(r.stopped())
	r.publish(rec)
	r.journal.Rotate()
	if !r.wasValid {
		return rec, r.broken
	}
	return rec, nil
}

func newRun(untilStop context.Context, s *site.Site, req Request) *run {
	return &run{
		Request: req, site: s, untilStop: untilStop, machines: machines{recognised: map[*inventory.Host]error{}},
		fail:       func(err error) { s.Warn(err.Error()) },
		registered: map[string]string{}, failedToReport: map[string]journal.Place{}, changedHosts: map[string]bool{}, holds: map[string]*playHold{},
	}
}

func (r *run) connect() (err error) {
	r.client, err = r.site.Connect()
	return err
}

// writeGroups leaves the old file alone rather than shrink the fleet in it.
func (r *run) writeGroups() error {
	if r.Kind == RunAll && r.gen.Incomplete() == nil {
		return r.gen.WriteGroups()
	}
	return nil
}

func (r *run) beginJournal() error {
	memory, err := r.site.Memory(r.Noop)
	if err != nil && r.Diff {
		return err
	} else if err != nil {
		r.site.Warn(err.Error())
	}
	r.journal, err = journal.Begin(r.site.Config, r.site.Messages, journal.Options{
		Run: record.Run{
			Command: string(r.Kind), Event: r.Event, Noop: r.Noop, FailOnDrift: r.FailOnDrift, Limit: r.Limit, Where: r.Where,
			Changed: r.Changed && !r.All, ListOnly: r.ListOnly, Offline: r.Offline, Regions: r.gen.Fleet.Regions(),
			Ref: r.Ref, Supply: r.supply, Environment: r.Environment,
		},
		Act: r.Act, Mask: memory, Observers: r.Observers, Output: r.Output, KeepOutput: r.KeepOutput,
	})
	if err == nil {
		r.id, r.fail = r.journal.ID(), r.journal.Fail
	}
	return err
}

func (r *run) close() {
	r.rank.Close()
	for _, gen := range r.open {
		gen.Close()
	}
	if r.client != nil {
		r.client.Close()
	}
	if r.firehose != nil {
		r.firehose.Close()
	}
}

func (r *run) stopped() bool { return Closed(r.Stop) }

// Closed reports whether a Stop channel has been closed.
func Closed(stop <-chan struct{}) bool {
	select {
	case <-stop:
		return true
	default:
		return false
	}
}

// UntilClosed returns a context that also ends when a Stop channel is closed.
func UntilClosed(ctx context.Context, stop <-chan struct{}) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-stop:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}
