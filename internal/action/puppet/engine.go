package puppet

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"sync"

	"bridge/internal/action"
	"bridge/internal/action/puppet/compiler"
	"bridge/internal/action/puppet/role"
	"bridge/internal/site"
	"bridge/inventory"
	"bridge/playbooks"
)

// Engine carries out puppet plays. Its fields are flags of the command line.
type Engine struct {
	Tags, SkipTags playbooks.Tags
	Debug          bool
}

// Check implements action.Engine.
func (Engine) Check(ctx context.Context, play *action.BoundPlay, codeIsFinal bool) error {
	g, options := play.Generation, play.Action.(*playbooks.Puppet)
	if g.Puppet == nil {
		return errors.New("this play runs Puppet, which is not configured; set puppet.code in bridge.yaml")
	}
	p := placeOf(g, options)
	if _, err := compiler.FindPuppet(); err != nil && p.onBastion {
		return cannotCompile(p, err)
	}
	if err := checkUnread(play); err != nil || !codeIsFinal {
		return err
	}
	m, err := masterOf(ctx, g, p)
	if err != nil {
		return err
	}
	if enc := encOf(g, m); enc != "" {
		if _, err := encCommand(g, enc); err != nil {
			return err
		}
	}
	if g.Puppet.Environments != "" {
		names, err := environmentNames(g)
		if err != nil || options.Environment == "" {
			return err // each host's environment is checked in its turn
		}
		if !slices.Contains(names, options.Environment) {
			return noEnvironment(g, options.Environment, "the play", names)
		}
	}
	env, err := snapshotEnvironment(ctx, g, options.Environment, m)
	if err != nil {
		return err
	}
	if err := refuseEyamlOnHosts(g, env); err != nil {
		return err
	}
	scope := describePlay(Engine{}, play).Scope
	for _, h := range play.Matched {
		if seen, _ := scope.Host(h); options.Manifest == "" && seen.Vars["manifest"] != nil {
			return nil // each host's manifest is checked in its turn
		}
	}
	_, err = env.findManifest(os.DirFS(env.Dir), options.Manifest)
	return err
}

// Load implements action.Engine.
func (e Engine) Load(ctx context.Context, play *action.BoundPlay) (action.Steps, error) {
	a, err := e.newAction(ctx, play)
	if err != nil {
		return nil, err
	}
	a.readAhead(ctx)
	a.forgetEnvironments()
	return gatherThenApply(play, a), nil
}

// newAction reads all that a play runs from.
func (e Engine) newAction(ctx context.Context, play *action.BoundPlay) (*Action, error) {
	return e.newActionFrom(ctx, play, snapshotEnvironment)
}

// describePlay returns an Action that can work out its hosts' options and facts, but not apply anything.
func describePlay(e Engine, play *action.BoundPlay) *Action {
	a := &Action{Settings: play.Settings, Play: play.Action.(*playbooks.Puppet), engine: e, play: play, gen: play.Generation}
	a.role, _ = role.Read(a.gen, play.MatchedPlay) // Check reports an error
	a.unlayered = a.gen.Scope(play.MatchedPlay)
	a.Noop, a.Scope = a.Noop || a.Play.Noop, a.unlayered.With(a.role.Defaults, a.role.Vars)
	return a
}

func (e Engine) newActionFrom(ctx context.Context, play *action.BoundPlay, read environmentReader) (_ *Action, err error) {
	a, g := describePlay(e, play), play.Generation
	if a.store, err = g.OpenSecrets(); err != nil {
		return nil, err
	}
	if a.recipient, err = g.Recipient(play.MatchedPlay); err != nil {
		return nil, err
	}
	if a.exchange, err = newExchange(play); err != nil {
		return nil, err
	}
	a.place = placeOf(g, a.Play)
	if a.master, err = masterOf(ctx, g, a.place); err != nil {
		return nil, err
	}
	if encOf(g, a.master) != "" {
		a.enc, err = site.Part(g, "puppet enc", func() (*classifier, error) { return newClassifier(ctx, g, a.master) })
		if err != nil {
			return nil, err
		}
	}
	a.fleetNames = sync.OnceValue(func() map[string]bool { return namesOf(g.Fleet.Hosts()) })
	a.fleetScopes = sync.OnceValue(a.describeFleet)
	if err := a.loadEnvironments(ctx, read); err != nil || a.master == nil {
		return a, err
	}
	a.compilers, err = a.openCompilers()
	return a, err
}

// readAhead runs the ENC and config_version as the play is loaded, so that their answers
// belong to the same reading as the code. It also warns of variables that have no effect.
func (a *Action) readAhead(ctx context.Context) {
	for _, h := range a.play.Targets {
		a.warnUnused(h)
		o, _ := a.optionsOf(a.gen.Trusted(h)) // its turn reports an error
		name := cmp.Or(o.environment, defaultEnvironment)
		if loaded := a.environments[name]; loaded.later != nil && !o.diff {
			continue
		}
		e, err := a.environment(name, "")
		if err == nil && e.configVersion != "" {
			e.version(ctx, name, a.gen.Warn)
		}
		if err == nil && o.diff {
			e.encrypted() // mask all its encrypted values, since a diff's removed line may hold one that this host does not look up
		}
	}
	a.askAhead(a.play.Targets)
}

// askAhead starts the ENC for those of some hosts that will have a turn.
func (a *Action) askAhead(hosts []*inventory.Host) {
	if a.enc == nil {
		return
	}
	var certnames []string
	for _, h := range hosts {
		o, err := a.optionsOf(a.gen.Trusted(h))
		if err == nil && (a.play.Live == nil || a.play.Live(h)) {
			certnames = append(certnames, o.certname)
		}
	}
	a.enc.askAhead(certnames)
}
