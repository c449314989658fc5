package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"bridge/internal/record"
	"bridge/runner"
)

var noon = time.Date(2026, 12, 25, 12, 0, 0, 0, time.UTC)

// runOf returns a run of n hosts, each with the result that f gives it.
func runOf(n int, f func(i int, host string) runner.Result) *record.Run {
	run := &record.Run{ID: "ID", Command: "run-all", Status: record.Failed, Started: noon, Finished: noon.Add(time.Minute)}
	for i := range n {
		host := fmt.Sprintf("web%03d", i)
		run.Hosts = append(run.Hosts, record.Host{Host: host, Result: f(i, host), Started: noon, Seconds: 1, Log: "/logs/" + host + ".log"})
	}
	return run
}

func recapOf(run *record.Run) string {
	var b strings.Builder
	Recap(&b, run, Style{})
	return b.String()
}

func TestRecapGroups(t *testing.T) {
	got := recapOf(runOf(1000, func(i int, host string) (r runner.Result) {
		switch {
		case i < 148:
			r.Status = runner.Changed
			r.Add(runner.Resource{Name: "File[/etc/motd]", Status: runner.Changed, Message: "for " + host})
		case i < 178:
			r.Status = runner.Failed
			r.Add(runner.Resource{Name: "Package[x]", Status: runner.Failed, Message: "no such package"})
			r.Add(runner.Resource{Name: "Service[x]", Status: runner.Failed, Message: "would not start"})
		case i < 180:
			r.Status, r.Reason = runner.Unreachable, fmt.Sprintf("dial tcp 10.0.0.%d:22: connection refused", i)
		case i == 180:
			r.Status, r.Reason = runner.Failed, "bad \x1b[2J\nbytes"
		default:
			r.Status = runner.Unchanged
		}
		return r
	}))
	want := `
failed on 30 hosts: web148, web149, web150, web151, web152 and 25 more
  Package[x]: no such package
  log: /logs/web148.log, and the others in /logs
failed web180
  bad \x1b[2J\nbytes
  log: /logs/web180.log
unreachable on 2 hosts: web178, web179
  as on web178: dial tcp 10.0.0.178:22: connection refused
  log: /logs/web178.log
  log: /logs/web179.log
Service[x] failed on 30 hosts
  would not start
File[/etc/motd] changed on 148 hosts
run ID failed in 60.0s: 31 failed, 2 unreachable, 148 changed, 819 unchanged
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestRecapStaysShortWhenNothingIsAlike(t *testing.T) {
	got := recapOf(runOf(1000, func(i int, _ string) runner.Result {
		return runner.Result{Status: runner.Failed, Reason: fmt.Sprint("error ", i), Resources: []runner.Resource{{Name: fmt.Sprint("File ", i), Status: runner.Changed}}}
	}))
	if lines := strings.Count(got, "\n"); lines > 90 || !strings.Contains(got, "and 980 other errors; bridge report --run ID") || !strings.Contains(got, "and 980 other resources") {
		t.Errorf("%d lines:\n%s", lines, got)
	}
}

func TestRecapGivesEachFailureItsReason(t *testing.T) {
	run := runOf(4, func(i int, host string) (r runner.Result) {
		r.Status = runner.Failed
		r.Add(runner.Resource{Name: "Exec[migrate]", Status: runner.Failed, Message: "returned 1", Output: "connecting\nno table on " + host})
		r.Add(runner.Resource{Name: "Package[x]", Status: runner.Failed, Message: []string{"not found for " + host, "the disk is full"}[i/3]})
		for n := range 12 {
			r.Skip(fmt.Sprintf("File[%d]", n))
		}
		r.Warn("$x is deprecated")
		r.Warn("$x is deprecated")
		return r
	})
	run.Left, run.Joined = []string{"old1", "old2"}, []string{"web003"}
	want := `
failed on 4 hosts: web000, web001, web002, web003
  Exec[migrate]: returned 1
  output on web000:
  | connecting
  | no table on web000
  log: /logs/web000.log, and the others in /logs
Package[x] failed on 3 hosts: web000, web001, web002
  as on web000: not found for web000
Package[x] failed on 1 host: web003
  the disk is full
skipped after a failure on 4 hosts
  File[0], File[1], File[2] and 9 more
warning on 4 hosts
  $x is deprecated
2 hosts left since the last run-all: old1, old2
1 host joined since the last run-all: web003
run ID failed in 60.0s: 4 failed
`
	if diff := cmp.Diff(want, recapOf(run)); diff != "" {
		t.Error(diff)
	}
	var page strings.Builder
	if err := HTML(&page, run, nil, &record.ChangeLog{}); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{"no table on web000", "the disk is full", "File[2] and 9 more", "$x is deprecated", "old1, old2"} {
		if !strings.Contains(page.String(), text) {
			t.Errorf("the page lacks %q", text)
		}
	}
}

func TestRecapSaysThatAFetchChangedNoHost(t *testing.T) {
	run := runOf(1, func(int, string) runner.Result {
		return runner.Result{Status: runner.Changed, Resources: []runner.Resource{{Name: "/tmp/x", Status: runner.Changed}}}
	})
	run.Command = "fetch"
	if got := recapOf(run); !strings.Contains(got, "/tmp/x fetched from 1 host") {
		t.Error(got)
	}
}

func TestRecapCountsGatheringOnlyWhereItAloneFailed(t *testing.T) {
	entry := func(host string, status runner.Status, gathering bool) record.Host {
		return record.Host{Host: host, Result: runner.Result{Status: status}, Gathering: gathering}
	}
	run := &record.Run{Hosts: []record.Host{
		entry("good", runner.Unchanged, true), entry("bad", runner.Failed, true), entry("peer", runner.Unchanged, true), entry("down", runner.Unreachable, true),
		entry("good", runner.Changed, false), entry("bad", runner.Failed, false),
	}}
	got := recapOf(run)
	if !strings.HasSuffix(got, ": 1 failed, 1 unreachable, 1 changed\n") {
		t.Error(got)
	}
}

func TestRecapOfAnOfflinePlan(t *testing.T) {
	run := runOf(3, func(i int, host string) runner.Result {
		r := runner.Result{Status: runner.WouldChange, Unjudged: []string{host + " has a Deferred value"}}
		r.Add(runner.Resource{Name: "File[/a]", Status: runner.WouldChange, Message: "changed", Diff: "-mode: 0600\n+mode: 0644\n"})
		r.Add(runner.Resource{Name: "File[/b]", Status: runner.WouldChange, Message: []string{"added", "removed"}[i/2]})
		return r
	})
	run.Command, run.Status, run.Noop, run.Offline = record.PlanCommand, record.OK, true, true
	want := `
File[/a] is changed in the catalog on 3 hosts: web000, web001, web002
  | -mode: 0600
  | +mode: 0644
File[/b] is added in the catalog on 2 hosts: web000, web001
File[/b] is removed in the catalog on 1 host: web002
cannot judge on 3 hosts: web000, web001, web002
  as on web000: web000 has a Deferred value
run ID ok in 60.0s: 3 would-change
`
	if diff := cmp.Diff(want, recapOf(run)); diff != "" {
		t.Error(diff)
	}
}

func TestRecapTellsCorrectiveChangesApart(t *testing.T) {
	got := recapOf(runOf(3, func(i int, _ string) runner.Result {
		return runner.Result{Status: runner.Changed, Resources: []runner.Resource{{Name: "File[/a]", Status: runner.Changed, Corrective: i == 2}}}
	}))
	want := `
File[/a] changed on 2 hosts: web000, web001
File[/a] changed (corrective) on 1 host: web002
1 corrective change on 1 host: web002
run ID failed in 60.0s: 3 changed
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
