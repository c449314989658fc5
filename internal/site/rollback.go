package site

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"bridge/internal/code/checkout"
	"bridge/internal/code/refs"
	"bridge/internal/site/config"
	"bridge/internal/system/memo"
)

// A history says where the live checkout stood when a generation first asked. It is safe for concurrent use.
type history struct {
	head   func() (checkout.Checkout, string)
	passed memo.Map[string, bool] // by commit, the answer of hasPassed
}

func newHistory(cfg *config.Config) *history {
	return &history{head: sync.OnceValues(func() (checkout.Checkout, string) {
		live, err := liveCheckout(context.Background(), cfg)
		if err != nil {
			return live, ""
		}
		head, _ := live.Head(context.Background()) // without a commit, no rollback begins and none ends
		return live, head
	})}
}

// hasPassed reports whether the checkout has a commit that the given one does not
// contain: one on top of it, or one in its place.
func (h *history) hasPassed(commit string) bool {
	live, head := h.head()
	if head == "" || head == commit {
		return false
	}
	passed, _ := h.passed.Get(commit, func() (bool, error) {
		newer, err := live.Git(context.Background(), "rev-list", "-1", "--ignore-missing", "--end-of-options", head, "^"+commit)
		return err == nil && newer != "", err
	})
	return passed
}

// Head returns the commit of the live checkout, or "". Like a Part, it is read when it is first asked for.
func (g *Generation) Head() string {
	_, head := g.history.head()
	return head
}

// CheckRollback refuses a play whose rollback could never work.
func (g *Generation) CheckRollback(ctx context.Context, play MatchedPlay) error {
	if !play.Rollback || g.IsAtRef() {
		return nil
	}
	repositories, err := g.Repositories(ctx)
	if err == nil && repositories[0].IsDeployed() {
		err = errors.New("each of puppet.environments has its own; remove rollback, and use bridge pin")
	}
	if err == nil && g.Head() == "" {
		err = errors.New("git names no commit in the checkout; see git log there")
	}
	if err != nil {
		return fmt.Errorf("rollback needs a commit to return to: %w", err)
	}
	return nil
}

// hasEnded reports whether a pin has ended. A rollback's pin never ends for a generation
// that has the bad commit, since a run that began before the fix would apply that again.
func (g *Generation) hasEnded(pin *refs.Pin, now time.Time) bool {
	if pin.Run == "" {
		return pin.Ended(now)
	}
	return g.Head() != pin.From && (pin.Ended(now) || g.history.hasPassed(pin.From))
}

// PinUnpinned stores the pins of a rollback, apart from those whose host has a pin
// already, and returns them.
func (g *Generation) PinUnpinned(ctx context.Context, wanted []*refs.Pin) ([]*refs.Pin, error) {
	err := refs.UpdatePins(ctx, g.StateDir, g.LogDir, func(pins []*refs.Pin) ([]*refs.Pin, error) {
		held, err := g.matchPins(pins)
		wanted = slices.DeleteFunc(wanted, func(pin *refs.Pin) bool { return held.ByHost[pin.Pattern] != nil })
		return append(pins, wanted...), err
	})
	return wanted, err
}
