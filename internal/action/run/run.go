// Package run is the engine that runs a shell command.
package run

import (
	"context"

	"bridge/internal/action"
	"bridge/internal/ansible/template"
	"bridge/playbooks"
	"bridge/runner"
)

// Engine carries out run plays.
type Engine struct {
	// AdHoc runs the command as it was typed, with no {{ variables }}, and beside
	// whatever else is running on the host.
	AdHoc bool
}

// Check implements action.Engine. A command needs nothing but its playbook.
func (Engine) Check(context.Context, *action.BoundPlay, bool) error { return nil }

// Load implements action.Engine.
func (e Engine) Load(_ context.Context, play *action.BoundPlay) (action.Steps, error) {
	step := play.Step(action.Func(func(ctx context.Context, s action.Session) (runner.Result, error) { return e.apply(ctx, s, play) }))
	// Every kick runs the bastion's read_only commands, even during another run.
	step.Unlocked = e.AdHoc || play.ReadOnly && play.OnBastion()
	return step.Only(), nil
}

func (e Engine) apply(ctx context.Context, s action.Session, play *action.BoundPlay) (_ runner.Result, err error) {
	if play.Noop && !play.ReadOnly {
		return runner.Result{Status: runner.Skipped, Reason: "a command does not run under --noop unless it is read_only"}, nil
	}
	command := action.Command{Line: play.Action.(*playbooks.Run).Command}
	if !e.AdHoc {
		if command.Line, err = template.Command(command.Line, play.Vars(s.Host())); err != nil {
			return runner.Result{}, err
		}
	}
	if play.Register != "" {
		command.Capture = func(output string) { play.Registered[play.Register] = output }
	}
	result, err := command.Apply(ctx, s)
	if result.Status == runner.Unchanged && !play.ReadOnly {
		result.Status, result.Changed = runner.Changed, 1
	}
	return result, err
}
