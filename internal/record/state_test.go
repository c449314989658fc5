package record

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"bridge/runner"
)

var noon = time.Date(2026, 12, 25, 12, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return noon.Add(time.Duration(n) * time.Minute) }

// add gives host a the results of a playbook's plays, which ended at a minute.
func add(s *State, playbook string, at int, results ...runner.Result) {
	var turns []Turn
	for _, r := range results {
		turns = append(turns, Turn{Host: Host{Host: "a", Result: r}, Ended: minute(at), Refused: strings.HasPrefix(r.Reason, "on the host")})
	}
	s.Add(fmt.Sprint("run", at), playbook, turns, minute(1000))
}

func good(revision string, changed ...string) runner.Result {
	r := runner.Result{Status: runner.Changed, Revision: revision}
	for _, name := range changed {
		r.Add(runner.Resource{Name: name, Status: runner.Changed})
	}
	return r
}

var (
	bad      = runner.Result{Status: runner.Failed, Reason: "broken", Revision: "bad"}
	disabled = runner.Result{Status: runner.Disabled, Reason: "in group disabled"}
	skipped  = runner.Result{Status: runner.Skipped, Reason: "no role"}
	partial  = runner.Result{Status: runner.Changed, Revision: "r2", Partial: true}
	refused  = runner.Result{Status: runner.Disabled, Reason: "on the host: restore"}
)

func fleetOf(m Member) Fleet { return Fleet{Members: map[string]Member{"a": m}} }

