package mine

import (
	"context"
	"maps"
	"regexp"
	"slices"

	"bridge/internal/action"
	"bridge/internal/action/salt/pillar"
	"bridge/internal/action/salt/trees"
	"bridge/internal/record/facts"
	"bridge/internal/site"
	"bridge/inventory"
	"bridge/runner"
)

// A Reporter has hosts report, for the gathering steps.
type Reporter interface {
	action.Reporter
	// Pillar returns the pillar with which a host of a play would report.
	Pillar(ctx context.Context, play *action.BoundPlay, h *inventory.Host) (*pillar.Pillar, error)
}

// A takeStep runs one of a play's steps, and returns its hosts' outcomes.
type takeStep = func(action.Step) []runner.Outcome

// readsMine matches the calls of mine.get, and of the runners that tell of other hosts.
var readsMine = regexp.MustCompile(`mine\.get|\bcache\.(grains|pillar|mine)\b|publish\.(publish|full_data).*(grain|pillar|compound)|\.show_pillar|runner.*\bmanage\.`)

// filesReadMine reports whether a file of the generation's pillar or state tree reads the mine.
func (c *Cache) filesReadMine(ctx context.Context) bool {
	if c.usesMine == nil {
		snapshot, err := c.pillars.Code.Snapshot(ctx) // the play has taken it as it was loaded
		c.usesMine = new(c.pillars.Mentions(readsMine) || err == nil && trees.Mentions(snapshot, readsMine))
	}
	return *c.usesMine
}

// Gathering calls Gather before a play's first step, if the site's files read the mine.
// A host may also ask in a way that no file shows. So Gathering returns a replacement for
// take, which calls Gather after the first step in which a host has asked.
func (s *Sharing) Gathering(ctx context.Context, take takeStep) func(action.Step) []runner.Outcome {
	pending := func(h *inventory.Host) bool {
		return s.play.Live(h) && (!s.report(h).Reported() || s.mayHaveNewFunctions(h))
	}
	if slices.ContainsFunc(s.hosts, pending) && slices.ContainsFunc(s.play.Targets, s.play.Live) && s.cache.filesReadMine(ctx) {
		s.Gather(ctx, take)
	}
	return func(step action.Step) []runner.Outcome {
		outcomes := take(step)
		if s.asked.Load() && !s.gathered {
			s.Gather(ctx, take)
		}
		return outcomes
	}
}

func (s *Sharing) report(h *inventory.Host) *facts.Report {
	return s.cache.gen.Reports.Get(facts.Salt, h.ID)
}

// Gather takes the steps in which hosts report, if they never have or if their pillar has
// gained a mine function. It reaches the hosts of all of the site's Salt plays.
func (s *Sharing) Gather(ctx context.Context, take takeStep) {
	s.gathered = true
	for _, peer := range s.peers {
		s.gatherNewFunctions(ctx, take, peer)
	}
	s.play.Gather(ctx, take, facts.Salt, s.reporter, s.peers, func(*inventory.Host) bool { return true })
}

// GatherTargets has the play's own hosts report, if they never have.
func (s *Sharing) GatherTargets(ctx context.Context, take takeStep) {
	s.play.Gather(ctx, take, facts.Salt, s.reporter, s.peers[:1], func(h *inventory.Host) bool { return slices.Contains(s.play.Targets, h) })
}

// mayHaveNewFunctions reports whether pillar's files have changed since a host reported,
// or the inventory gives it a mine function that it has not run.
func (s *Sharing) mayHaveNewFunctions(h *inventory.Host) bool {
	report := s.report(h)
	_, checked := s.cache.defined[h.ID]
	untried := func(name string) bool { return !slices.Contains(report.Tried, name) }
	return report.Reported() && !checked && (report.Time.Before(s.cache.pillarChanged) || slices.ContainsFunc(inventoryFunctions(h), untried))
}

// inventoryFunctions returns the names in a host's variable mine_functions, which a roster can set.
func inventoryFunctions(h *inventory.Host) []string {
	functions, _ := h.Vars["mine_functions"].(map[string]any)
	return slices.Collect(maps.Keys(functions))
}

// hasUnsentFunction reports whether a host's pillar has a mine function that it has never run.
func (s *Sharing) hasUnsentFunction(h *inventory.Host, function string) bool {
	if !slices.Contains(s.cache.defined[h.ID], function) {
		return false
	}
	last := s.cache.parsed(h.ID)
	_, sent := last.entries[function]
	return !sent && !slices.Contains(last.from.Tried, function)
}

// gatherNewFunctions takes a step for a peer's hosts whose pillar has gained a mine
// function since they reported. Without it, the commit that adds a function and
// its reader would first give the reader an empty mine.
func (s *Sharing) gatherNewFunctions(ctx context.Context, take takeStep, peer site.MatchedPlay) {
	hosts := slices.DeleteFunc(slices.Clone(peer.Matched), func(h *inventory.Host) bool { return !s.mayHaveNewFunctions(h) || !s.play.Live(h) })
	s.play.ByGeneration(peer, hosts, func(theirs *action.BoundPlay, err error) {
		if err == nil { // otherwise their own play reports the error
			s.gatherNewFunctionsOf(ctx, take, theirs)
		}
	})
}

func (s *Sharing) gatherNewFunctionsOf(ctx context.Context, take takeStep, theirs *action.BoundPlay) {
	hosts := theirs.Targets
	report, err := s.reporter.Report(ctx, theirs)
	if err != nil {
		return // their own play reports the error
	}
	defined := make([][]string, len(hosts))
	pillar.ForEach(hosts, func(i int, h *inventory.Host) {
		made, err := s.reporter.Pillar(ctx, theirs, h)
		if err == nil { // otherwise its last entries stay as they are
			defined[i] = append(inventoryFunctions(h), made.Data.Child("mine_functions").Keys()...)
		}
	})
	step := action.Step{Name: theirs.Name + ", gathering", Action: report, Gathers: true, Ungated: true}
	for i, h := range hosts {
		s.cache.defined[h.ID] = defined[i]
		if slices.ContainsFunc(defined[i], func(name string) bool { return s.hasUnsentFunction(h, name) }) {
			step.Hosts = append(step.Hosts, h)
		}
	}
	if len(step.Hosts) > 0 {
		take(step)
	}
}
