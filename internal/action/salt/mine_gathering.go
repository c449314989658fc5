package salt

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"bridge/internal/action"
	"bridge/internal/record/facts"
	"bridge/internal/remote"
	"bridge/internal/site"
	"bridge/inventory"
	"bridge/playbooks"
	"bridge/runner"
)

// A takeStep runs one of a play's steps, and returns its hosts' outcomes.
type takeStep = func(action.Step) []runner.Outcome

// Report implements action.Reporter. Hosts run their mine functions, and no state.
func (Engine) Report(ctx context.Context, play *action.BoundPlay) (action.Action, error) {
	a, err := reporterFor(ctx, play)
	return action.Func(a.report), err
}

// Report implements action.Reporter.
func (OrchestrateEngine) Report(ctx context.Context, play *action.BoundPlay) (action.Action, error) {
	return Engine{}.Report(ctx, play)
}

// reporterFor returns an action that has hosts report, with the pillar of a play.
func reporterFor(ctx context.Context, play *action.BoundPlay) (*Action, error) {
	a, err := newAction(ctx, play)
	a.Play, a.Noop, a.function = &playbooks.Salt{}, false, reportOnly
	if options, ok := play.Action.(*playbooks.Salt); ok {
		a.Play, a.Override = options, mapFrom(options.Pillar)
	}
	return &a, err
}

// report has a host send its grains and run its mine functions. Its pillar gets
// the mine as it is and waits for no other host, since this is what fills the mine.
func (a Action) report(ctx context.Context, s remote.Session) (runner.Result, error) {
	if _, err := a.override(s.Host()); err != nil {
		// The play's pillar may need a value that is registered only later in the run.
		options := *a.Play
		options.Pillar = nil
		a.Play, a.Override = &options, nil
	}
	var asked atomic.Bool
	pillar, err := a.pillar(a.sharing.watchingRunner(ctx, &asked), s)
	if runner.StatusOf(err) == runner.Failed && err != nil && asked.Load() {
		return runner.Result{}, runner.Skipped.Errorf("its pillar needs more of the mine, so it reports when it is applied")
	} else if err != nil {
		return runner.Result{}, err
	}
	return a.run(ctx, s, pillar, &asker{sharing: a.sharing, host: s.Host()})
}

// watchingRunner returns a context in which pillar gets the mine as it is. It sets
// asked if any pillar calls the runner's mine.get.
func (m *minionCache) watchingRunner(ctx context.Context, asked *atomic.Bool) context.Context {
	return withRunner(ctx, func(q question) ([]byte, error) {
		asked.Store(true)
		return m.runnerAnswer(q)
	})
}

// gathering fills the mine before a play's first step, if the site's files read
// it. A host may also ask in a way that no file shows, so the function that this
// returns fills the mine after the first step in which one does.
func (s *sharing) gathering(ctx context.Context, take takeStep) takeStep {
	pending := func(h *inventory.Host) bool {
		return s.play.Live(h) && (!s.report(h).Reported() || s.mayHaveNewFunctions(h))
	}
	if slices.ContainsFunc(s.hosts, pending) && slices.ContainsFunc(s.play.Targets, s.play.Live) && s.usesMine() {
		s.gather(ctx, take)
	}
	return func(step action.Step) []runner.Outcome {
		outcomes := take(step)
		if s.asked.Load() && !s.gathered {
			s.gather(ctx, take)
		}
		return outcomes
	}
}

func (s *sharing) report(h *inventory.Host) *facts.Report { return s.gen.Reports.Get(facts.Salt, h.ID) }

func (s *sharing) gather(ctx context.Context, take takeStep) {
	s.gathered = true
	for _, peer := range s.peers {
		s.gatherNewFunctions(ctx, take, peer)
	}
	s.play.Gather(ctx, take, facts.Salt, Engine{}, s.peers, func(*inventory.Host) bool { return true })
}

// gatherTargets has the play's own hosts report, if they never have.
func (s *sharing) gatherTargets(ctx context.Context, take takeStep) {
	s.play.Gather(ctx, take, facts.Salt, Engine{}, s.peers[:1], func(h *inventory.Host) bool { return slices.Contains(s.play.Targets, h) })
}

// mayHaveNewFunctions reports whether pillar's files have changed since a host reported,
// or the inventory gives it a mine function that it has not run.
func (s *sharing) mayHaveNewFunctions(h *inventory.Host) bool {
	report := s.report(h)
	_, checked := s.defined[h.ID]
	untried := func(name string) bool { return !slices.Contains(report.Tried, name) }
	return report.Reported() && !checked && (report.Time.Before(s.pillarChanged()) || slices.ContainsFunc(inventoryFunctions(h), untried))
}

// inventoryFunctions returns the names in a host's variable mine_functions, as from a roster.
func inventoryFunctions(h *inventory.Host) []string {
	functions, _ := h.Vars["mine_functions"].(map[string]any)
	return slices.Collect(maps.Keys(functions))
}

// hasUnsentFunction reports whether a host's pillar has a mine function that it has never run.
func (s *sharing) hasUnsentFunction(h *inventory.Host, function string) bool {
	if !slices.Contains(s.defined[h.ID], function) {
		return false
	}
	last := s.parsed(h.ID)
	_, sent := last.entries[function]
	return !sent && !slices.Contains(last.from.Tried, function)
}

// gatherNewFunctions takes a step for a peer's hosts whose pillar has gained a mine
// function since they reported. Without it, the commit that adds a function and
// its reader would first give the reader an empty mine.
func (s *sharing) gatherNewFunctions(ctx context.Context, take takeStep, peer site.MatchedPlay) {
	hosts := slices.DeleteFunc(slices.Clone(peer.Matched), func(h *inventory.Host) bool { return !s.mayHaveNewFunctions(h) || !s.play.Live(h) })
	s.play.ByGeneration(peer, hosts, func(theirs *action.BoundPlay, err error) {
		if err == nil { // otherwise their own play reports the error
			s.gatherNewFunctionsOf(ctx, take, theirs)
		}
	})
}

func (s *sharing) gatherNewFunctionsOf(ctx context.Context, take takeStep, theirs *action.BoundPlay) {
	hosts := theirs.Targets
	a, err := reporterFor(ctx, theirs)
	if err != nil {
		return // their own play reports the error
	}
	defined := make([][]string, len(hosts))
	forAllAtOnce(hosts, func(i int, h *inventory.Host) {
		env, _ := a.env(h) // as in report, the play's pillar may have to be left out
		pillar, err := a.Pillars.For(ctx, h, env)
		if err == nil { // otherwise its last entries stand
			defined[i] = append(inventoryFunctions(h), pillar.Data.Child("mine_functions").Keys()...)
		}
	})
	step := action.Step{Name: theirs.Name + ", gathering", Action: action.Func(a.report), Gathers: true, Ungated: true}
	for i, h := range hosts {
		s.defined[h.ID] = defined[i]
		if slices.ContainsFunc(defined[i], func(name string) bool { return s.hasUnsentFunction(h, name) }) {
			step.Hosts = append(step.Hosts, h)
		}
	}
	if len(step.Hosts) > 0 {
		take(step)
	}
}
