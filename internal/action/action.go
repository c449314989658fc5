package action

import (
	"context"

	"bridge/internal/record/inputs"
	"bridge/runner"
)

// A Session is how an action reaches its host, and says what the host's apply depends on.
type Session interface{ inputs.Session }

// An Action does a step's work in one host's turn. It is called concurrently,
// and its errors are as for runner.Action.
type Action interface {
	Apply(ctx context.Context, s Session) (runner.Result, error)
}

// A Tracked action calls its session's Declare before it changes a host, so that
// --changed can leave out the hosts for which nothing is new. Until that call it
// changes nothing on the bastion either.
type Tracked interface {
	Action
	// IsTracked reports whether this action declares its inputs. One that wraps another may not.
	IsTracked() bool
}

// A Foreseer is an Action that may know, with no login, what it would change on a host.
type Foreseer interface {
	// Foresee is as Apply in a dry run, for a session that reaches no host. What it cannot
	// tell is in the result's Unjudged, and if it can tell nothing, the status is Skipped.
	Foresee(ctx context.Context, s Session) (runner.Result, error)
}

// Func makes a function an Action.
type Func func(context.Context, Session) (runner.Result, error)

// Apply calls f.
func (f Func) Apply(ctx context.Context, s Session) (runner.Result, error) { return f(ctx, s) }

// Failing returns an action that fails each host without touching it.
func Failing(err error) Action { return failing{err} }

type failing struct{ err error }

func (f failing) Apply(context.Context, Session) (runner.Result, error) {
	return runner.Result{}, f.err
}

// Foresee returns the same error as Apply.
func (f failing) Foresee(ctx context.Context, s Session) (runner.Result, error) {
	return f.Apply(ctx, s)
}

// IsTracked is true, so that a plan names the error.
func (failing) IsTracked() bool { return true }
