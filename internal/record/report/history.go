package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"bridge/internal/record"
)

// Limits that keep the page small however much has changed. bridge changes has the rest.
const (
	historySlots     = 84 // two hours each, in a week
	historyResources = 8
)

// A history is the changes of the kept runs, by host, on one axis of time.
type history struct {
	Ticks []time.Time
	Slots int
	Hosts []*hostHistory
}

type hostHistory struct {
	Host               string
	Others, Corrective tallied
	Latest             []*latestChange // newest first
	Omitted            int             // changes of resources that Latest has no room for
}

// tallied is how many changes there were of one kind, and in which slots of the axis.
type tallied struct {
	N     int
	slots [historySlots]bool
}

// A latestChange is the last of some changes of one kind to one resource.
type latestChange struct {
	record.Change
	Times int
}

// Path returns an SVG path with a stroke in each slot that had a change.
func (t *tallied) Path(stroke string) string {
	var path strings.Builder
	for slot, changed := range t.slots {
		if changed {
			fmt.Fprintf(&path, "M%d %s", slot, stroke)
		}
	}
	return path.String()
}

// newHistory puts the hosts that had something put back first, the most affected at the top.
func newHistory(changes record.Changes, until time.Time) history {
	h, span := history{Slots: historySlots}, max(until.Sub(changes.KeptSince), time.Second)
	for i := range time.Duration(3) {
		h.Ticks = append(h.Ticks, changes.KeptSince.Add(span/2*i).UTC())
	}
	byHost := map[string]*hostHistory{}
	for _, f := range changes.Found {
		host := byHost[f.Host()]
		if host == nil {
			host = &hostHistory{Host: f.Host()}
			byHost[host.Host], h.Hosts = host, append(h.Hosts, host)
		}
		slot := int(f.Time().Sub(changes.KeptSince) / (span / historySlots))
		host.add(f, min(max(slot, 0), historySlots-1))
	}
	slices.SortFunc(h.Hosts, func(a, b *hostHistory) int {
		return cmp.Or(b.Corrective.N-a.Corrective.N, strings.Compare(a.Host, b.Host))
	})
	return h
}

func (h *hostHistory) add(f record.Found, slot int) {
	kind := &h.Others
	if f.Corrective() {
		kind = &h.Corrective
	}
	kind.N++
	kind.slots[slot] = true
	name, target := f.Resource()
	i := slices.IndexFunc(h.Latest, func(l *latestChange) bool {
		return l.Resource == name && l.Target == target && l.Corrective == f.Corrective()
	})
	switch {
	case i >= 0:
		h.Latest[i].Times++
	case len(h.Latest) < historyResources:
		h.Latest = append(h.Latest, &latestChange{Change: f.Change(), Times: 1})
	default:
		h.Omitted++
	}
}
