package salt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"bridge/internal/action"
	"bridge/internal/action/salt/mine"
	"bridge/internal/action/salt/pillar"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/trees"
	"bridge/internal/ansible/template"
	"bridge/internal/record/facts"
	"bridge/internal/site"
	"bridge/internal/text/plain"
	"bridge/inventory"
)

// A standIn does for one generation what a master would.
type standIn struct {
	pillars *pillar.Pillars
	minions *mine.Cache

	tried     sync.Map // the hosts and environments whose pillar bridge check has tried
	peerLanes sync.Map // by host ID, a channel with an item for each peer call that the host is running
}

func open(g *site.Generation) (*standIn, error) {
	return site.Part(g, "salt", func() (*standIn, error) {
		pillars, err := pillar.Open(g)
		if err != nil {
			return nil, err
		}
		minions := mine.NewCache(g, pillars)
		pillars.Runners = minions.AnswerRunner
		return &standIn{pillars: pillars, minions: minions}, nil
	})
}

// OpenPillars returns what makes the pillar of a generation's hosts.
func OpenPillars(g *site.Generation) (*pillar.Pillars, error) {
	m, err := open(g)
	if err != nil {
		return nil, err
	}
	return m.pillars, nil
}

// Select returns the hosts that a target of some kind matches, without touching
// one. It warns of those for which it cannot tell.
func Select(g *site.Generation, text, kind string) ([]*inventory.Host, error) {
	m, err := open(g)
	if err != nil {
		return nil, err
	}
	return m.minions.Select(text, kind)
}

// Accept returns the change in a host's trusted grains that its last call found, or nil.
// Unless noop is set, it accepts the new values.
func Accept(g *site.Generation, h *inventory.Host, noop bool) (*facts.Waiting, error) {
	if g.Salt == nil {
		return nil, nil
	}
	m, err := open(g)
	if err != nil {
		return nil, err
	}
	return m.pillars.Accept(h, noop)
}

// Engine carries out salt plays.
type Engine struct{}

// Check implements action.Engine.
func (Engine) Check(ctx context.Context, play *action.BoundPlay, codeIsFinal bool) error {
	if !codeIsFinal && play.Generation.Salt != nil {
		return nil
	}
	m, err := open(play.Generation)
	if err != nil {
		return err
	}
	code, options := m.pillars.Code, optionsOf(play)
	if _, err := code.Snapshot(ctx); err != nil {
		return err
	}
	return errors.Join(code.CheckSaltenv(options.Saltenv), code.CheckPillarenv(options.Pillarenv), template.Check(pydata.MapFromYAML(options.Pillar).Plain()))
}

// Lint implements action.Linter. It also makes the pillar of each enabled host, with no login.
func (Engine) Lint(ctx context.Context, play *action.BoundPlay) ([]string, error) {
	g, options := play.Generation, optionsOf(play)
	if g.Salt == nil {
		return nil, nil
	}
	if err := trees.Lint(g, play.MatchedPlay); err != nil {
		return nil, err
	}
	m, err := open(g)
	if err != nil {
		return nil, err
	}
	hosts := slices.DeleteFunc(slices.Clone(play.Matched), func(h *inventory.Host) bool {
		reason, _ := g.Fleet.Disabled(h)
		_, tried := m.tried.LoadOrStore(fmt.Sprintln(h.ID, options.Saltenv, options.Pillarenv, len(options.States) > 0), true)
		return reason != "" || tried && options.Pillar == nil
	})
	return nil, m.pillars.Try(ctx, play, hosts, func(h *inventory.Host) (pillar.Env, error) { return envOf(options, play.Settings, h) })
}

// Load implements action.Engine. A salt play has one step, after any that gather for the mine.
func (Engine) Load(ctx context.Context, play *action.BoundPlay) (action.Steps, error) {
	a, err := newAction(ctx, play)
	return func(ctx context.Context, take takeStep) error {
		a.sharing.Gathering(ctx, take)(play.Step(a))
		return nil
	}, err
}

// Conceal implements action.Concealer. Making a pillar masks its secrets.
func (Engine) Conceal(ctx context.Context, play *action.BoundPlay) {
	if m, err := open(play.Generation); err == nil {
		m.pillars.GuessAll(ctx, play.Targets)
	}
}

// WarnOfReaders implements action.Sharer. A dry run calls mine functions, but on hosts that its states have not changed.
func (Engine) WarnOfReaders(g *site.Generation, reach action.Reach) {
	if hosts, names := reach.Readers(g, facts.Salt); len(hosts) > 0 && len(reach.Hosts) > 0 {
		g.Warn(fmt.Sprintf("the change may also reach %s through the mine (%s), which this plan cannot follow in full; check what it does to those entries", plain.Some(hosts), plain.Some(names)))
	}
}

// GrainsEngine only asks hosts for their grains and settings, as a first apply does.
type GrainsEngine struct {
	Engine
	Refresh bool // replace the trusted grains that are cached
}

// Load implements action.Engine.
func (e GrainsEngine) Load(ctx context.Context, play *action.BoundPlay) (action.Steps, error) {
	a, err := newAction(ctx, play)
	return a.grainsStep(play.Name, play.Targets, e.Refresh).Only(), err
}
