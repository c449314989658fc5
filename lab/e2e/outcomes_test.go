//go:build lab

package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"bridge/internal/record"
	"bridge/lab/cloud"
	"bridge/runner"
)

func TestAKilledRunKeepsWhatHadComeIn(t *testing.T) {
	s := newSite(t, "fails", "good", "slow")
	s.play("- {hosts: all, run: 'test ! -e /tmp/fail && while test -e /tmp/hold; do touch /tmp/started; sleep 0.1; done'}", "forks: 1")
	first := s.bridge(0, "run-all", "--json").record()
	s.on("fails", "touch /tmp/fail")
	s.on("slow", "touch /tmp/hold")
	run := s.start("run-all")
	s.awaitFile("slow", "/tmp/started")
	s.bridge(0, "status", "--check") // a live run has not died
	must(t, run.Process.Kill())
	run.exits(-1)

	contains(t, s.bridge(1, "status", "--check").output(), "did not finish: it was killed, or state_dir was full, 1 host failing (fails)")
	o := s.overview()
	equal(t, []string{o.Hosts[0].Run, o.Hosts[1].Run, o.Hosts[2].Run}, []string{o.Died.ID, o.Died.ID, first.ID})
	killed, err := record.Read(s.path("logs"), "latest")
	must(t, err)
	equal(t, killed.Counts(), map[runner.Status]int{runner.Failed: 1, runner.Changed: 1, runner.Unknown: 1})
}

func TestALogDirFullOfOldRunsIsRotated(t *testing.T) {
	s := newSite(t)
	s.play("- {hosts: localhost, run: 'true'}", "")
	must(t, os.Mkdir(s.path("logs"), 0o700))
	must(t, syscall.Mount("full", s.path("logs"), "tmpfs", 0, "size=256k"))
	t.Cleanup(func() { must(t, syscall.Unmount(s.path("logs"), 0)) })
	fill := func(name string) {
		t.Helper()
		equal(t, os.WriteFile(s.path(name), make([]byte, 1<<20), 0o600) != nil, true)
	}

	fill("logs/other")
	contains(t, s.bridge(1, "run-all").output(), "no space left on device")
	left, err := os.ReadDir(s.path("logs/runs"))
	must(t, err)
	equal(t, len(left), 0)
	contains(t, s.bridge(2, "status", "--check").output(), "run-all was refused", "no space left on device")
	must(t, os.Remove(s.path("logs/other")))

	s.write("logs/runs/20010101T000000Z-0000/run.json", `{"format": 1}`)
	fill("logs/runs/20010101T000000Z-0000/run.log")
	s.bridge(0, "run-all")
	equal(t, strings.Contains(s.bridge(0, "runs").output(), "20010101T"), false)
}

func TestStatusFindsAFullBastion(t *testing.T) {
	s := newSite(t)
	s.write("site.yaml", "- {hosts: localhost, run: 'true'}\n")
	s.write("bridge.yaml", "{playbooks: [site.yaml], state_dir: var/state, log_dir: var/logs, notify: {prometheus: bridge.prom}}")
	must(t, os.Mkdir(s.path("var"), 0o700))
	must(t, syscall.Mount("full", s.path("var"), "tmpfs", 0, "size=256k"))
	t.Cleanup(func() { must(t, syscall.Unmount(s.path("var"), 0)) })
	s.bridge(0, "run-all")
	equal(t, os.WriteFile(s.path("var/other"), make([]byte, 1<<20), 0o600) != nil, true)

	s.bridge(1, "run-all")
	contains(t, s.bridge(1, "status", "--check").output(), "runs cannot write to", "no space left on device")
	contains(t, s.read("bridge.prom"), `no space left on device"} 1`, "bridge_last_run_success 0")
	equal(t, s.tool("promtool check metrics <bridge.prom"), "")

	// A disk that fills during a run, and is then cleared, does not hide that run.
	must(t, os.Remove(s.path("var/other")))
	s.write("site.yaml", "- {hosts: localhost, run: 'cat /dev/zero >var/other'}\n")
	s.bridge(2, "run-all")
	must(t, os.Remove(s.path("var/other")))
	contains(t, s.bridge(1, "status", "--check").output(), "did not finish")

	// Results that could not be stored as their playbook ended are stored with the run's.
	s.write("clear.yaml", "- {hosts: localhost, run: 'rm var/other'}\n")
	s.write("bridge.yaml", "{playbooks: [site.yaml, clear.yaml], state_dir: var/state, log_dir: logs}")
	s.write("site.yaml", "- {hosts: localhost, run: 'cat /dev/zero >var/other; exit 7'}\n")
	contains(t, s.bridge(2, "run-all").output(), "may not show all of this run")
	contains(t, s.bridge(0, "status").output(), "exit status 7")
}

func TestAnEmptyRegionIsNamed(t *testing.T) {
	s := newSite(t)
	full, empty := s.cloud(), s.cloud()
	full.Add(cloud.Server{Name: "off", Region: "east", Status: "SHUTOFF"})
	s.write("clouds.yaml", "clouds:\n"+full.Entry("lab"))
	s.play("- {hosts: all, run: 'true'}", "notify: {prometheus: bridge.prom}")
	s.write("bridge.yaml", strings.Replace(s.read("bridge.yaml"), "sources: [hosts]", "openstack: {clouds_file: clouds.yaml, cache_ttl: 0s}", 1))
	s.bridge(0, "run-all")

	s.write("clouds.yaml", "clouds:\n"+empty.Entry("lab"))
	contains(t, s.bridge(0, "run-all", "--noop").output(), "1 host left since the last run-all: off")
	equal(t, s.bridge(0, "run-all", "--json").record().Left, []string{"off"})
	s.write("clouds.yaml", "clouds:\n"+full.Entry("lab"))
	contains(t, s.bridge(0, "run-all").output(), "1 host joined since the last run-all: off")
	contains(t, s.bridge(1, "status", "--check").output(), "the fleet shrank", "cloud lab, region east went from 1 host to none")
	contains(t, s.read("bridge.prom"), "\nbridge_fleet_shrank_timestamp_seconds ")
	omits(t, s.read("bridge.prom"), "\nbridge_fleet_shrank_timestamp_seconds 0")
}

func TestDriftFailsTheRunThatAsks(t *testing.T) {
	s := newSite(t, "a")
	s.write("secrets/files/key", "text\n")
	s.play("- {hosts: all, files: [{src: files/key, dest: /etc/key}]}", "")
	contains(t, s.bridge(0, "run-all", "--noop").output(), " ok in ")
	contains(t, s.bridge(2, "run-all", "--noop", "--fail-on-drift").output(), "drift on 1 host, and --fail-on-drift is set", " failed in ")

	// A file that changes because its source does is not flapping, and one that is undone each time is.
	for _, text := range []string{"deploy", "trial", "revert"} {
		s.write("secrets/files/key", text)
		s.bridge(0, "run-all")
	}
	equal(t, len(s.overview().Restless), 0)
	contains(t, s.bridge(0, "run-all", "--noop", "--fail-on-drift").output(), " ok in ")
	for range 2 {
		s.on("a", "rm /etc/key")
		s.bridge(0, "run-all")
	}
	equal(t, len(s.overview().Restless), 1)
}
