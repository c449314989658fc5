//go:build lab

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// hold is a command that says it has started and waits to be released.
const hold = "echo ran >>/tmp/started; until test -e /tmp/go; do sleep 0.05; done"

func (s *site) release(host string) { s.on(host, "touch /tmp/go") }

func TestDisabledHostsGetNoConnection(t *testing.T) {
	s := newSite(t, "live", "grouped", "listed")
	s.inventory("[disabled]\ngrouped")
	s.write("emergency", "[disabled]\nlisted\n")
	s.play("- {hosts: all, run: touch /tmp/ran}", "")

	s.bridge(0, "run-all", "--json").statusSet("live changed", "grouped disabled", "listed disabled")
	s.bridge(0, "exec", "all", "--", "true")
	contains(t, s.bridge(1, "kick", "listed").output(), "is disabled", "emergency", "--include-disabled")
	contains(t, s.bridge(1, "kick", "list*", "--include-disabled").output(), "literal host names")
	s.bridge(0, "keyscan", "all")
	equal(t, s.Host("grouped").Connections()+s.Host("listed").Connections(), 0)
	equal(t, s.Host("live").Connections(), 4) // one confirms the change

	s.bridge(0, "kick", "listed", "--include-disabled", "--json").statuses("listed changed")
	equal(t, s.Host("grouped").Connections(), 0)
}

func TestHostDisabledDuringTheRun(t *testing.T) {
	s := newSite(t, "first", "second")
	s.play("- {hosts: all, run: '"+hold+"'}", "forks: 1")
	run := s.start("run-all", "--json")
	s.awaitFile("first", "/tmp/started")
	s.write("emergency", "[disabled]\nsecond\n")
	s.release("first")
	run.exits(0).statuses("first changed", "second disabled")
	equal(t, s.Host("second").Connections(), 0)
}

func TestHostDisabledAfterLoginGetsNoSecrets(t *testing.T) {
	s := newSite(t, "a")
	s.scripted("touch /tmp/applied")
	s.on("a", "echo '"+hold+"' >/root/.bashrc")
	run := s.start("run-all", "--json")
	s.awaitFile("a", "/tmp/started")
	s.write("emergency", "[disabled]\na\n")
	s.release("a")
	equal(t, run.exits(0).statuses("a disabled")[0].Secrets, nil)
	equal(t, s.exists("a", "/tmp/applied"), false)
	equal(t, s.traces("a", mark), nil)
}

func TestUnreadableEmergencyFileStartsNoMoreHosts(t *testing.T) {
	s := newSite(t, "first", "second")
	s.play("- {hosts: all, run: '"+hold+"'}", "forks: 1")
	run := s.start("run-all", "--json")
	s.awaitFile("first", "/tmp/started")
	must(t, os.Remove(s.path("emergency")))
	s.release("first")
	contains(t, run.exits(2).statuses("first changed", "second blocked")[1].Reason, "emergency")
	equal(t, s.Host("second").Connections(), 0)
}

func TestClosedGateBlocksOnlyItsPlaybook(t *testing.T) {
	s := newSite(t, "git1", "git2", "web")
	s.write("git.yaml", `
- {hosts: "git*", serial: 1, max_fail_percentage: 0, run: "true", check: "echo unhealthy; false"}
- {hosts: web, run: touch /tmp/gated}`)
	s.write("else.yaml", "- {hosts: web, run: touch /tmp/next}")
	s.configure("playbooks: [git.yaml, else.yaml]")

	hosts := s.bridge(2, "run-all", "--json").statuses("git1 failed", "git2 blocked", "web blocked", "web changed")
	equal(t, hosts[0].Reason, "the check failed: exit status 1: unhealthy")
	equal(t, s.Host("git2").Connections(), 0)
	equal(t, s.on("web", "ls /tmp"), "next")
	contains(t, s.bridge(2, "run-all").stdout.String(), "the check failed", "hosts/git1.log", "the gate closed")
}

func TestRemainingLeavesOutEarlierPlaybooks(t *testing.T) {
	s := newSite(t, "git", "web")
	s.scripted("true")
	s.write("git.yaml", "- {hosts: 'git:!disabled', puppet: {}}")
	s.write("else.yaml", "- {hosts: all, remaining: true, puppet: {}}")
	s.configure("puppet: {code: code}\nplaybooks: [git.yaml, else.yaml]")
	s.bridge(0, "run", "else.yaml", "--json").statuses("web unchanged")
	equal(t, s.Host("git").Connections(), 0)

	s.inventory("[disabled]\ngit")
	equal(t, s.bridge(0, "kick", "git", "--include-disabled", "--json").statuses("git unchanged")[0].Playbook, "git.yaml")
}

func TestLocks(t *testing.T) {
	s := newSite(t, "held", "free")
	s.release("free")
	s.play("- {hosts: all, run: '"+hold+"'}", "forks: 1")
	run := s.start("run-all", "--json")
	s.awaitFile("held", "/tmp/started")

	contains(t, s.bridge(3, "run-all").stderr.String(), fmt.Sprintf("run-all, process %d", run.Process.Pid))
	s.bridge(3, "run", "site.yaml")
	s.bridge(2, "kick", "all", "--json").statuses("held busy", "free changed")
	contains(t, s.bridge(0, "exec", "held", "--", "echo", "a  $b").stdout.String(), "held: a  $b\n")
	s.write("other.yaml", strings.NewReplacer("dir: state", "dir: state2", "dir: logs", "dir: logs2").Replace(s.read("bridge.yaml")))
	s.bridge(2, "--config", "other.yaml", "run-all", "--json").statuses("held busy", "free changed") // a second bastion

	s.release("held")
	run.exits(0).statuses("held changed", "free skipped") // the kick is newer
	equal(t, s.on("held", "cat /tmp/started; ls /run/bridge/jobs"), "ran")
}

func TestOutputReachesTheLogAtOnce(t *testing.T) {
	s := newSite(t, "a")
	s.manifest(`notice('first line')  exec { 'wait': command => '/bin/sh -c "` + hold + `"' }`)
	run := s.start("run-all")
	s.awaitFile("a", "/tmp/started")
	s.await("the line", func() bool { return strings.Contains(s.read("logs/latest/hosts/a.log"), "first line") })
	s.release("a")
	run.exits(0)
}

func TestRegisteredValuesStayText(t *testing.T) {
	s := newSite(t, "a")
	const value = `it's "$(touch /tmp/pwned)"; *`
	s.write("value", value)
	s.play(`
- {hosts: localhost, run: cat value, register: v, read_only: true}
- {hosts: localhost, run: touch updated}
- hosts: a
  run: printf '%s\n' {{ v }} "{{ v }}" '{{ v }}' >/tmp/seen`, "")
	s.bridge(0, "kick", "a", "--json").statuses("localhost unchanged", "a changed")
	equal(t, s.on("a", "cat /tmp/seen; ls /tmp"), strings.Repeat(value+"\n", 3)+"seen")
}
