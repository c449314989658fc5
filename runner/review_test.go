package runner_test

import (
	"context"
	"strings"
	"testing"

	"bridge/playbooks"
	"bridge/runner"
)

func TestAReviewJudgesABatchAgain(t *testing.T) {
	yielding := runner.ActionFunc(func(_ context.Context, task runner.Task) (runner.Result, error) {
		if task.Host.ID == "yields" {
			return runner.Result{}, &runner.YieldError{Err: runner.Skipped.Errorf("taken")}
		}
		return runner.Result{Status: runner.Changed}, nil
	})
	for _, c := range []struct {
		hosts, reviewed, last string
		limit                 float64
		ansible               *runner.AnsibleRules
	}{
		{"a b c d", "a|b c|", "changed", 0, nil},
		{"sickens b c", "sickens|", "blocked", 0, nil},
		{"a sickens c d", "a|sickens c|", "changed", 40, nil},
		{"a sickens c d", "a|sickens c|", "blocked", 40, &runner.AnsibleRules{}},
		{"sickens b c", "sickens|", "blocked", 100, &runner.AnsibleRules{}},
		{"leaves b c d e", "leaves|b|c d|", "changed", 0, nil},
		{"yields b c d", "yields b|", "changed", 0, nil},
	} {
		var reviewed string
		review := func(batch []runner.Outcome) (revised []runner.Outcome) {
			var ids []string
			for _, o := range batch {
				ids = append(ids, o.Host.ID)
				if o.Status = map[string]runner.Status{"sickens": runner.Failed, "leaves": runner.Disabled}[o.Host.ID]; o.Status != "" {
					revised = append(revised, o)
				}
			}
			reviewed += strings.Join(ids, " ") + "|"
			return revised
		}
		outcomes, _ := runner.Run(t.Context(), runner.Play{
			Hosts: hosts(c.hosts), Action: yielding, Serial: []playbooks.Batch{{Size: 1}, {Size: 2}}, MaxFailPercentage: &c.limit, Ansible: c.ansible, Review: review,
		}, runner.Options{})
		if last := string(outcomes[len(outcomes)-1].Status); reviewed != c.reviewed || last != c.last {
			t.Errorf("%s: reviewed %q and ended as %s, want %q and %s", c.hosts, reviewed, last, c.reviewed, c.last)
		}
		for _, o := range outcomes {
			if (o.Host.ID == "sickens") != (o.Status == runner.Failed) {
				t.Errorf("%s: %s is %s", c.hosts, o.Host.ID, o.Status)
			}
		}
	}
}
