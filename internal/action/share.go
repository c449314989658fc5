package action

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"bridge/internal/record/facts"
	"bridge/internal/site"
	"bridge/internal/text/plain"
	"bridge/inventory"
	"bridge/runner"
)

// A Reporter is an Engine that can have hosts report without changing them.
type Reporter interface {
	// Report returns the action that does so for the hosts of a play.
	Report(ctx context.Context, play *BoundPlay) (Action, error)
}

// Sharing is what a run knows about the data that its hosts share. The zero
// value is ready, and it is safe for concurrent use.
type Sharing struct {
	mu       sync.Mutex
	gathered map[gathering]bool  // the reports that hosts have been asked for
	answers  map[string][]answer // by host ID, from the turn that is under way
}

type gathering struct{ engine, host, part string }

// An answer is the stamp of shared data that a host was given, with the function that made it.
type answer struct {
	stamp string
	again func() (Answer, error)
}

// Ask calls work to get the shared data that a host wants. At the end of the run it calls work again, and if
// the stamp has changed, the host is applied once more.
func (p *BoundPlay) Ask(h *inventory.Host, work func() (Answer, error)) (Answer, error) {
	found, err := work()
	if s := p.Sharing; s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.answers == nil {
			s.answers = map[string][]answer{}
		}
		s.answers[h.ID] = append(s.answers[h.ID], answer{stampUnlessFailed(found, err), work})
	}
	return found, err
}

func stampUnlessFailed(found Answer, err error) string {
	if err != nil {
		return "" // all errors have one stamp, so that a new wording does not apply the host again
	}
	return found.Stamp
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
		return slices.ContainsFunc(answers, func(a answer) bool { return stampUnlessFailed(a.again()) != a.stamp })
	}
}

// Peers returns the play, and then the other plays of some kinds in the
// configured playbooks. Their hosts are those that can share with the play's.
func (p *BoundPlay) Peers(kinds ...string) []site.MatchedPlay {
	peers := []site.MatchedPlay{p.MatchedPlay}
	for _, play := range p.Generation.ConfiguredPlays() {
		if slices.Contains(kinds, play.Kind) && play.Source != p.Source {
			peers = append(peers, play)
		}
	}
	return peers
}

// Gather has hosts report what they share, in steps that change nothing. It asks
// each live host of the peers for which isSource is true and that has never
// reported. It does so whatever the run's limit is, and at most once in a run.
func (p *BoundPlay) Gather(ctx context.Context, take func(Step) []runner.Outcome, e facts.Engine, engine Reporter, peers []site.MatchedPlay, isSource func(*inventory.Host) bool) {
	p.GatherParts(ctx, take, e, engine, peers, func(_ site.MatchedPlay, h *inventory.Host) (string, bool) {
		return "", isSource(h) && !p.Generation.Reports.Get(e, h.ID).Reported()
	})
}

// GatherParts is Gather for an engine whose plays each have their own part of a
// host's report. need names a peer's part, and says whether a host must report it.
func (p *BoundPlay) GatherParts(ctx context.Context, take func(Step) []runner.Outcome, e facts.Engine, engine Reporter, peers []site.MatchedPlay,
	need func(peer site.MatchedPlay, h *inventory.Host) (part string, needed bool),
) {
	if p.Sharing.gathered == nil {
		p.Sharing.gathered = map[gathering]bool{}
	}
	for _, peer := range peers {
		var hosts []*inventory.Host
		for _, h := range peer.Matched {
			part, needed := need(peer, h)
			key := gathering{e.Name, h.ID, part}
			if needed && !p.Sharing.gathered[key] && !p.Generation.Reports.Get(e, h.ID).Accepted && p.isLive(h) {
				p.Sharing.gathered[key] = true
				hosts = append(hosts, h)
			}
		}
		p.ByGeneration(peer, hosts, func(theirs *BoundPlay, err error) {
			var report Action
			if err == nil {
				report, err = engine.Report(ctx, theirs)
			}
			if err != nil {
				report = Failing(err)
			}
			take(Step{Name: peer.Name + ", gathering", Hosts: theirs.Targets, Action: report, Gathers: true, Ungated: true})
		})
	}
}

// ByGeneration splits some hosts of a peer by the generation that they run from, and calls each for every
// group. So no host gets the code of another host's ref. If a group's generation cannot be read, each is given
// the error.
func (p *BoundPlay) ByGeneration(peer site.MatchedPlay, hosts []*inventory.Host, each func(theirs *BoundPlay, err error)) {
	var plays []*BoundPlay
	problems := map[*BoundPlay]error{}
	for _, h := range hosts {
		gen, err := p.Generation, error(nil)
		if p.GenerationOf != nil {
			gen, err = p.GenerationOf(h)
		}
		at := slices.IndexFunc(plays, func(theirs *BoundPlay) bool { return theirs.Generation == gen })
		if at < 0 {
			theirs := *p
			theirs.MatchedPlay, theirs.Generation, theirs.Targets = peer, gen, nil
			at, plays, problems[&theirs] = len(plays), append(plays, &theirs), err
		}
		plays[at].Targets = append(plays[at].Targets, h)
	}
	for _, theirs := range plays {
		each(theirs, problems[theirs])
	}
}

func (p *BoundPlay) isLive(h *inventory.Host) bool { return p.Live == nil || p.Live(h) }

// Awaited returns an error that blocks a host from collecting a kind of data if
// some of it may be missing. That is so if a source's stored report cannot be read,
// or if the host has never collected this kind and a live source has never reported.
func (p *BoundPlay) Awaited(e facts.Engine, asker *inventory.Host, kind string, sources []*inventory.Host) error {
	return p.AwaitedParts(e, asker, kind, sources, func(*inventory.Host, *facts.Report) bool { return false })
}

// AwaitedParts is Awaited for an engine that uses GatherParts. It also waits for
// the sources whose report lacks a part.
func (p *BoundPlay) AwaitedParts(e facts.Engine, asker *inventory.Host, kind string, sources []*inventory.Host, lacksPart func(*inventory.Host, *facts.Report) bool) error {
	firstTime := !slices.Contains(p.Generation.Reports.Get(e, asker.ID).Asked, kind)
	awaited, notLive := map[string]bool{}, map[string]bool{}
	for _, h := range sources {
		report := p.Generation.Reports.Get(e, h.ID)
		switch {
		case h.ID == asker.ID:
		case report.Problem != nil:
			return runner.Blocked.Errorf("it collects %s from %s, whose report cannot be read (%v); run bridge facts --refresh %[2]s, or bridge facts --accept %[2]s to go on without it",
				kind, h.ID, report.Problem)
		case !firstTime, report.Accepted, report.Reported() && !lacksPart(h, report):
		case p.isLive(h):
			awaited[h.ID] = true
		default:
			notLive[h.ID] = true
		}
	}
	if len(notLive) > 0 {
		p.Generation.Warn(fmt.Sprintf("%s is collected for the first time, without these hosts, which are disabled or stopped and have never reported: %s",
			kind, plain.Some(slices.Sorted(maps.Keys(notLive)))))
	}
	err := p.Generation.Incomplete()
	if firstTime && err != nil {
		p.Generation.Warn(fmt.Sprintf("%s is collected for the first time, and may lack some hosts' part: %v", kind, err))
	}
	if len(awaited) == 0 {
		return nil
	}
	names := slices.Sorted(maps.Keys(awaited))
	return runner.Blocked.Errorf("it would collect %s for the first time, and these hosts have never reported: %s; mend them, or run bridge facts --accept %s to go on without them",
		kind, plain.Some(names), strings.Join(names[:min(len(names), 5)], ","))
}
