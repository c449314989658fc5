package deploy

import (
	"context"
	"errors"
	"fmt"

	"bridge/internal/config"
	"bridge/internal/record"
	"bridge/internal/remote"
)

// ErrInterrupted is returned for a run that was stopped before its first play.
var ErrInterrupted = errors.New("interrupted before any host was touched")

// A run is a Request being carried out.
type run struct {
	Request
	publisher
	event      string // of a triggered run
	site       *Site
	client     *remote.Client
	journal    *journal
	registered map[string]string // the output of localhost plays
	overridden map[string]bool   // hosts that IncludeDisabled applies to
	cleanups   []func()          // for when the run ends
}

// Run carries out a request. An error means that no host was touched; whatever
// goes wrong later is in the record. When ctx ends, running jobs are left to
// finish by themselves.
func Run(ctx context.Context, cfg *config.Config, req Request) (*record.Run, error) {
	return (&run{Request: req}).carryOut(ctx, cfg)
}

func (r *run) carryOut(ctx context.Context, cfg *config.Config) (*record.Run, error) {
	r.registered = map[string]string{}
	defer func() {
		for _, cleanup := range r.cleanups {
			cleanup()
		}
	}()
	if err := r.prepare(ctx, cfg); r.journal == nil && r.stopped() {
		return nil, ErrInterrupted
	} else if err != nil {
		return nil, err
	}
	blocked := ""
	for i, book := range r.Books {
		if ok := r.playbook(ctx, book, i > 0, blocked); !ok && book.Required && blocked == "" {
			blocked = fmt.Sprintf("%s is required, and it failed", book.Name)
		}
	}
	rec := r.journal.finish(r.stopped())
	r.publish(rec)
	if err := RotateLogs(cfg); err != nil {
		r.site.Warn(err.Error())
	}
	return rec, nil
}

// prepare finds every fault that can be found without touching a host, and
// then opens the run's log.
func (r *run) prepare(ctx context.Context, cfg *config.Config) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-r.Stop:
			cancel()
		case <-ctx.Done():
		}
	}()
	if r.site, err = Open(ctx, cfg, SiteOptions{Warn: r.Warn}); err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, r.site.Close)
	r.site.includeDisabled = r.IncludeDisabled
	plans, err := r.site.Validate(r.Books)
	if err != nil {
		return err
	}
	if err := r.checkLimit(plans); err != nil {
		return err
	}
	if r.client, err = r.site.Connect(); err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, func() { r.client.Close() })
	if err := r.writeGroups(); err != nil || r.stopped() {
		return err
	}
	if err := r.subscribe(); err != nil {
		return err
	}
	if r.journal, err = begin(r.site, r.Request); err != nil {
		return err
	}
	if r.event != "" {
		r.journal.record.Event = r.event
		r.journal.save()
	}
	return nil
}

// writeGroups leaves the old file alone rather than shrink the fleet in it.
func (r *run) writeGroups() error {
	if r.WriteGroups && r.site.MissingRegion() == nil {
		return r.site.WriteGroups()
	}
	return nil
}

func (r *run) stopped() bool { return closed(r.Stop) }

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
