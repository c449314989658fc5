package site

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"bridge/groups"
	"bridge/internal/code/refs"
	"bridge/inventory"
)

// Pins are the pins that are in force in a generation.
type Pins struct {
	All    []*refs.Pin
	ByHost map[string]*refs.Pin // by ID
	Ended  map[string]*refs.Pin // by ID, the pin that a host would have if it had not ended
	Idle   []string             // a warning for each pin that matches no host

	stored []*refs.Pin // All, and those that have ended
}

// Refs returns each ref that some pin has, once.
func (p Pins) Refs() (all []string) {
	for _, pin := range p.All {
		all = append(all, pin.Ref)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Pins returns which hosts are pinned to which ref.
func (g *Generation) Pins() (Pins, error) { return Part(g.Live(), "pins", g.PinsNow) }

// A pinReading is the last reading of the stored pins.
type pinReading struct {
	sync.Mutex
	text []byte
	pins *Pins
}

// PinsNow is like Pins, but reads them as they are stored at this moment. It is safe for concurrent use.
func (g *Generation) PinsNow() (Pins, error) {
	g = g.Live()
	last := g.lastPins
	last.Lock()
	defer last.Unlock()
	text := refs.PinsText(g.StateDir)
	if last.pins != nil && text != nil && bytes.Equal(text, last.text) {
		return *last.pins, nil
	}
	all, err := refs.ReadPins(g.StateDir, g.LogDir)
	if err != nil {
		return Pins{}, err
	}
	pins, err := g.matchPins(all)
	if err == nil {
		last.text, last.pins = text, &pins
	}
	return pins, err
}

// AddNewPins gives the generation the pins that have been made since it was read. A host that has
// been unpinned since keeps its pin here, because this generation may still have the code that it was kept from.
func (g *Generation) AddNewPins() error {
	pins, err := g.Pins()
	if err != nil {
		return err
	}
	now, err := g.PinsNow()
	if err != nil {
		return err
	}
	pins.All, pins.Ended, pins.ByHost = now.All, now.Ended, maps.Clone(pins.ByHost)
	maps.Copy(pins.ByHost, now.ByHost)
	live := g.Live()
	live.parts.Delete("pins")
	_, _ = Part(live, "pins", func() (Pins, error) { return pins, nil })
	return nil
}

func (g *Generation) matchPins(all []*refs.Pin) (Pins, error) {
	pins, now := Pins{ByHost: map[string]*refs.Pin{}, Ended: map[string]*refs.Pin{}, stored: all}, time.Now()
	for _, pin := range all {
		ended := g.hasEnded(pin, now)
		hosts, err := g.pinned(pin)
		if err != nil && !ended {
			return pins, fmt.Errorf("the pin of %s: %w", pin.Pattern, err)
		}
		if !ended {
			pins.All = append(pins.All, pin)
		}
		if len(hosts) == 0 && !ended && g.Incomplete() == nil {
			pins.Idle = append(pins.Idle, fmt.Sprintf("%s is pinned to %s, and matches no host; if it was renamed, pin the new name, and run bridge unpin '%[1]s'", pin.Pattern, pin.Ref))
		}
		unpinned := setOf(pin.Except)
		for _, h := range hosts {
			switch {
			case unpinned[h.ID]:
			case ended:
				pins.Ended[h.ID] = pin
			default:
				pins.ByHost[h.ID] = pin
				delete(pins.Ended, h.ID)
			}
		}
	}
	return pins, nil
}

// pinned returns the hosts that a pin names.
func (g *Generation) pinned(pin *refs.Pin) ([]*inventory.Host, error) {
	if pin.Run == "" {
		return g.Fleet.Select(pin.Pattern)
	}
	if h := g.Fleet.Host(pin.Pattern); h != nil {
		return []*inventory.Host{h}, nil
	}
	return nil, nil
}

// keptEnded is how long bridge status shows that a pin has ended.
const keptEnded = 24 * time.Hour

// TidyPins is called at the end of a whole run, with the pins whose end that run has reported.
// It marks those, so that no later run reports them again, and forgets pins that ended long ago.
func (g *Generation) TidyPins(ctx context.Context, told []*refs.Pin) error {
	now := time.Now().UTC()
	isOld := func(pin *refs.Pin) bool { return pin.Ended(now.Add(-keptEnded)) && g.hasEnded(pin, now) }
	pins, err := g.Pins() // the run has reported an error
	if err != nil || len(told) == 0 && !slices.ContainsFunc(pins.stored, isOld) && refs.PinsAreCopied(g.StateDir, g.LogDir) {
		return nil
	}
	since := map[string]time.Time{}
	for _, pin := range told {
		since[pin.Pattern] = pin.Since
	}
	return refs.UpdatePins(ctx, g.StateDir, g.LogDir, func(pins []*refs.Pin) ([]*refs.Pin, error) {
		for _, pin := range pins {
			if at, found := since[pin.Pattern]; found && at.Equal(pin.Since) {
				pin.Told, pin.Until = true, cmp.Or(pin.Until, now)
			}
		}
		return slices.DeleteFunc(pins, isOld), nil
	})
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

// AllPinned reports whether this is the live generation and each of some hosts is pinned, so that none runs from it.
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
	// Under sudo, git trusts the calling user's checkouts. The timer will not have that trust, so try the ref without it.
	if err := os.Unsetenv("SUDO_UID"); err != nil {
		return nil, err
	}
	repositories, err := g.Repositories(ctx)
	if err != nil {
		return nil, err
	}
	if pin.Ref, err = repositories.Lasting(ctx, pin.Ref); err != nil {
		return nil, err
	}
	if _, err := g.At(ctx, pin.Ref); err != nil { // if git.prepare fails, the operator should see that, and not the timer
		return nil, err
	}
	if pin.Pattern == groups.All && slices.ContainsFunc(g.ConfiguredPlays(), appliesBastion) {
		g.Warn("all does not cover the bastion, which a play applies too; to give it this ref, pin localhost")
	}
	return hosts, refs.UpdatePins(ctx, g.StateDir, g.LogDir, func(pins []*refs.Pin) ([]*refs.Pin, error) {
		pins = slices.DeleteFunc(pins, func(old *refs.Pin) bool { return old.Pattern == pin.Pattern })
		return append(pins, pin), nil
	})
}

func appliesBastion(play MatchedPlay) bool { return play.Applies() && play.IncludesBastion() }

// Unpin puts the hosts of a pattern back on the live checkout, and returns those that had a pin.
func (g *Generation) Unpin(ctx context.Context, pattern string) (freed []*inventory.Host, _ error) {
	hosts, noHosts := g.Matching(pattern)
	err := refs.UpdatePins(ctx, g.StateDir, g.LogDir, func(pins []*refs.Pin) ([]*refs.Pin, error) {
		before, _ := g.matchPins(pins)
		freed = slices.DeleteFunc(slices.Clone(hosts), func(h *inventory.Host) bool { return before.ByHost[h.ID] == nil })
		for _, h := range freed {
			if pin := before.ByHost[h.ID]; pin.Run != "" {
				g.Warn(fmt.Sprintf("run %s rolled back %s, and the live checkout has nothing newer, so the next run tries it again", pin.Run, refs.Short(pin.From)))
			}
		}
		count, leaving := len(pins), IDSet(hosts)
		pins = slices.DeleteFunc(pins, func(pin *refs.Pin) bool {
			return !g.hasEnded(pin, time.Now()) && (pin.Pattern == pattern || g.release(pin, leaving))
		})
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
