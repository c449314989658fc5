// Package trigger holds the bastion's run lock, and the queue of events that wait for it.
package trigger

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"bridge/internal/action"
	"bridge/internal/deploy"
	"bridge/internal/record"
	"bridge/internal/site"
	"bridge/internal/site/config"
	"bridge/internal/text/plain"
	"bridge/internal/text/suggest"
)

// answerEvery is how often a waiting caller looks for its answer and tries the lock.
const answerEvery = 200 * time.Millisecond

// A Holder is a command that takes the bastion's run lock. Whoever holds the
// lock runs the waiting triggers before letting go.
type Holder struct {
	Config  *config.Config
	Engines action.Engines
	Command string
	Stop    <-chan struct{} // once closed, triggers are left for the next holder
	Warn    func(string)
	// Waiting is called once, with the lock's holder, if a trigger has to wait. It may be nil.
	Waiting func(*LockedError)
	// BeforeTurns is as for a deploy.Request.
	BeforeTurns func(hosts int)
	// Starting returns the observers of a triggered run, and Ended gets its
	// record. Either may be nil.
	Starting func(event string) []record.Observer
	Ended    func(*record.Run)

	tried    map[string]bool // the triggers that this holder has run, so that one which stays queued is not run again
	own      string          // the holder's own trigger
	answered *answer
}

// Hold calls work under the run lock and returns its error, or returns a
// *LockedError. It then runs the waiting triggers, whose results go only to their own callers.
func (h *Holder) Hold(ctx context.Context, work func() error) error {
	unlock, err := lock(h.Config, h.Command)
	if err != nil {
		return err
	}
	err = work()
	h.drain(ctx, unlock)
	return err
}

// Trigger writes an event down, and returns the record of the first run of
// that event to begin afterwards, which it starts itself if the lock is free.
// After an error the trigger stays queued, unless the event is unknown.
func (h *Holder) Trigger(ctx context.Context, event string) (_ *record.Run, err error) {
	if _, err := reaction(h.Config, event); err != nil {
		return nil, err
	}
	if h.own, err = h.queue().add(event); err != nil {
		return nil, err
	}
	for told := false; h.answered == nil; {
		if h.answered, err = h.queue().collect(h.own); err != nil {
			return nil, err
		} else if h.answered != nil {
			break
		}
		err := h.Hold(ctx, func() error { return nil })
		holder, busy := errors.AsType[*LockedError](err)
		switch {
		case h.answered != nil:
			_, _ = h.queue().collect(h.own) // This removes the stored copy of the answer.
			continue
		case busy && !told && h.Waiting != nil:
			told = true
			h.Waiting(holder)
		case !busy && err != nil:
			return nil, err
		}
		select {
		case <-h.Stop:
			return nil, fmt.Errorf("%w; the trigger stays queued for the next run", deploy.ErrInterrupted)
		case <-time.After(answerEvery):
		}
	}
	if h.answered.Run == nil {
		return nil, errors.New(h.answered.Error)
	}
	return h.answered.Run, nil
}

func (h *Holder) queue() queue { return queue{h.Config.StateDir} }

// drain runs the waiting triggers and lets go of the lock. It then looks again, since a
// trigger may have arrived just before the unlock, when its caller could not take the lock.
func (h *Holder) drain(ctx context.Context, unlock func()) {
	if h.tried == nil {
		h.tried = map[string]bool{}
	}
	for {
		for event, names := h.next(); names != nil; event, names = h.next() {
			h.serve(ctx, event, names)
		}
		unlock()
		if _, names := h.next(); names == nil {
			return
		}
		var err error
		if unlock, err = lock(h.Config, h.Command); err != nil {
			return // The lock's new holder will run them.
		}
	}
}

func (h *Holder) next() (event string, names []string) {
	if deploy.Closed(h.Stop) {
		return "", nil
	}
	return h.queue().next(h.tried, h.Warn)
}

// serve makes one run of all the triggers of an event.
func (h *Holder) serve(ctx context.Context, event string, names []string) {
	own := slices.Contains(names, h.own) && h.answered == nil
	a, done := &answer{}, false
	var err error
	switch a.Run, done, err = h.react(ctx, event, h.queue().callers(names)); {
	case errors.Is(err, deploy.ErrInterrupted):
		return // The triggers stay queued, and a caller that still waits will run them.
	case err != nil:
		a.Error = fmt.Sprintf("%v\nthe trigger for %s stays queued, and each run tries it again; to withdraw it, remove its file in %s", err, event, h.queue().triggerFile(""))
		if !own {
			h.Warn(a.Error)
		}
	case h.Ended != nil:
		h.Ended(a.Run)
	}
	if err := h.queue().settle(names, a, done); err != nil {
		h.Warn(fmt.Sprintf("cannot answer every trigger for %s: %v", event, err))
	}
	for _, name := range names {
		h.tried[name] = true
	}
	if own {
		h.answered = a
	}
}

// react runs an event. It is done if the run was not interrupted and its record was stored.
func (h *Holder) react(ctx context.Context, event, callers string) (_ *record.Run, done bool, _ error) {
	cfg, err := config.Load(h.Config.File) // The holder may have loaded its config hours ago.
	if err != nil {
		return nil, false, err
	}
	r, err := reaction(cfg, event)
	if err != nil {
		return nil, false, err
	}
	req := deploy.Request{Kind: deploy.Trigger, Event: event, Engines: h.Engines, Limit: r.Limit, Changed: r.Changed, Stop: h.Stop, Warn: h.Warn, BeforeTurns: h.BeforeTurns}
	req.Act = &record.Act{User: callers, Args: []string{"trigger", event}}
	if len(r.Playbooks) == 0 {
		req.Playbooks, err = site.ConfiguredPlaybooks(cfg)
	} else {
		req.Playbooks, err = site.Choose(cfg, r.Playbooks)
	}
	if err != nil {
		return nil, false, fmt.Errorf("%s: reactor %s: %w", cfg.File, event, err)
	}
	if h.Starting != nil {
		req.Observers = h.Starting(event)
	}
	rec, err := deploy.Run(ctx, cfg, req)
	if err != nil {
		return nil, false, err
	}
	// An interrupted run left hosts out, and a full disk can cost a run its record.
	stored, err := record.Read(cfg.LogDir, rec.ID)
	lost := err == nil && stored.Finished.IsZero()
	return rec, rec.Status != record.Interrupted && !lost, nil
}

// reaction returns what an event runs.
func reaction(cfg *config.Config, event string) (config.Reaction, error) {
	r, ok := cfg.Reactor[event]
	if ok {
		return r, nil
	}
	remedy := "add it under reactor"
	if len(cfg.Reactor) > 0 {
		remedy = suggest.OneOf(event, slices.Sorted(maps.Keys(cfg.Reactor)))
	}
	return r, fmt.Errorf("%s has no event %q; %s", cfg.File, plain.Clip(event, 100), remedy)
}
