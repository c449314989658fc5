package host

import (
	"context"

	"bridge/internal/action"
	"bridge/internal/remote"
	"bridge/runner"
)

// laneKey is the key of the lane in a context.
type laneKey struct{}

// laneOf returns the lane for the calls under a context. Outside BesideApplies that is 0, the lane of applies.
func laneOf(ctx context.Context) remote.Lane {
	lane, _ := ctx.Value(laneKey{}).(remote.Lane)
	return lane
}

// BesideApplies returns an action whose calls run in a host's first free lane, and not under its lock.
func BesideApplies(a action.Action) action.Action {
	return action.Func(func(ctx context.Context, s action.Session) (runner.Result, error) {
		for lane := remote.Lane(1); ; lane++ {
			result, err := a.Apply(context.WithValue(ctx, laneKey{}, lane), s)
			if runner.StatusOf(err) != runner.Busy || s.Sent() {
				return result, err
			} else if lane == remote.LastLane {
				return result, runner.Busy.Errorf("it is running %d other calls, which is the limit; wait for one to end", lane)
			}
		}
	})
}
