package record

import (
	"testing"

	"bridge/runner"
)

func TestAnOfflinePlanShowsOnlyTheLastCompileOfAHost(t *testing.T) {
	early := runner.Result{Status: runner.WouldChange, Unjudged: []string{"a Deferred value"}}
	early.Add(runner.Resource{Name: "File[/etc/peers]", Status: runner.WouldChange})
	run := &Run{Noop: true, Offline: true, FailOnDrift: true, Hosts: []Host{
		{Host: "lb", Result: early, Superseded: true}, {Host: "lb", Result: runner.Result{Status: runner.Unchanged}},
	}}
	if !run.Good() || len(run.Grouped())+len(run.UnjudgedGroups()) > 0 {
		t.Errorf("the plan shows %v and %v", run.Grouped(), run.UnjudgedGroups())
	}
	if run.Hosts[1].Unjudged = early.Unjudged; run.Good() {
		t.Error("--fail-on-drift passes a host that was not judged")
	}
}
