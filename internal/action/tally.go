package action

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"bridge/internal/record/facts"
	"bridge/inventory"
)

// An Answer is shared data as one host gets it. The data may be as large as the
// fleet, so it is put together only for a host that is sent it.
type Answer struct {
	Stamp string // short, and the same for the same data
	Data  func() ([]byte, error)
}

const stampField = `{"stamp":"`

// Stamped returns the data, a JSON object with some field, with the stamp as its first field.
func (a Answer) Stamped() ([]byte, error) {
	data, err := a.Data()
	if err != nil {
		return nil, err
	}
	return slices.Concat([]byte(stampField+a.Stamp+`",`), data[1:]), nil
}

// StampOf returns the stamp in what Stamped has returned, and "" for anything else.
func StampOf(stamped []byte) string {
	rest, found := bytes.CutPrefix(stamped, []byte(stampField))
	if !found {
		return ""
	}
	stamp, _, _ := bytes.Cut(rest, []byte(`"`))
	return string(stamp)
}

// A Sum is a digest of a set of shares. A share can be added or taken out without reading the others.
type Sum [sha256.Size]byte

// With returns the sum of both sets, less the shares that are in both.
func (s Sum) With(other Sum) Sum {
	subtle.XORBytes(s[:], s[:], other[:])
	return s
}

func (s Sum) String() string { return fmt.Sprintf("%x", s[:]) }

// A Share is what one host gives to the answer to a question.
type Share struct {
	Host     string // its ID
	Name     string // what the answer calls it, if that can differ
	Audience string // says who may have it, in a form that only the engine reads
	Data     []byte
	sum      Sum
}

// Shares are those of all hosts, at one moment. They never change.
type Shares struct {
	List []*Share       // by host
	Sums map[string]Sum // by audience
}

func (s Shares) find(host string) (at int, found bool) {
	return slices.BinarySearchFunc(s.List, host, func(share *Share, host string) int { return strings.Compare(share.Host, host) })
}

// SumOf returns the sum of one host's share.
func (s Shares) SumOf(host string) Sum {
	if at, found := s.find(host); found {
		return s.List[at].sum
	}
	return Sum{}
}

// replaced returns the shares with those of some hosts, which are sorted, replaced by others.
func (s Shares) replaced(hosts []string, fresh []*Share) Shares {
	var before, after Sum
	for _, id := range hosts {
		before = before.With(s.SumOf(id))
	}
	for _, share := range fresh {
		share.sum = sha256.Sum256(append(fmt.Appendf(nil, "%q%q%q", share.Host, share.Name, share.Audience), share.Data...))
		after = after.With(share.sum)
	}
	if before == after {
		return s
	}
	next := Shares{Sums: map[string]Sum{}}
	maps.Copy(next.Sums, s.Sums)
	toggle := func(share *Share) {
		if next.Sums[share.Audience] = next.Sums[share.Audience].With(share.sum); next.Sums[share.Audience] == (Sum{}) {
			delete(next.Sums, share.Audience)
		}
	}
	for _, share := range s.List {
		if _, isReplaced := slices.BinarySearch(hosts, share.Host); isReplaced {
			toggle(share)
		} else {
			next.List = append(next.List, share)
		}
	}
	for _, share := range fresh {
		toggle(share)
	}
	next.List = append(next.List, fresh...)
	slices.SortFunc(next.List, func(a, b *Share) int { return strings.Compare(a.Host, b.Host) })
	return next
}

// A Tally keeps the shares of one question for all who ask it. It works out a
// host's share once, and again only when that host has reported. The zero value is
// ready, and it is safe for concurrent use.
type Tally struct {
	mu      sync.Mutex
	started bool
	mark    facts.Mark
	shares  Shares
}

// Now returns the shares according to the latest reports. first lists the hosts that may have had a share when
// the command began. sharesOf returns at most one share for each host that it is given.
func (t *Tally) Now(reports *facts.Store, e facts.Engine, first func() ([]string, error), sharesOf func(ids []string) ([]*Share, error)) (Shares, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	ids, mark := reports.ChangedSince(e, t.mark)
	if !t.started {
		all, err := first()
		if err != nil {
			return Shares{}, err
		}
		ids = slices.Concat(ids, all)
	}
	if len(ids) > 0 {
		ids = slices.Compact(slices.Sorted(slices.Values(ids)))
		fresh, err := sharesOf(ids)
		if err != nil {
			return Shares{}, err
		}
		t.shares = t.shares.replaced(ids, fresh)
	}
	t.started, t.mark = true, mark
	return t.shares, nil
}

// Stragglers are the hosts that have not reported yet, and that others may have to wait for. A report is never
// withdrawn, so the fleet is searched only once. The zero value is ready, and it is safe for concurrent use.
type Stragglers struct {
	mu      sync.Mutex
	started bool
	mark    facts.Mark
	hosts   []*inventory.Host
}

// Now returns those of the sources whose report is lacking. Treat the list as read-only.
func (s *Stragglers) Now(reports *facts.Store, e facts.Engine, sources func() []*inventory.Host, lacking func(*inventory.Host, *facts.Report) bool) []*inventory.Host {
	s.mu.Lock()
	defer s.mu.Unlock()
	changed, mark := reports.ChangedSince(e, s.mark)
	if !s.started {
		s.hosts = sources()
	}
	if !s.started || len(changed) > 0 {
		s.hosts = slices.DeleteFunc(slices.Clone(s.hosts), func(h *inventory.Host) bool { return !lacking(h, reports.Get(e, h.ID)) })
	}
	s.started, s.mark = true, mark
	return s.hosts
}
