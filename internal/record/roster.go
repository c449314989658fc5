package record

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"bridge/internal/text/plain"
	"bridge/inventory"
)

// ShrinkWarnsFor is how long bridge status warns that the fleet has shrunk.
const ShrinkWarnsFor = 24 * time.Hour

// A Roster lists the fleet's hosts by the region or source that each comes from.
// Those whose source is not known are under "".
type Roster map[string][]string

func (r Roster) hosts() map[string]bool {
	hosts := map[string]bool{}
	for _, ids := range r {
		for _, id := range ids {
			hosts[id] = true
		}
	}
	return hosts
}

// A Census is the fleet as the inventory has it now.
type Census struct {
	Roster  Roster
	Missing []string // the regions and sources that could not be listed
}

// A Turnover is how the fleet has changed since the last run-all.
type Turnover struct {
	Left, Joined []string
	Losses       []string // the changes that are large enough for a warning

	roster Roster
}

// A Shrink is a loss of hosts that may be an accident.
type Shrink struct {
	At     time.Time `json:"at"`
	Reason string    `json:"reason"`
}

// Turnover compares a census with that of the last run-all. The hosts of a
// source that is missing have not left.
func (s *State) Turnover(c *Census) Turnover {
	t := Turnover{roster: Roster{}}
	maps.Copy(t.roster, c.Roster)
	before := s.Roster
	if before == nil && len(c.Missing) > 0 && len(s.Hosts) > 0 {
		return Turnover{}
	} else if before == nil { // no run-all has stored a roster yet, so compare with the hosts that have results
		before = Roster{"": slices.DeleteFunc(slices.Collect(maps.Keys(s.Hosts)), func(id string) bool { return id == inventory.Localhost })}
	}
	for _, source := range c.Missing {
		t.roster[source] = before[source]
	}
	had, has := before.hosts(), t.roster.hosts()
	gone := func(id string) bool { return !has[id] }
	t.Left = slices.DeleteFunc(slices.Sorted(maps.Keys(had)), func(id string) bool { return has[id] })
	if s.Roster != nil {
		t.Joined = slices.DeleteFunc(slices.Sorted(maps.Keys(has)), func(id string) bool { return had[id] })
	}

	for _, source := range slices.Sorted(maps.Keys(before)) {
		// A source whose hosts have all moved to another has lost nothing.
		if source != "" && len(t.roster[source]) == 0 && slices.ContainsFunc(before[source], gone) {
			t.Losses = append(t.Losses, fmt.Sprintf("%s went from %s to none", source, plain.Count(len(before[source]), "host")))
		}
	}
	const smallestFleet, percent = 10, 20
	many := len(had) >= smallestFleet && 100*len(t.Left) > percent*len(had)
	if many || len(t.Losses) == 0 && len(had) > 0 && len(has) == 0 {
		t.Losses = append(t.Losses, fmt.Sprintf("%d of %s left at once", len(t.Left), plain.Count(len(had), "host")))
	}
	return t
}

// Accept stores the fleet as it is after a turnover, for the next run-all to compare with.
func (s *State) Accept(t Turnover, now time.Time) {
	if t.roster != nil {
		s.Roster = t.roster
	}
	s.Shrinks = s.recentShrinks(t, now)
}

// recentShrinks returns the stored shrinks of the last day, and a turnover's losses.
func (s *State) recentShrinks(t Turnover, now time.Time) []Shrink {
	shrinks := slices.DeleteFunc(slices.Clone(s.Shrinks), func(old Shrink) bool {
		return now.Sub(old.At) > ShrinkWarnsFor || slices.Contains(t.Losses, old.Reason)
	})
	for _, reason := range t.Losses {
		shrinks = append(shrinks, Shrink{now, reason})
	}
	return shrinks
}
