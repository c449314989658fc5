package puppet

import (
	"cmp"
	"context"
	"errors"

	"bridge/internal/action"
	"bridge/internal/site"
	"bridge/playbooks"
)

// Engine carries out puppet plays.
type Engine struct{}

// Check implements action.Engine.
func (Engine) Check(_ context.Context, play *action.Play, codeIsFinal bool) error {
	if play.Generation.Puppet == nil {
		return errors.New("this play runs Puppet, which is not configured; set puppet.code in bridge.yaml")
	}
	if !codeIsFinal {
		return nil
	}
	_, err := newAction(play)
	return err
}

// Load implements action.Engine.
func (Engine) Load(ctx context.Context, play *action.Play) (action.Steps, error) {
	a, err := loadAction(ctx, play)
	return gatherThenApply(play, a), err
}

// Lint implements action.Linter.
func (Engine) Lint(_ context.Context, play *action.Play) ([]string, error) {
	g := play.Generation
	if g.Puppet == nil {
		return nil, nil
	}
	return lintCollectors(g, append([]string{g.Puppet.Code}, g.Puppet.Modules...)), nil
}

// loadAction returns an action with all that it runs from.
func loadAction(ctx context.Context, play *action.Play) (*Action, error) {
	a, err := newAction(play)
	if err != nil {
		return nil, err
	}
	if a.Secrets, err = play.Generation.OpenSecrets(); err != nil {
		return nil, err
	}
	if a.exchange, err = newExchange(play); err != nil {
		return nil, err
	}
	a.Snapshot, err = play.Generation.Snapshot(ctx, "puppet", a.Layout.Sources())
	return a, err
}

// newAction returns an action that still needs its secrets and its snapshot.
func newAction(play *action.Play) (_ *Action, err error) {
	options, cfg := play.Action.(*playbooks.Puppet), play.Generation.Puppet
	a := &Action{Settings: play.Settings, Play: options, environment: cmp.Or(options.Environment, "production")}
	a.Noop = a.Noop || options.Noop
	code := Code{Dir: cfg.Code, Manifest: cfg.Manifest, Modules: cfg.Modules, HieraConfig: cfg.HieraConfig}
	if a.Layout, err = site.Part(play.Generation, "puppet", code.Layout); err != nil {
		return nil, err
	}
	a.manifest, err = a.Layout.Manifest(options.Manifest)
	return a, err
}
