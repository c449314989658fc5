package action

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"bridge/internal/facts"
	"bridge/internal/plain"
	"bridge/internal/site"
	"bridge/inventory"
	"bridge/runner"
)

// A Reporter is an Engine that can have hosts report without changing them.
type Reporter interface {
	// Report returns the action that does so for the hosts of a play.
	Report(ctx context.Context, play *Play) (Action, error)
}

// Sharing is what a run knows about the data that its hosts share. The zero
// value is ready, and it is safe for concurrent use.
type Sharing struct {
	mu       sync.Mutex
	gathered map[string]bool     // the engines and hosts that have been asked to report
	answers  map[string][]answer // by host ID, from the turn that is under way
}

// An answer is shared data that a host was given, and the way to work it out again.
type answer struct {
	digest [sha256.Size]byte
	again  func() ([]byte, error)
}

// Ask returns shared data for a host, and has the host applied once more if
// work gives something else at the end of the run. So work must give the same
// bytes for the same data.
func (p *Play) Ask(h *inventory.Host, work func() ([]byte, error)) ([]byte, error) {
	data, err := work()
	if s := p.Sharing; s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.answers == nil {
			s.answers = map[string][]answer{}
		}
		s.answers[h.ID] = append(s.answers[h.ID], answer{digest(data, err), work})
	}
	return data, err
}

func digest(data []byte, err error) [sha256.Size]byte {
	if err != nil {
		data = nil // an error that only changes its words is no reason to apply again
	}
	return sha256.Sum256(data)
}

// EndTurn returns a function that reports whether anything that a host has just
// asked for has changed since, or nil if it asked for nothing.
func (s *Sharing) EndTurn(h *inventory.Host) (changed func() bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	answers := s.answers[h.ID]
	delete(s.answers, h.ID)
	if len(answers) == 0 {
		return nil
	}
	return func() bool {
		return slices.ContainsFunc(answers, func(a answer) bool { return digest(a.again()) != a.digest })
	}
}

// Peers returns the play, and then the other plays of some kinds in the
// configured playbooks. Their hosts are those that can share with the play's.
func (p *Play) Peers(kinds ...string) []site.Play {
	peers := []site.Play{p.Play}
	for _, play := range p.Generation.ConfiguredPlays() {
		if slices.Contains(kinds, play.Kind) && play.Source != p.Source {
			peers = append(peers, play)
		}
	}
	return peers
}

// Gather takes a step, which changes nothing, for the live hosts among the peers
// that the play's hosts may collect from and that have never reported. It does
// so whatever the run's limit is, and once a run for each host.
func (p *Play) Gather(ctx context.Context, take func(Step) []runner.Outcome, e facts.Engine, engine Reporter, peers []site.Play, from func(*inventory.Host) bool) {
	if p.Sharing.gathered == nil {
		p.Sharing.gathered = map[string]bool{}
	}
	for _, peer := range peers {
		theirs := *p
		theirs.Play, theirs.Targets = peer, nil
		for _, h := range peer.Matched {
			key := e.Name + " " + h.ID
			if !p.Sharing.gathered[key] && from(h) && p.awaits(e, h) {
				p.Sharing.gathered[key], theirs.Targets = true, append(theirs.Targets, h)
			}
		}
		if len(theirs.Targets) == 0 {
			continue
		}
		report, err := engine.Report(ctx, &theirs)
		if err != nil {
			report = Failing(err)
		}
		take(Step{Name: peer.Name + ", gathering", Hosts: theirs.Targets, Action: report, Gathers: true, Ungated: true})
	}
}

// awaits reports whether a host is live, and should have reported and has not.
func (p *Play) awaits(e facts.Engine, h *inventory.Host) bool {
	report := p.Generation.Reports.Get(e, h.ID)
	return !report.Reported() && !report.Accepted && (p.Live == nil || p.Live(h))
}

// Awaited returns an error that blocks a host from collecting, if what it would
// get may lack a source's part: a live source has never reported and the host
// has never collected this type, or a source's stored report cannot be read.
func (p *Play) Awaited(e facts.Engine, asker *inventory.Host, kind string, sources []*inventory.Host) error {
	first := !slices.Contains(p.Generation.Reports.Get(e, asker.ID).Asked, kind)
	awaited, absent := map[string]bool{}, map[string]bool{}
	for _, h := range sources {
		if h.ID == asker.ID {
			continue
		}
		report := p.Generation.Reports.Get(e, h.ID)
		if problem := report.Problem; problem != nil {
			return runner.Blocked.Errorf("it collects %s from %s, whose report cannot be read (%v); run bridge facts --refresh %[2]s, or bridge facts --accept %[2]s to go on without it", kind, h.ID, problem)
		}
		if first && p.awaits(e, h) {
			awaited[h.ID] = true
		} else if first && !report.Reported() && !report.Accepted {
			absent[h.ID] = true
		}
	}
	if len(absent) > 0 {
		p.Generation.Warn(fmt.Sprintf("%s is collected for the first time, without these hosts, which are disabled or stopped and have never reported: %s", kind, plain.Some(slices.Sorted(maps.Keys(absent)))))
	}
	if err := p.Generation.Incomplete(); first && err != nil {
		p.Generation.Warn(fmt.Sprintf("%s is collected for the first time, and may lack some hosts' part: %v", kind, err))
	}
	if len(awaited) == 0 {
		return nil
	}
	names := slices.Sorted(maps.Keys(awaited))
	return runner.Blocked.Errorf("it would collect %s for the first time, and these hosts have never reported: %s; mend them, or run bridge facts --accept %s to go on without them",
		kind, plain.Some(names), strings.Join(names[:min(len(names), 5)], ","))
}
