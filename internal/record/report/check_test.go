package report

import (
	"strings"
	"testing"
	"time"

	"bridge/internal/record"
	"bridge/inventory"
	"bridge/runner"
)

func TestCheck(t *testing.T) {
	region := func(state inventory.RegionState) func(*record.Overview) {
		return func(o *record.Overview) { o.Regions = []inventory.Region{{Cloud: "rax", Region: "DFW", State: state}} }
	}
	for want, c := range map[string]struct {
		level  Level
		change func(*record.Overview)
	}{
		"OK - 1 of 2 hosts converged, 1 disabled, last run-all 5m ago | hosts=2 failing=0 overdue=0 disabled=1 restless=0 last_run_age=300s;;7200": {OK, func(*record.Overview) {}},

		"WARNING - 1 host failing (a) |":                    {Warning, func(o *record.Overview) { o.Hosts[0].Status = runner.Unreachable }},
		"WARNING - region rax/DFW is stale |":               {Warning, region(inventory.RegionStale)},
		"WARNING - the last run-all was interrupted |":      {Warning, func(o *record.Overview) { o.LastRun.Status = record.Interrupted }},
		`WARNING - the last run-all had an error: a/b\nc |`: {Warning, func(o *record.Overview) { o.LastRun.Errors = []string{"a|b\nc"} }},
		"WARNING - a certificate expires |":                 {Warning, func(o *record.Overview) { o.Warnings = []string{"a certificate expires"} }},
		"CRITICAL - region rax/DFW is missing |":            {Critical, region(inventory.RegionMissing)},
		"CRITICAL - no run-all has finished for 5m |":       {Critical, func(o *record.Overview) { o.Stalled = true }},
		"CRITICAL - 1 host not converged for over 2h (a), 1 host failing (a) |": {Critical, func(o *record.Overview) {
			o.Hosts[0].Status, o.Hosts[0].Overdue = runner.Failed, true
		}},
	} {
		o := &record.Overview{
			Time: noon.Add(5 * time.Minute), MaxAge: 7200, LastRun: &record.Summary{Status: record.OK, Finished: noon},
			Hosts: []record.Standing{{Host: "a", Status: runner.Changed}, {Host: "b", Status: runner.Disabled}},
		}
		c.change(o)
		if level, line := Check(o); level != c.level || !strings.HasPrefix(line, "BRIDGE "+want) {
			t.Errorf("got %d %q, want %d %q", level, line, c.level, want)
		}
	}
}
