package deploy

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"bridge/internal/action"
	"bridge/internal/code/bundle"
	"bridge/internal/code/refs"
	"bridge/internal/record"
	"bridge/internal/record/facts"
	"bridge/internal/site"
	"bridge/runner"
)

// A fleet is a bastion whose hosts take on the text of code/version, and fail on
// one that has their name. Its first commit is v1.
type fleet struct {
	*bastion
	has    map[string]string
	during func(host string) // is called in each turn
}

const rollingPlay = "- {hosts: all, serial: 1, max_fail_percentage: 0, rollback: true, puppet: {}}"

func newFleet(t *testing.T, plays string) *fleet {
	f := &fleet{has: map[string]string{}, during: func(string) {}}
	f.bastion = newBastion(t, "[]", "site.yaml", plays, "hosts", "a\nb\nc", "code/version", "v1")
	f.commitCode("")
	f.engine = applying(f.apply)
	return f
}

func (f *fleet) apply(play *action.BoundPlay, s action.Session) (runner.Result, error) {
	g, id := play.Generation, s.Host().ID
	code, err := g.Snapshot(context.Background(), "test", []bundle.Source{{Dir: g.Puppet.Code, As: "code"}})
	if err != nil {
		return runner.Result{}, err
	}
	f.during(id)
	text, err := code.ReadFile("code/version")
	version, result := strings.TrimSpace(string(text)), runner.Result{Status: runner.Unchanged, Revision: code.Revision}
	if s.Host().Var("down") != "" {
		return result, runner.Unreachable.Errorf("it is down")
	}
	if f.has[id] != version {
		f.has[id], result.Status = version, runner.Changed
		result.Add(runner.Resource{Name: "version", Status: runner.Changed})
		result.Add(runner.Resource{Name: "only in " + version, Status: runner.Changed})
	}
	if strings.HasSuffix(version, "-"+id) {
		result.Status = runner.Failed
	}
	return result, err
}

func (f *fleet) git(script string) string {
	f.t.Helper()
	cmd := exec.Command("sh", "-ec", "git() { command git -c user.name=t -c user.email=t@localhost \"$@\"; }; "+script)
	cmd.Dir = filepath.Join(f.dir, "code")
	out, err := cmd.Output()
	f.must(err)
	return strings.TrimSpace(string(out))
}

func (f *fleet) commit(version string) string {
	return f.git("echo " + version + " >version; git commit -qam next; git rev-parse HEAD")
}

// after makes a run, and checks what each host has then.
func (f *fleet) after(req Request, want string) *record.Run {
	f.t.Helper()
	rec, err := f.try(req)
	f.must(err)
	f.equal(fmt.Sprint(f.has["a"], " ", f.has["b"], " ", f.has["c"]), want)
	return rec
}

func (f *fleet) editPins(edit func([]*refs.Pin) []*refs.Pin) {
	f.must(refs.UpdatePins(f.t.Context(), f.config().StateDir, f.config().StateDir, func(pins []*refs.Pin) ([]*refs.Pin, error) { return edit(pins), nil }))
}

// duringA has something happen during the next turn of the host a.
func (f *fleet) duringA(event func()) {
	f.during = func(id string) {
		if id == "a" {
			f.during = func(string) {}
			event()
		}
	}
}

func TestEachHostReturnsToItsOwnCommit(t *testing.T) {
	f := newFleet(t, rollingPlay)
	f.after(Request{}, "v1 v1 v1")
	v1, v2 := f.git("git rev-parse HEAD"), f.commit("v2")
	f.after(Request{Limit: "a"}, "v2 v1 v1")
	f.git("git checkout -q trial; echo tried >version; git commit -qam trial; git checkout -q main")
	f.after(Request{Kind: Kick, Limit: "c", Ref: "trial"}, "v2 v1 tried") // which is no commit to return to
	f.write("hosts", "a\nb\nc\nnew")

	bad := f.commit("bad-b")
	rec := f.after(Request{}, "v2 v1 tried")
	f.entries(rec, "a changed", "b failed", "c blocked", "new blocked", "a changed", "b changed")
	f.equal(rec.Hosts[4].Play, "all, rollback")
	f.equal(rec.Rollbacks, []record.Rollback{{
		Playbook: "site.yaml", Play: "all", From: bad, Pinned: map[string]string{"a": v2, "b": v1, "c": v1, "new": v1}, Restored: []string{"a", "b"},
		Notes:     []record.Group{{Reason: "never converged at a commit, so pinned as most of the others are", Hosts: []string{"new"}}},
		Leftovers: []record.Group{{Status: runner.Changed, Resource: "only in bad-b", Hosts: []string{"a", "b"}}},
	}})
	f.equal(f.after(Request{}, "v2 v1 v1").Status, record.OK)

	f.git("git reset -q --hard HEAD~1") // an older commit does not end it, since the next pull brings the bad one
	f.after(Request{}, "v2 v1 v1")
	f.commit("worse-a")
	f.equal(f.after(Request{}, "v2 v1 v1").Rollbacks[0].Pinned["a"], v2)
	f.commit("v3")
	f.contains(f.after(Request{}, "v3 v3 v3").EndedPinGroups(), "ended, since the live checkout has a commit newer than")
	f.equal(len(f.after(Request{}, "v3 v3 v3").EndedPinGroups()), 0)
}

