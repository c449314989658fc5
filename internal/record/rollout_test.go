package record

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"bridge/runner"
)

func TestOnlyOlderRunsHearOfAClaim(t *testing.T) {
	dir := t.TempDir()
	take := func() *Rank {
		rank, err := TakeRank(dir)
		if err != nil {
			t.Fatal(err)
		}
		return rank
	}
	take().own.Close() // as when a run is killed
	older, middle, newer := take(), take(), take()
	if err := middle.Claim(Claim{Run: "middle", Host: "a"}); err != nil {
		t.Fatal(err)
	}
	middle.Close()
	for rank, want := range map[*Rank]int{older: 1, newer: 0} {
		if claims, err := rank.Newer("a"); len(claims) != want || err != nil {
			t.Errorf("got %v, %v; want %d", claims, err, want)
		}
		rank.Close()
	}
	if left, _ := filepath.Glob(filepath.Join(dir, claimsDir, "*")); len(left) > 0 {
		t.Error("left behind:", left)
	}
}

func TestTheLastGoodRevision(t *testing.T) {
	turn := func(status runner.Status, revision string) Turn {
		return Turn{Host: Host{Host: "a", Result: runner.Result{Status: status, Revision: revision}}}
	}
	trial, asIs, held := turn(runner.Changed, "new"), turn(runner.Skipped, ""), turn(runner.Unchanged, "new")
	trial.Unproven, asIs.SameSince, asIs.SameAt, held.Held = true, time.Now(), "new", true
	for name, c := range map[string]struct {
		turns []Turn
		want  string
	}{
		"converged":         {[]Turn{turn(runner.Changed, "new")}, "new"},
		"left as it is":     {[]Turn{asIs}, "new"},
		"a later play fail": {[]Turn{turn(runner.Changed, "new"), turn(runner.Failed, "new")}, "old"},
		"a trial":           {[]Turn{trial}, "old"},
		"held":              {[]Turn{held}, "old"},
	} {
		var s State
		s.Add("1", "p", []Turn{turn(runner.Changed, "old")}, time.Now())
		s.Add("2", "p", c.turns, time.Now())
		if got := s.Hosts["a"]["p"].LastGood(); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestTheStoredFilesOfARollout(t *testing.T) {
	const dir = "testdata/rollout"
	state, stateErr := ReadState(dir)
	run, runErr := Load(dir)
	claims, err := os.Open(dir + "/claims.jsonl")
	if stateErr != nil || runErr != nil || err != nil {
		t.Fatal(stateErr, runErr, err)
	}
	defer claims.Close()
	got := []any{
		state.Hosts["a"]["site.yaml"].LastGood(), state.Hosts["b"]["site.yaml"].LastGood(), readLines[Claim](claims)[0].Code,
		run.Hosts[1].AfterPause, run.Hosts[2].Yielded, run.Hosts[3].SameAt, run.Pauses[0].Passed,
	}
	want := []any{"bd61b5eae5/54359f60", "461f0ce01f/bf0ef540", true, true, true, "e00c61186d/54359f60", []string{"d"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
