package certificate

import (
	"context"
	"time"

	"bridge/internal/action"
	"bridge/internal/secrets/pki"
	"bridge/inventory"
	"bridge/playbooks"
	"bridge/runner"
)

// Engine carries out certificate plays.
type Engine struct{}

// Check implements action.Engine.
func (Engine) Check(_ context.Context, play *action.BoundPlay, _ bool) error {
	options := play.Action.(*playbooks.Certificate)
	if _, err := pki.Open(play.Generation.StateDir, options.CA); err != nil {
		return err
	}
	return checkNames(options.Names)
}

// Load implements action.Engine.
func (Engine) Load(_ context.Context, play *action.BoundPlay) (_ action.Steps, err error) {
	a := &Action{Settings: play.Settings, Play: play.Action.(*playbooks.Certificate)}
	if a.Recipient, err = play.Generation.Recipient(play.MatchedPlay); err != nil {
		return nil, err
	}
	a.CA, err = pki.Open(play.Generation.StateDir, a.Play.CA)
	return func(ctx context.Context, take func(action.Step) []runner.Outcome) error {
		if !play.Noop {
			if err := a.CA.RefreshCRL(ctx, time.Now()); err != nil {
				return err
			}
		}
		take(play.Step(a))
		return nil
	}, err
}

// Confides implements action.Confider.
func (Engine) Confides(_ context.Context, play *action.BoundPlay, to map[*inventory.Host]action.Confided) error {
	recipient, err := play.Generation.Recipient(play.MatchedPlay)
	if err != nil {
		return err
	}
	a := &Action{Settings: play.Settings, Play: play.Action.(*playbooks.Certificate)}
	for _, h := range play.Matched {
		trusted, refused := recipient(h)
		if refused != nil {
			continue
		}
		order, _, err := a.order(trusted)
		if err != nil {
			to[h].Doubt(err)
		}
		for _, name := range order.Names {
			to[h]["a certificate for "+name+" by "+play.Source] = ""
		}
	}
	return nil
}
