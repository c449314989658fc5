package host

import (
	"context"
	"io"
	"strings"
	"testing"

	"bridge/internal/action"
	"bridge/internal/remote"
	"bridge/lab/contract"
	"bridge/runner"
)

func TestABusyHostIsTriedInEachLaneUntilAJobIsSent(t *testing.T) {
	tries := 0
	a := BesideApplies(action.Func(func(ctx context.Context, s action.Session) (runner.Result, error) {
		tries++
		_, err := s.Run(ctx, remote.Job{Lane: laneOf(ctx)})
		return runner.Result{}, err
	}))
	busy := runner.Busy.Errorf("someone has it")
	_, err := a.Apply(t.Context(), &contract.Fake{Refusal: busy})
	if tries != 8 || runner.StatusOf(err) != runner.Busy || !strings.Contains(err.Error(), "8 other calls") {
		t.Errorf("after %d tries: %v", tries, err)
	}
	sent := &contract.Fake{Reply: func(remote.Job, io.Writer) (remote.Exit, error) { return remote.Exit{}, busy }}
	if _, err := a.Apply(t.Context(), sent); len(sent.Jobs) != 1 || sent.Jobs[0].Lane != 1 {
		t.Errorf("it sent %+v, and ended with %v", sent.Jobs, err)
	}
}