func TestARollbackSaysWhatItCouldNotDo(t *testing.T) {
	f := newFleet(t, rollingPlay)
	f.commit("bad-a")
	rollback := f.after(Request{}, "bad-a  ").Rollbacks[0]
	f.equal(len(rollback.Pinned), 0)
	f.contains(rollback.Notes, "never converged at a commit, so not pinned")

	f.commit("v2")
	f.git("echo edited >version")
	f.after(Request{}, "edited edited edited")
	f.pin("c")
	f.commit("bad-a")
	rollback = f.after(Request{Kind: Kick, Limit: "a"}, "v2 edited edited").Rollbacks[0]
	f.contains(rollback.Notes, "edits that were not committed, which the pin lacks false   [a b]")
	f.contains(rollback.Notes, "already pinned to trial, and left so false   [c]")
	f.after(Request{}, "v2 v2 v1")
}

func TestOnlyANewCommitIsRolledBack(t *testing.T) {
	f := newFleet(t, rollingPlay)
	f.after(Request{}, "v1 v1 v1")
	f.commit("bad-a")
	f.git("git branch -f trial")
	f.write("hosts", "a down=1\nb\nc")
	f.equal(len(f.after(Request{}, "v1 v1 v1").Rollbacks), 0)
	f.contains(f.warnings, "is not rolled back, since no host has failed on a commit that was new to it")
	f.write("hosts", "a\nb\nc")
	f.equal(len(f.after(Request{Noop: true}, "bad-a v1 v1").Rollbacks), 0)
	f.equal(len(f.after(Request{Kind: Kick, Limit: "a", Ref: "trial"}, "bad-a v1 v1").Rollbacks), 0)

	f.must(os.RemoveAll(filepath.Join(f.dir, "code/.git")))
	_, err := f.try(Request{})
	f.contains(err, "site.yaml:1: rollback needs a commit to return to")
}

func TestARollbackUndoesEarlierPlaysToo(t *testing.T) {
	f := newFleet(t, "- {name: base, hosts: 'b,c', puppet: {}}\n"+rollingPlay)
	f.after(Request{}, "v1 v1 v1")
	f.commit("bad-a")
	f.equal(f.after(Request{}, "v1 v1 v1").Rollbacks[0].Restored, []string{"a", "b", "c"})
}

func TestAPinIsReadBeforeEachTurn(t *testing.T) {
	f := newFleet(t, "- {hosts: all, serial: 1, puppet: {}}\n- {name: later, hosts: b, puppet: {}}")
	f.commit("v2")
	f.duringA(func() { f.pin("b") })
	rec := f.after(Request{}, "v2 v1 v2")
	f.entries(rec, "a changed", "b blocked", "c changed", "b changed", "b unchanged")
	f.equal(rec.Status, record.OK)

	// The live code that the run has read may be what the pin was against.
	f.duringA(func() { f.editPins(func([]*refs.Pin) []*refs.Pin { return nil }) })
	f.entries(f.after(Request{}, "v2 v1 v2"), "a unchanged", "b skipped", "c unchanged", "b skipped")

	f.commit("v3")
	f.duringA(func() { f.pin("c") })
	f.after(Request{Kind: Kick, Limit: "all", Ref: "HEAD"}, "v3 v3 v2")
}

func TestAnEndedPinIsToldOfOnce(t *testing.T) {
	f := newFleet(t, "- {hosts: all, puppet: {}}")
	f.commit("v2")
	f.editPins(func([]*refs.Pin) []*refs.Pin {
		return []*refs.Pin{
			{Pattern: "a", Ref: "trial", Reason: "old", Until: time.Now().Add(-48 * time.Hour)},
			{Pattern: "b", Ref: "trial", Reason: "ticket 7", Until: time.Now()},
		}
	})
	f.contains(f.after(Request{Kind: Kick, Limit: "b"}, " v2 ").Hosts[0].PinEnded, "the pin to trial ended at")
	f.equal(len(f.after(Request{}, "v2 v2 v2").EndedPinGroups()), 2)
	f.equal(len(f.after(Request{}, "v2 v2 v2").EndedPinGroups()), 0)

	gen, err := site.Open(t.Context(), f.config(), site.Options{Warn: f.warn})
	f.must(err)
	defer gen.Close()
	members, err := gen.Members()
	f.must(err)
	f.equal(members.Members["a"].EndedPin == nil, true)
	f.equal(members.Members["b"].EndedPin.Reason, "ticket 7")
}

// claim does what a newer run does before it applies a play to a host.
func (f *fleet) claim(host, play string) {
	rank, err := record.TakeRank(f.config().StateDir)
	f.must(err)
	defer rank.Close()
	f.must(rank.Claim(record.Claim{Run: "R", Host: host, Play: fmt.Sprintf(`"site.yaml" %q 0`, play), Code: true}))
}