func TestStanding(t *testing.T) {
	one, two := Member{Playbooks: []string{"apply"}}, Member{Playbooks: []string{"apply", "run"}}
	// Each history follows a good apply of r1 at minute 0. It is now minute 200,
	// and a host is overdue after 120.
	for name, c := range map[string]struct {
		member  Member
		history func(*State)
		want    string
	}{
		"fresh": {one, func(s *State) { add(s, "apply", 190, good("r2")) }, "changed 190 r2"},
		"a command succeeds after a failed apply in one playbook": {one,
			func(s *State) { add(s, "apply", 190, bad, good("")) }, "failed 0 r1 overdue"},
		"a command succeeds after a failed apply in another": {two,
			func(s *State) { add(s, "apply", 190, bad); add(s, "run", 195, good("")) }, "failed 0 r1 overdue"},
		"only the command still runs": {two, func(s *State) { add(s, "run", 195, good("")) }, "changed 0 r1 overdue"},
		"a new playbook":              {two, func(s *State) { add(s, "apply", 190, good("r2")) }, "never never r2"},
		"it has no role in one play":  {one, func(s *State) { add(s, "apply", 190, good("r2"), skipped) }, "changed 190 r2"},
		"it has no role in one playbook": {two,
			func(s *State) { add(s, "apply", 190, good("r2")); add(s, "run", 190, skipped) }, "changed 190 r2"},
		"it failed, and then lost its roles": {one,
			func(s *State) { add(s, "apply", 10, bad); add(s, "apply", 190, skipped) }, "skipped never "},
		"a failed playbook no longer matches": {one,
			func(s *State) { add(s, "run", 180, bad); add(s, "apply", 190, good("r2")) }, "changed 190 r2"},
		"a kick mends it, and then the slow run reports": {one,
			func(s *State) { add(s, "apply", 190, good("r2")); add(s, "apply", 180, bad) }, "changed 190 r2"},
		"a kick breaks it, and then the slow run reports": {one,
			func(s *State) { add(s, "apply", 190, bad); add(s, "apply", 180, good("r1")) }, "failed 180 r1"},
		"the clock was put back": {one,
			func(s *State) { add(s, "apply", 9999, bad); add(s, "apply", 190, good("r2")) }, "changed 190 r2"},
		"a partial apply": {one, func(s *State) { add(s, "apply", 190, partial) }, "changed 0 r1 overdue"},
		"a partial apply after a failure": {one,
			func(s *State) { add(s, "apply", 180, bad); add(s, "apply", 190, partial) }, "failed 0 r1 overdue"},
		"enabled again": {one, func(s *State) { add(s, "apply", 190, disabled) }, "changed 0 r1 overdue"},
		"disabled": {Member{Playbooks: one.Playbooks, Disabled: &Disabled{}},
			func(s *State) { add(s, "apply", 10, disabled); add(s, "apply", 190, disabled) }, "disabled 0 r1 since 10"},
		"disabled on the host, where commands still run": {two,
			func(s *State) { add(s, "apply", 10, refused); add(s, "run", 190, good("")) }, "disabled 0 r1 since 10"},
		"stopped":                   {Member{Playbooks: one.Playbooks, Stopped: true}, func(*State) {}, "stopped 0 r1"},
		"an unlisted apply is good": {one, func(s *State) { add(s, Unlisted, 190, good("r2")) }, "changed 0 r2 overdue"},
		"an unlisted apply fails":   {one, func(s *State) { add(s, Unlisted, 190, bad) }, "failed 0 r1 overdue"},
		"an unlisted apply fails, and a run follows": {one,
			func(s *State) { add(s, Unlisted, 180, bad); add(s, "apply", 190, good("r2")) }, "changed 190 r2"},
		"a new playbook has failed for a while": {two,
			func(s *State) { add(s, "run", 10, bad); add(s, "run", 190, bad); add(s, "apply", 190, good("r1")) }, "failed never r1 overdue"},
	} {
		var s State
		add(&s, "apply", 0, good("r1"))
		c.history(&s)
		h := s.Overview(fleetOf(c.member), minute(200), 2*time.Hour).Hosts[0]
		success := "never"
		if !h.LastSuccess.IsZero() {
			success = fmt.Sprint(h.LastSuccess.Sub(noon).Minutes())
		}
		got := fmt.Sprint(h.Status, " ", success, " ", h.Revision)
		if h.Overdue {
			got += " overdue"
		}
		if h.Disabled != nil {
			got += fmt.Sprint(" since ", h.Disabled.Since.Sub(noon).Minutes())
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestRestlessResources(t *testing.T) {
	var s State
	var many []string
	for i := range 500 {
		many = append(many, fmt.Sprint("A", i))
	}
	fleet := fleetOf(Member{Playbooks: []string{"p"}})
	for i, step := range []struct {
		result runner.Result
		want   int
	}{
		{good("", "Exec[x]", "File[y]"), 0},
		{good("", append(many, "Exec[x]")...), 0},
		{runner.Result{Status: runner.Unreachable}, 0},
		{good("", "Exec[x]", "File[y]"), 1},
		{good(""), 0},
	} {
		add(&s, "p", i, step.result)
		if got := s.Overview(fleet, noon, time.Hour).Restless; len(got) != step.want || len(s.Hosts["a"]["p"].Streaks) > maxStreaks {
			t.Errorf("after run %d: %v", i, got)
		}
	}
}

func TestAHostLeavesOnlyAFleetThatIsKnownInFull(t *testing.T) {
	var s State
	add(&s, "p", 0, bad)
	for _, c := range []struct {
		partial bool
		want    int
	}{{true, 1}, {false, 0}} {
		fleet := Fleet{Partial: c.partial}
		shown := len(s.Overview(fleet, noon, time.Hour).Hosts)
		s.Prune(fleet)
		if diff := cmp.Diff([]int{c.want, c.want}, []int{shown, len(s.Hosts)}); diff != "" {
			t.Errorf("partial %v: %s", c.partial, diff)
		}
	}
}

func TestOverlappingUpdatesLoseNothing(t *testing.T) {
	dir := t.TempDir()
	var wg sync.WaitGroup
	for i := range 16 {
		wg.Go(func() {
			if err := UpdateState(dir, nil, func(s *State) { add(s, fmt.Sprint(i), i, good("")) }); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if s, err := ReadState(dir); err != nil || len(s.Hosts["a"]) != 16 {
		t.Errorf("%+v, %v", s, err)
	}
}

func TestUpdateReplacesADamagedStateButNotANewerOne(t *testing.T) {
	for text, replaced := range map[string]bool{`{"format":1,"hos`: true, `{"format":2}`: false} {
		dir, warned := t.TempDir(), false
		if err := os.WriteFile(filepath.Join(dir, stateName), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		err := UpdateState(dir, func(string) { warned = true }, func(*State) {})
		after, _ := os.ReadFile(filepath.Join(dir, stateName))
		if warned != replaced || (err == nil) != replaced || (string(after) != text) != replaced {
			t.Errorf("%s became %s; warned %v, error %v", text, after, warned, err)
		}
	}
}

func TestADryRunInARealRunKeepsItsReason(t *testing.T) {
	var s State
	add(&s, "apply", 0, runner.Result{Status: runner.Unchanged}, runner.Result{Status: runner.Unchanged, Held: true, Reason: "noop = true"})
	add(&s, "run", 1, good(""))
	h := s.Overview(fleetOf(Member{Playbooks: []string{"run", "apply"}}), minute(2), time.Hour).Hosts[0]
	if !h.Held || h.Reason != "noop = true" {
		t.Errorf("got %+v", h)
	}
}

func TestASupersededEntryShowsOnlyItsChanges(t *testing.T) {
	first := Host{Host: "a", Result: good("r1", "File[x]"), Superseded: true}
	first.Status = runner.Failed
	first.Add(runner.Resource{Name: "Exec[y]", Status: runner.Failed})
	second := Host{Host: "a", Result: runner.Result{Status: runner.Unchanged}}
	run := Run{Hosts: []Host{first, second}}
	want := []Group{{Status: runner.Changed, Resource: "File[x]", Hosts: []string{"a"}}}
	if diff := cmp.Diff(want, run.Grouped()); diff != "" || !run.Good() {
		t.Errorf("good %v: %s", run.Good(), diff)
	}
	var s State
	s.Add("run", "p", []Turn{{Host: first, Ended: noon}}, noon)
	s.Add("run", "p", []Turn{{Host: first, Ended: noon}, {Host: second, Ended: minute(1)}}, minute(1))
	if r := s.Hosts["a"]["p"]; r.Status != runner.Unchanged || r.Streaks["File[x]"] != 1 {
		t.Errorf("got %+v", r)
	}
}

func TestOnlyChangesUnderTheSameCodeAndDataAreRestless(t *testing.T) {
	type apply struct{ playbook, revision, data string }
	for name, c := range map[string]struct {
		applies []apply
		want    int
	}{
		"the same three times":           {[]apply{{"p", "A", "d"}, {"p", "A", "d"}, {"p", "A", "d"}}, 1},
		"a deploy, a trial and a revert": {[]apply{{"p", "A", "d"}, {"p", "B", "d"}, {"p", "A", "d"}}, 0},
		"the same in the secrets":        {[]apply{{"p", "A", "d"}, {"p", "A", "e"}, {"p", "A", "f"}}, 0},
		"trials from another playbook":   {[]apply{{"p", "A", "d"}, {Unlisted, "A", "e"}, {"p", "A", "d"}, {Unlisted, "A", "e"}, {"p", "A", "d"}}, 0},
	} {
		var s State
		for i, a := range c.applies {
			s.Add(fmt.Sprint(i), a.playbook, []Turn{{Host: Host{Host: "a", Result: good(a.revision, "File[x]")}, Ended: minute(i), Data: a.data}}, minute(i))
		}
		if got := s.Overview(fleetOf(Member{Playbooks: []string{"p"}}), noon, time.Hour).Restless; len(got) != c.want {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestASuccessDatedInTheFutureDoesNotLast(t *testing.T) {
	var s State
	add(&s, "p", 900, good("r1"))
	s.ForgetFuture(minute(0))
	add(&s, "p", 1, bad)
	if h := s.Overview(fleetOf(Member{Playbooks: []string{"p"}}), minute(200), 2*time.Hour).Hosts[0]; !h.Overdue || h.Status != runner.Failed {
		t.Errorf("got %+v", h)
	}
}

func TestAHostsOwnDisableLastsUntilAnotherTurn(t *testing.T) {
	s := &State{Hosts: map[string]map[string]*Result{}}
	add(s, "p", 1, refused)
	if d := s.SelfDisabled("a"); d == nil {
		t.Error("its own disable is not found")
	}
	for i, later := range []runner.Result{good("r1"), disabled} {
		add(s, "p", 2+i, later)
		if d := s.SelfDisabled("a"); d != nil {
			t.Errorf("after a turn that ended %s, got %v", later.Status, d)
		}
	}
}
