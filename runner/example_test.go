package runner_test

import (
	"context"
	"errors"
	"fmt"

	"bridge/inventory"
	"bridge/playbooks"
	"bridge/runner"
)

// A canary that fails closes the gate on the other hosts.
func ExampleRun() {
	outcomes, blocked := runner.Run(context.Background(), runner.Play{
		Hosts:             []*inventory.Host{{ID: "web01"}, {ID: "web02"}},
		Serial:            []playbooks.Batch{{Size: 1}},
		MaxFailPercentage: new(0.0),
		Action: runner.ActionFunc(func(context.Context, runner.Task) (runner.Result, error) {
			return runner.Result{}, errors.New("nginx did not start")
		}),
	}, runner.Options{Forks: 10})

	for _, o := range outcomes {
		fmt.Println(o.Host.ID, o.Status)
	}
	fmt.Println(blocked)
	// Output:
	// web01 failed
	// web02 blocked
	// the gate closed: 1 of 1 failed, and max_fail_percentage is 0
}