func TestANewerRunKeepsItsHost(t *testing.T) {
	f := newFleet(t, "- {name: first, hosts: a, puppet: {}}\n- {name: rest, hosts: 'b,c,d,e', serial: [1, 2], max_fail_percentage: 0, puppet: {}}")
	f.write("hosts", "a\nb\nc\nd\ne")
	f.after(Request{}, "v1 v1 v1")
	f.commit("bad-c")
	f.duringA(func() { f.claim("b", "rest") })
	f.run(Request{}, "a changed", "b skipped", "c failed", "d blocked", "e blocked") // so c was the canary
	state, err := record.ReadState(f.config().StateDir)
	f.must(err)
	f.equal(state.Hosts["b"]["site.yaml"].Status, runner.Changed)

	f.commit("v2")
	f.duringA(func() { f.claim("b", "another") })
	f.contains(f.after(Request{}, "v2 v1 v2").Hosts[1].Reason, "it has code from run R")
}

func TestAHostThatIsLeftAloneInAPauseProvesNothing(t *testing.T) {
	f := newFleet(t, "- {hosts: all, serial: [1, 100%], pause: 1ms, puppet: {}}")
	f.write("bridge.yaml", "inventory: {sources: [hosts], emergency: emergency}\nstate_dir: state\nlog_dir: logs\nforks: 1\nplaybooks: [site.yaml]\npuppet: {code: code}")
	f.write("hosts", "a\nb\nc\nd")
	f.equal(len(f.after(Request{}, "v1 v1 v1").Pauses), 1)
	f.equal(len(f.after(Request{}, "v1 v1 v1").Pauses), 0)

	f.commit("v2")
	f.duringA(func() { f.write("emergency", "[disabled]\na") })
	f.equal(len(f.after(Request{}, "v2 v2 v2").Pauses), 2) // b has taken its place
	f.contains(f.warnings, "the pause proves nothing about a")
}

// collecting is the sharing engine, and also gives hosts the fleet's versions.
type collecting struct {
	sharing
	*fleet
}

func (e collecting) Load(ctx context.Context, play *action.BoundPlay) (action.Steps, error) {
	g := play.Generation
	_, err := g.Snapshot(ctx, "test", []bundle.Source{{Dir: g.Puppet.Code, As: "code"}})
	steps, loadErr := e.sharing.Load(ctx, play)
	return func(ctx context.Context, take func(action.Step) []runner.Outcome) error {
		return steps(ctx, func(step action.Step) []runner.Outcome {
			if share := step.Action; !step.Gathers {
				step.Action = action.Func(func(ctx context.Context, s action.Session) (runner.Result, error) {
					_, _ = e.apply(play, s)
					return share.Apply(ctx, s)
				})
			}
			return take(step)
		})
	}, cmp.Or(err, loadErr)
}

func TestSettlingNeverGoesBackwards(t *testing.T) {
	f := newFleet(t, `- {hosts: 'a,c', puppet: {}}
- {hosts: localhost, run: 'cp next code/version'}
- {hosts: 'a,b', puppet: {}}`)
	f.engine = collecting{fleet: f}
	f.write("hosts", "a takes=1\nb gives=x\nc takes=1", "next", "v1")
	f.after(Request{}, "v1 v1 v1")
	f.write("hosts", "a takes=1\nb gives=y\nc takes=1", "next", "v2")
	rec := f.after(Request{}, "v2 v2 v1") // nor does c get what no play has given it
	for _, h := range rec.Hosts {
		if h.Host != "b" && h.Host != "localhost" && !h.Superseded {
			f.equal(h.Reason, "y")
		}
	}
}

func TestATrialSharesNothing(t *testing.T) {
	f := newFleet(t, "- {hosts: all, puppet: {}}")
	f.engine = sharing{}
	f.write("hosts", "web gives=live\nlb takes=1")
	f.run(Request{}, "web unchanged", "web unchanged", "lb unchanged")
	f.write("hosts", "web gives=tried\nlb takes=1")
	f.equal(f.run(Request{Kind: Kick, Limit: "all", Ref: "trial"}, "web unchanged", "lb unchanged").Hosts[1].Reason, "tried")
	f.equal(f.run(Request{Kind: Kick, Limit: "lb"}, "lb unchanged").Hosts[0].Reason, "live")
	f.equal((&facts.Store{StateDir: f.config().StateDir}).Read(facts.Puppet, "web").Shared[0].Name, "live")
}

func TestAPinDuringARunEndsNoHold(t *testing.T) {
	f := newFleet(t, "- {hosts: all, puppet: {}}")
	f.pin("a")
	lockout := record.Lockout{Host: "c", File: filepath.Join(f.dir, "site.yaml"), Play: "all", Step: "all", Holds: true}
	f.must(lockout.Save(f.config().StateDir))
	f.duringA(func() { f.pin("b") })
	f.run(Request{}, "a changed", "b blocked", "c blocked", "b changed")
	f.run(Request{}, "a unchanged", "b unchanged", "c blocked")
}
