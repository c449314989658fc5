package host

import (
	"context"

	"bridge/internal/action"
	"bridge/internal/remote"
	"bridge/runner"
)

// A laneSession runs its jobs in a given lane. Other sessions use lane 0, which is for applies.
type laneSession struct {
	action.Session
	lane remote.Lane
}

func (s laneSession) Run(ctx context.Context, job remote.Job) (remote.Exit, error) {
	job.Lane = s.lane
	return s.Session.Run(ctx, job)
}

func laneOf(s remote.Session) remote.Lane {
	in, _ := s.(laneSession)
	return in.lane
}

// BesideApplies returns an action that runs in a host's first free lane, and not under its lock.
func BesideApplies(a action.Action) action.Action {
	return action.Func(func(ctx context.Context, s action.Session) (runner.Result, error) {
		for lane := remote.Lane(1); ; lane++ {
			result, err := a.Apply(ctx, laneSession{s, lane})
			if runner.StatusOf(err) != runner.Busy || s.Sent() {
				return result, err
			} else if lane == remote.LastLane {
				return result, runner.Busy.Errorf("it is running %d other calls, which is the limit; wait for one to end", lane)
			}
		}
	})
}
