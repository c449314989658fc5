package record

import (
	"errors"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"bridge/runner"
)

func TestWhatADeadRunLeavesInTheState(t *testing.T) {
	turn := func(r runner.Result) Turn { return Turn{Host: Host{Host: "a", Result: r}, Ended: noon} }
	// whileFull loses what a function writes, apart from the start of its line.
	whileFull := func(p *Pending, write func()) {
		file := p.file
		_, _ = file.WriteString(`{"format":1,"playb`)
		p.file = nil
		write()
		p.file = file
	}
	for name, c := range map[string]struct {
		before func(*Pending)
		want   runner.Status
	}{
		"nothing":                     {func(*Pending) {}, ""},
		"a failure":                   {func(p *Pending) { p.Add("p", turn(bad), false) }, runner.Failed},
		"a success with plays left":   {func(p *Pending) { p.Add("p", turn(good("r1")), false) }, ""},
		"the success of its one play": {func(p *Pending) { p.Add("p", turn(good("r1")), true) }, runner.Changed},
		"turns that the state has": {func(p *Pending) {
			p.Add("p", turn(bad), true)
			p.Stored("p")
		}, ""},
		"a success after a lost failure": {func(p *Pending) {
			whileFull(p, func() { p.Add("p", turn(bad), false) })
			p.Add("p", turn(good("r1")), false)
			p.Add("p", turn(good("r1")), true)
		}, ""},
		"a failure after a lost success": {func(p *Pending) {
			whileFull(p, func() { p.Add("p", turn(good("r1")), false) })
			p.Add("p", turn(bad), true)
		}, runner.Failed},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			p, err := BeginPending(dir, "ID", true)
			if err != nil {
				t.Fatal(err)
			}
			c.before(p)
			if live, err := ReadState(dir); err != nil || live.Died != nil || len(live.Hosts) > 0 {
				t.Fatalf("a live run was taken for a dead one: %+v, %v", live, err)
			}
			p.End(errors.New("disk full"))

			if err := UpdateState(dir, func(text string) { t.Error(text) }, func(*State) {}); err != nil {
				t.Fatal(err)
			}
			if _, err := os.Stat(p.path); err == nil {
				t.Error("the dead run's file was kept after the state had taken its turns")
			}
			s, err := ReadState(dir)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(&Summary{ID: "ID", Status: Interrupted, Errors: []string{"disk full"}}, s.Died); diff != "" {
				t.Error(diff)
			}
			var got runner.Status
			if r := s.Hosts["a"]["p"]; r != nil {
				got = r.Status
			}
			if got != c.want {
				t.Errorf("the host is %q, want %q", got, c.want)
			}
		})
	}
}
