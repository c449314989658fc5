//go:build lab

package e2e

import (
	"os"
	"strings"
	"testing"
)

func (s *site) awaitOutput(i *invocation, text string) {
	s.t.Helper()
	s.await(text, func() bool { return strings.Contains(i.output(), text) })
}

func TestAPauseCatchesALateFailure(t *testing.T) {
	s := newSite(t, "a", "b")
	const play = "- {hosts: all, serial: 1, max_fail_percentage: 0, run: touch /tmp/ran, "
	s.play(play+"pause: 10ms, check: 'mkdir /tmp/checked'}", "")
	run := s.bridge(2, "run-all", "--json")
	hosts := run.statuses("a changed", "a failed", "b blocked")
	contains(t, hosts[1].Reason, "after a pause of 10ms, the check failed", "File exists")
	contains(t, run.stderr.String(), "pausing for 10ms", "and then checking a again")
	contains(t, s.bridge(0, "status").output(), "after a pause of 10ms")

	s.play(play+"pause: 10ms, check: 'echo >>/tmp/checks'}", "")
	contains(t, s.bridge(0, "run-all").output(), "the second check passed on a")
	equal(t, []string{s.on("a", "wc -l </tmp/checks"), s.on("b", "wc -l </tmp/checks")}, []string{"2", "1"})

	s.play(play+"pause: 1h, check: 'true'}", "")
	s.bridge(0, "run-all", "--noop")
	run = s.start("run-all", "--json")
	s.awaitOutput(run, "pausing for 1h")
	s.bridge(0, "kick", "a", "--json").statuses("a changed") // so the pause holds no lock
	must(t, run.Process.Signal(os.Interrupt))
	run.exits(2).statuses("a changed", "b blocked")
}

// newRolloutSite is a site whose hosts have converged at the version good, and write theirs to /tmp/seen.
func newRolloutSite(t *testing.T, keys string, names ...string) *site {
	s := newSite(t, names...)
	s.scripted("cat version >/tmp/seen; test ! -e /tmp/hold || { rm /tmp/hold; " + hold + "; }")
	s.play("- {hosts: all, serial: 1, puppet: {}, "+keys+"}", "puppet: {code: code}")
	s.shell("cd code; git init -qb main")
	s.commitVersion("good")
	s.bridge(0, "run-all")
	return s
}

func (s *site) commitVersion(version string) {
	s.shell("cd code; echo " + version + " >version; git add -A; git commit -qm " + version)
}

func TestARollbackHoldsUntilTheFix(t *testing.T) {
	s := newRolloutSite(t, "max_fail_percentage: 0, rollback: true, check: '! grep -x bad$(cat /tmp/only) /tmp/seen'", "a", "b", "c")
	s.on("a", "echo never >/tmp/only")
	s.commitVersion("bad")
	contains(t, s.bridge(2, "run-all").output(), "rolled back", "until the live checkout has a newer commit: a, b, c",
		"converged on the old code: a, b", "old code does not remove what the new code added")
	s.seen("good", "good", "good")

	contains(t, s.bridge(0, "run-all").output(), "so some hosts stay on their old commit")
	s.seen("good", "good", "good")
	contains(t, s.bridge(1, "status", "--check").output(), "3 hosts rolled back")

	s.commitVersion("fixed")
	contains(t, s.bridge(0, "run-all", "--changed").output(), "pin ended on 3 hosts")
	s.seen("fixed", "fixed", "fixed")
	contains(t, s.bridge(0, "status").output(), "pin ended: a, b, c")
	s.bridge(0, "status", "--check")
}

func TestTheNewestDecisionWins(t *testing.T) {
	s := newRolloutSite(t, "", "a", "b", "c")
	rollOut := func(version string) *invocation {
		s.commitVersion(version)
		s.on("a", "rm -f /tmp/go /tmp/started; touch /tmp/hold")
		run := s.start("run-all", "--json")
		s.awaitFile("a", "/tmp/started")
		return run
	}
	run := rollOut("bad")
	s.bridge(0, "pin", "all", "--ref", "HEAD~1", "--reason", "stop")
	s.bridge(0, "kick", "b")
	s.release("a")
	run.exits(0).statuses("a unchanged", "b skipped", "c blocked", "c unchanged")
	contains(t, run.output(), "a pin came too late for a,")
	s.seen("bad", "good", "good")

	s.bridge(0, "unpin", "all")
	run = rollOut("worse")
	s.commitVersion("fixed")
	kick := s.bridge(0, "kick", "b", "--json").record()
	s.release("a")
	contains(t, run.exits(0).statuses("a unchanged", "b skipped", "c unchanged")[1].Reason, kick.ID)
	s.seen("worse", "fixed", "worse")
	contains(t, s.bridge(0, "status", "b").output(), kick.Hosts[0].Revision)
}

func TestATrialsExportWaitsForTheMerge(t *testing.T) {
	s := newSite(t, "web")
	s.play("- {hosts: web, puppet: {}}", "puppet: {code: code, compile: bastion}")
	s.shell(`mkdir -p code/manifests; cd code; git init -qb main; echo "@@file { '/live': }" >manifests/site.pp; git add -A; git commit -qm one
		git checkout -qb trial; sed -i s/live/tried/ manifests/site.pp; git commit -qam two; git checkout -q main`)
	s.bridge(0, "kick", "web", "--ref", "trial")
	omits(t, s.bridge(0, "facts", "--shared").output(), "/tried")
	s.shell("cd code; git merge -q trial")
	contains(t, s.bridge(0, "run-all", "--changed").output(), "its last was a trial")
	contains(t, s.bridge(0, "facts", "--shared").output(), "/tried")
}
