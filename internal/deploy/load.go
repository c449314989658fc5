package deploy

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"bridge/internal/action"
	"bridge/internal/code/refs"
	"bridge/internal/site"
	"bridge/inventory"
	"bridge/runner"
)

// A loadedPlay is a play that has read all that it runs from.
type loadedPlay struct {
	*action.BoundPlay
	steps action.Steps
	refs  map[*inventory.Host]string // of the hosts that do not run from the live checkout

	endedPins map[string]*refs.Pin     // by host ID
	repinned  map[*inventory.Host]bool // those whose pin has changed since, and which had no turn
	only      string                   // if set, the one step that is taken, apart from those that gather
	undoes    bool                     // it is a rollback
}

// load has the engines read what some plays run from, before any of them starts.
func (p *playbookRun) load(plays []site.MatchedPlay) ([]*loadedPlay, error) {
	chosen, err := p.chooser()
	if err != nil {
		return nil, err
	}
	gen := p.gen
	_, secretsErr := gen.OpenSecrets()
	if secretsErr != nil && p.broken == nil {
		return nil, secretsErr
	}
	var loaded []*loadedPlay
	for _, planned := range plays {
		// The files may have changed since the run was validated.
		err := gen.CheckUnread(planned)
		if err != nil && p.broken == nil {
			return nil, fmt.Errorf("%s: %w", planned.Source, err)
		}
		play := p.newPlay(gen, planned, chosen)
		loaded = append(loaded, play)
		if len(play.Targets) > 0 && p.blocked == "" && !p.stopped() {
			if play.steps, err = p.loadRefs(play); err != nil {
				return nil, err
			}
			p.prepareRollback(play)
		}
	}
	return loaded, nil
}

func (p *playbookRun) newPlay(gen *site.Generation, planned site.MatchedPlay, chosen func(*inventory.Host) bool) *loadedPlay {
	return &loadedPlay{repinned: map[*inventory.Host]bool{}, BoundPlay: &action.BoundPlay{
		ID:          fmt.Sprintf("%q %q %d", p.recordKey(), planned.Name, planned.Namesakes),
		MatchedPlay: planned, Generation: gen, Targets: p.targets(planned, chosen), Live: p.live, Sharing: &p.sharing, Limited: p.Limit != "",
		Settings:     action.Settings{Noop: p.Noop, Diff: p.Diff, Preview: p.Kind == Plan, Offline: p.Offline, Environment: p.Environment, Registered: map[string]string{}, Scope: gen.Scope(planned)},
		GenerationOf: func(h *inventory.Host) (*site.Generation, error) { return p.generationOf(gen, h, chosen(h)) },
		Visit: func(ctx context.Context, h *inventory.Host, timeout time.Duration, a action.Action) runner.Result {
			return p.visit(ctx, visit{gen: gen, play: planned, host: h, action: a, timeout: timeout, log: io.Discard, guarded: !p.NoConfirmLogin})
		},
	}}
}

// reload loads a play again for some of its hosts, from a generation and with the pins
// as they are now. A host that the generation's inventory lacks is left out.
func (p *playbookRun) reload(old *loadedPlay, gen *site.Generation, hosts []*inventory.Host) *loadedPlay {
	inGeneration := func(hosts []*inventory.Host) (found []*inventory.Host) {
		for _, h := range hosts {
			if h = gen.Fleet.Host(h.ID); h != nil {
				found = append(found, h)
			}
		}
		return found
	}
	planned, wanted := old.MatchedPlay, map[*inventory.Host]bool{}
	planned.Matched = inGeneration(planned.Matched)
	for _, h := range inGeneration(hosts) {
		wanted[h] = true
	}
	play := p.newPlay(gen, planned, func(h *inventory.Host) bool { return wanted[h] })
	play.Registered, play.only, play.undoes, play.steps = old.Registered, old.only, old.undoes, action.NoSteps
	err := gen.AddNewPins()
	if err == nil && len(play.Targets) > 0 {
		play.steps, err = p.loadRefs(play)
		p.prepareRollback(play)
	}
	if err != nil {
		play.steps = play.Step(action.Failing(err)).Only()
	}
	return play
}

// loadRefs loads a play once for each ref that its hosts run from. A ref that
// cannot be had fails its own hosts alone.
func (p *playbookRun) loadRefs(play *loadedPlay) (action.Steps, error) {
	p.recognise(play.Generation, play.Targets)
	split, err := p.splitByRef(play)
	if err != nil {
		return nil, err
	}
	if split == nil {
		return p.loadSteps(p.Engines[play.Kind], play.BoundPlay), nil
	}
	p.concealOldSecrets(play)
	play.Split, play.Dropped = len(split) > 1, map[*inventory.Host]bool{}
	var parts []*part
	for _, hosts := range split {
		own := *play.BoundPlay
		own.Targets = slices.Clip(hosts)
		if own.Generation, err = p.generationOf(play.Generation, hosts[0], true); err != nil {
			parts = append(parts, &part{play: &own, steps: own.Step(action.Failing(err)).Only()})
		} else {
			parts = append(parts, &part{play: &own, steps: p.loadSteps(p.Engines[play.Kind], &own)})
		}
	}
	return mergeSteps(play.BoundPlay, parts), nil
}

func (p *playbookRun) loadSteps(engine action.Engine, play *action.BoundPlay) action.Steps {
	p.learnSecrets(play)
	if err := engine.Check(p.untilStop, play, true); err != nil {
		return play.Step(action.Failing(err)).Only()
	}
	steps, err := engine.Load(p.untilStop, play)
	if err != nil {
		return play.Step(action.Failing(err)).Only()
	}
	return steps
}

// concealOldSecrets masks the secrets that hosts may have from the live checkout
// or their pin, since the diff to another ref would show them.
func (p *playbookRun) concealOldSecrets(play *loadedPlay) {
	engine, conceals := p.Engines[play.Kind].(action.Concealer)
	usual := *play.BoundPlay
	usual.Targets = slices.DeleteFunc(slices.Clone(play.Targets), func(h *inventory.Host) bool { return play.refs[h] == "" })
	if !conceals || !p.Diff || len(usual.Targets) == 0 {
		return
	}
	engine.Conceal(p.untilStop, &usual)
	usual.GenerationOf = func(h *inventory.Host) (*site.Generation, error) { return play.Generation.For(p.untilStop, h) }
	usual.ByGeneration(usual.MatchedPlay, usual.Targets, func(theirs *action.BoundPlay, err error) {
		if err == nil && theirs.Generation.IsAtRef() {
			engine.Conceal(p.untilStop, theirs)
		}
	})
}

// learnSecrets masks the values that other engines put on hosts, since a play
// may print a file that holds one.
func (p *playbookRun) learnSecrets(play *action.BoundPlay) {
	for kind, engine := range p.Engines {
		decrypter, ok := engine.(action.Decrypter)
		if ok && kind != play.Kind && !play.OnBastion() {
			decrypter.LearnSecrets(p.untilStop, play.Generation)
		}
	}
}
