package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"bridge/groups"
	"bridge/internal/refs"
	"bridge/inventory"
)

// Pins are the pins that hold in a generation.
type Pins struct {
	All    []*refs.Pin
	ByHost map[string]*refs.Pin // by ID
	Idle   []string             // a warning for each pin that matches no host
}

// Pins returns which hosts are pinned to which ref.
func (g *Generation) Pins() (Pins, error) {
	return Part(cmp.Or(g.live, g), "pins", func() (Pins, error) {
		all, err := refs.ReadPins(g.StateDir, time.Now())
		if err != nil {
			return Pins{}, err
		}
		return g.matchPins(all)
	})
}

func (g *Generation) matchPins(all []*refs.Pin) (Pins, error) {
	pins := Pins{All: all, ByHost: map[string]*refs.Pin{}}
	for _, pin := range all {
		hosts, err := g.Fleet.Select(pin.Pattern)
		if err != nil {
			return pins, fmt.Errorf("the pin of %s: %w", pin.Pattern, err)
		}
		if len(hosts) == 0 && g.Incomplete() == nil {
			pins.Idle = append(pins.Idle, fmt.Sprintf("%s is pinned to %s, and matches no host; if it was renamed, pin the new name, and run bridge unpin '%[1]s'", pin.Pattern, pin.Ref))
		}
		unpinned := setOf(pin.Except)
		for _, h := range hosts {
			if !unpinned[h.ID] {
				pins.ByHost[h.ID] = pin
			}
		}
	}
	return pins, nil
}

func setOf(ids []string) map[string]bool {
	set := make(map[string]bool, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}

// For returns the generation that a host runs from: that of its pin, or else the live one.
func (g *Generation) For(ctx context.Context, h *inventory.Host) (*Generation, error) {
	pins, err := g.Pins()
	if err != nil {
		return nil, err
	}
	pin := pins.ByHost[h.ID]
	if pin == nil {
		return g.At(ctx, "")
	}
	at, err := g.At(ctx, pin.Ref)
	if err != nil {
		return nil, fmt.Errorf("it is pinned to %s, which cannot be had, so nothing is applied until that is mended or it is unpinned: %w", pin.Ref, err)
	}
	return at, nil
}

// AllPinned reports whether none of some hosts runs from this generation, since each has a pin.
func (g *Generation) AllPinned(hosts []*inventory.Host) bool {
	pins, _ := g.Pins()
	return g.live == nil && len(hosts) > 0 && !slices.ContainsFunc(hosts, func(h *inventory.Host) bool { return pins.ByHost[h.ID] == nil })
}

// Pin adds a pin, which replaces any other that its hosts have. A ref that would
// move with the live checkout, such as HEAD~1, is stored as its commit.
func (g *Generation) Pin(ctx context.Context, pin *refs.Pin) ([]*inventory.Host, error) {
	hosts, err := g.Matching(pin.Pattern)
	if err != nil {
		return nil, err
	}
	if pin.Pattern, err = g.Fleet.Spell(pin.Pattern); err != nil {
		return nil, err
	}
	repository, err := g.Repository()
	if err != nil {
		return nil, err
	}
	target, err := repository.Resolve(ctx, pin.Ref)
	if err != nil {
		return nil, err
	}
	if !target.Named {
		pin.Ref = target.Commit
	}
	if _, err := g.At(ctx, pin.Ref); err != nil { // so that the operator, and not the timer, meets a failing prepare
		return nil, err
	}
	if pin.Pattern == groups.All && slices.ContainsFunc(g.ConfiguredPlays(), appliesBastion) {
		g.Warn("all does not cover the bastion, which a play applies too; to give it this ref, pin localhost")
	}
	return hosts, refs.UpdatePins(ctx, g.StateDir, func(pins []*refs.Pin) ([]*refs.Pin, error) {
		pins = slices.DeleteFunc(pins, func(old *refs.Pin) bool { return old.Pattern == pin.Pattern })
		return append(pins, pin), nil
	})
}

func appliesBastion(play Play) bool { return play.Applies() && play.IncludesBastion() }

// Unpin returns the hosts of a pattern to the live checkout, and gives those that had a pin.
func (g *Generation) Unpin(ctx context.Context, pattern string) (freed []*inventory.Host, _ error) {
	hosts, noHosts := g.Matching(pattern)
	err := refs.UpdatePins(ctx, g.StateDir, func(pins []*refs.Pin) ([]*refs.Pin, error) {
		before, _ := g.matchPins(pins)
		freed = slices.DeleteFunc(slices.Clone(hosts), func(h *inventory.Host) bool { return before.ByHost[h.ID] == nil })
		count, leaving := len(pins), idSet(hosts)
		pins = slices.DeleteFunc(pins, func(pin *refs.Pin) bool { return pin.Pattern == pattern || g.release(pin, leaving) })
		if len(freed) == 0 && len(pins) == count {
			return nil, cmp.Or(noHosts, errors.New("none of those hosts is pinned; bridge status shows the pins"))
		}
		return pins, nil
	})
	return freed, err
}

// release takes some hosts out of a pin, and reports whether those were its last.
func (g *Generation) release(pin *refs.Pin, leaving map[string]bool) (emptied bool) {
	held, _ := g.matchPins([]*refs.Pin{pin})
	left := len(held.ByHost)
	for id := range held.ByHost {
		if leaving[id] {
			pin.Except = append(pin.Except, id)
			left--
		}
	}
	slices.Sort(pin.Except)
	return left == 0 && len(held.ByHost) > 0 && g.Incomplete() == nil // a region that is down may hold more
}
