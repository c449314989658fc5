package site

import (
	"os"
	"testing"
	"time"

	"bridge/internal/code/refs"
)

// pinned returns the ref of each pinned host, as a new command would find it.
func (f fixture) pinned() map[string]string {
	f.Helper()
	pins, err := f.open(Options{}).Pins()
	f.must(err)
	found := map[string]string{}
	for id, pin := range pins.ByHost {
		found[id] = pin.Ref
	}
	return found
}

func (f fixture) storePins(g *Generation, pins ...*refs.Pin) {
	f.Helper()
	f.must(refs.UpdatePins(f.Context(), g.StateDir, g.LogDir, func([]*refs.Pin) ([]*refs.Pin, error) { return pins, nil }))
}

func TestAPinnedHostRunsFromItsCommit(t *testing.T) {
	f := newFixture(t, "")
	old := f.commit("old")
	f.commit("new")
	_, err := f.open(Options{}).Pin(t.Context(), &refs.Pin{Pattern: "web1", Ref: "HEAD~1"})
	f.must(err)
	f.equal(f.pinned(), map[string]string{"web1.example.org": old})

	g := f.open(Options{})
	for id, want := range map[string]string{"web1.example.org": "old\n", "web2": "new\n"} {
		own, err := g.For(t.Context(), g.Fleet.Host(id))
		f.must(err)
		manifest, err := os.ReadFile(own.Puppet.Code + "/manifests/site.pp")
		f.must(err)
		f.equal(string(manifest), want)
		f.equal(own.Live() == g, true)
	}
	_, err = g.Pin(t.Context(), &refs.Pin{Pattern: "db", Ref: "no-such-branch"})
	f.fails(err, "no-such-branch")
	f.equal(len(f.pinned()), 1)
}

func TestTheLastPinWinsUntilItEnds(t *testing.T) {
	f := newFixture(t, "")
	g, past := f.open(Options{}), time.Now().Add(-time.Hour)
	f.storePins(g, &refs.Pin{Pattern: "web", Ref: "a"}, &refs.Pin{Pattern: "web2", Ref: "b"}, &refs.Pin{Pattern: "db", Ref: "c", Until: past},
		&refs.Pin{Pattern: "gone", Ref: "d"}, &refs.Pin{Pattern: "all", Ref: "e", Until: past.Add(-keptEnded), Except: []string{"db1"}})
	f.equal(f.pinned(), map[string]string{"web1.example.org": "a", "web2": "b"})
	pins, err := g.Pins()
	f.must(err)
	f.equal(pins.Refs(), []string{"a", "b", "d"})
	f.equal(pins.Ended["db1"].Ref, "c")
	f.warned(pins.Idle, "gone is pinned to d, and matches no host")

	f.must(g.TidyPins(t.Context(), []*refs.Pin{pins.Ended["db1"]}))
	stored, err := refs.ReadPins(g.StateDir, g.LogDir)
	f.must(err)
	told := map[string]bool{}
	for _, pin := range stored {
		told[pin.Ref] = pin.Told
	}
	f.equal(told, map[string]bool{"a": false, "b": false, "c": true, "d": false})
}

func TestUnpinTakesHostsOutOfAWiderPin(t *testing.T) {
	f := newFixture(t, "")
	g := f.open(Options{})
	f.storePins(g, &refs.Pin{Pattern: "web", Ref: "a"}, &refs.Pin{Pattern: "gone", Ref: "b"})
	freed, err := g.Unpin(t.Context(), "web2,db")
	f.must(err)
	f.equal(ids(freed), "web2")
	f.equal(f.pinned(), map[string]string{"web1.example.org": "a"})
	_, err = g.Unpin(t.Context(), "db")
	f.fails(err, "none of those hosts is pinned")

	for _, pattern := range []string{"web1", "gone"} {
		_, err = g.Unpin(t.Context(), pattern)
		f.must(err)
	}
	stored, err := refs.ReadPins(g.StateDir, g.LogDir)
	f.must(err)
	f.equal(len(stored), 0)
}

func TestAGenerationGainsPinsAndLosesNone(t *testing.T) {
	f := newFixture(t, "")
	g := f.open(Options{})
	f.storePins(g, &refs.Pin{Pattern: "web2", Ref: "a"})
	hostsPinned := func(read func() (Pins, error)) []bool {
		pins, err := read()
		f.must(err)
		return []bool{pins.ByHost["web2"] != nil, pins.ByHost["db1"] != nil}
	}
	f.equal(hostsPinned(g.Pins), []bool{true, false})
	f.storePins(g, &refs.Pin{Pattern: "db", Ref: "b"})
	f.equal(hostsPinned(g.Pins), []bool{true, false})
	f.equal(hostsPinned(g.PinsNow), []bool{false, true})
	f.must(g.AddNewPins())
	f.equal(hostsPinned(g.Pins), []bool{true, true})
}

func TestARollbackEndsWithTheNextCommit(t *testing.T) {
	f := newFixture(t, "")
	good, bad := f.commit("good"), f.commit("bad")
	during := f.open(Options{})
	f.equal(during.Head(), bad)
	f.storePins(during, &refs.Pin{Pattern: "web2", Ref: "operators"})
	made, err := during.PinUnpinned(t.Context(), []*refs.Pin{{Pattern: "web2", Ref: good, Run: "1", From: bad}, {Pattern: "db1", Ref: good, Run: "1", From: bad}})
	f.must(err)
	f.equal(len(made), 1)
	f.equal(f.pinned(), map[string]string{"web2": "operators", "db1": good})

	f.commit("fixed")
	f.equal(f.pinned(), map[string]string{"web2": "operators"})
	pins, err := during.PinsNow()
	f.must(err)
	f.equal(pins.ByHost["db1"] != nil, true)
}
