package report

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"bridge/internal/record"
	"bridge/runner"
)

func TestTimelineHasALaneForEachFork(t *testing.T) {
	run := runOf(100, func(int, string) runner.Result { return runner.Result{Status: runner.Unchanged} })
	for i := range run.Hosts {
		run.Hosts[i].Started = noon.Add(time.Duration(i/10) * time.Second)
	}
	run.Hosts = append(run.Hosts, run.Hosts[0]) // a second play with the same name
	plays := timelines(run)
	if len(plays) != 2 || len(plays[0].Lanes) != 10 || len(plays[0].Lanes[9]) != 10 || plays[0].Lanes[0][6].Left != 10 {
		t.Errorf("%+v", plays)
	}
}

func TestGridShowsTheWorstPlayAndPutsTroubleFirst(t *testing.T) {
	entry := func(host string, s runner.Status) record.Host {
		return record.Host{Host: host, Result: runner.Result{Status: s}}
	}
	var got [][]runner.Status
	for _, r := range grid([]*record.Run{
		{Hosts: []record.Host{entry("a", runner.Changed), entry("b", runner.Timeout)}},
		{Hosts: []record.Host{entry("a", runner.Unchanged), entry("c", runner.Failed), entry("c", runner.Changed)}},
	}) {
		got = append(got, r.Cells)
	}
	if diff := cmp.Diff([][]runner.Status{{"", runner.Failed}, {runner.Timeout, ""}, {runner.Changed, runner.Unchanged}}, got); diff != "" {
		t.Error(diff)
	}
}
