package files

import (
	"cmp"
	"context"
	"strings"

	"bridge/internal/action"
	"bridge/inventory"
	"bridge/playbooks"
)

// Engine carries out files plays.
type Engine struct{}

// Check finds a missing source. One that depends on the host, or that will not
// decrypt, fails only the hosts that need it.
func (Engine) Check(_ context.Context, play *action.BoundPlay, codeIsFinal bool) error {
	store, err := play.Generation.OpenSecrets()
	if err != nil {
		return err
	}
	for _, f := range *play.Action.(*playbooks.Files) {
		if f.Absent() || strings.Contains(f.Src, "{{") {
			continue
		}
		_, err := store.Locate(f.Src)
		if err != nil && codeIsFinal {
			return err
		}
		if large, _ := store.Large(f.Src); large == "" {
			_, _ = store.Source(f.Src) // Reading it adds it to the mask, for the plays before this one too.
		}
	}
	return nil
}

// Load implements action.Engine.
func (Engine) Load(_ context.Context, play *action.BoundPlay) (action.Steps, error) {
	a, err := newAction(play)
	if err != nil {
		return nil, err
	}
	for _, h := range play.Targets {
		for _, src := range a.sources(h) {
			_, _ = a.read(src) // the host's turn reports what cannot be read
		}
	}
	return play.Step(a).Only(), nil
}

// Sends implements action.Sender.
func (Engine) Sends(play *action.BoundPlay) (map[string][]string, error) {
	a, err := newAction(play)
	if err != nil {
		return nil, err
	}
	sent := map[string][]string{}
	for _, h := range play.Matched {
		for _, src := range a.sources(h) {
			name, _ := a.Secrets.Locate(src)
			sent[h.ID] = append(sent[h.ID], cmp.Or(name, src))
		}
	}
	return sent, nil
}

// Confides implements action.Confider.
func (e Engine) Confides(_ context.Context, play *action.BoundPlay, to map[*inventory.Host]action.Confided) error {
	sent, err := e.Sends(play)
	for _, h := range play.Matched {
		for _, name := range sent[h.ID] {
			to[h][name] = ""
		}
	}
	return err
}

func newAction(play *action.BoundPlay) (_ *Action, err error) {
	a := &Action{Settings: play.Settings, Play: play.Source, Files: *play.Action.(*playbooks.Files)}
	a.Recipient, err = play.Generation.Recipient(play.MatchedPlay)
	if err != nil {
		return nil, err
	}
	a.Secrets, err = play.Generation.OpenSecrets()
	return a, err
}

// sources returns what the play names for a host, which is nothing if it refuses the host.
func (a *Action) sources(h *inventory.Host) (sources []string) {
	h, err := a.Recipient(h)
	if err != nil {
		return nil
	}
	files, err := a.For(h)
	if err != nil {
		files = a.Files // The sources stay as written, since a registered value is not known until its play has run.
	}
	for _, f := range files {
		if !f.Absent() {
			sources = append(sources, f.Src)
		}
	}
	return sources
}
