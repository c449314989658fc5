//go:build lab

package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"bridge/internal/record"
	"bridge/internal/remote"
)

// impatient shortens every network wait, for tests that must sit through one.
const impatient = "  connect_timeout: 4s\n  confirm_within: 10s\npuppet: {code: code}"

// firewall gives a host's incoming SSH packets one nftables rule, or none.
func (s *site) firewall(host, rule string) {
	s.on(host, "nft flush ruleset")
	if rule != "" {
		s.on(host, "nft 'add table inet t; add chain inet t in { type filter hook input priority 0; }; add rule inet t in tcp dport 22 "+rule+"'")
	}
}

// cut ends a host's SSH connections.
func (s *site) cut(host string) { s.on(host, `pkill -KILL -P "$(cat /run/sshd.pid)"`) }

// idle waits for a host's lock to be free, and checks that its secrets are gone.
func (s *site) idle(host string) {
	s.t.Helper()
	s.on(host, "flock -w 120 /run/bridge/lock true")
	equal(s.t, s.traces(host, mark), nil)
}

// recovers checks that the next run converges without help, and leaves nothing.
func (s *site) recovers(hosts ...string) {
	s.t.Helper()
	s.manifest("true")
	s.bridge(0, "run-all")
	for _, host := range hosts {
		s.sameCode(host)
		s.idle(host)
	}
}

// bulk adds code that does not compress.
func (s *site) bulk(megabytes int) {
	data := make([]byte, megabytes<<20)
	rand.Read(data)
	s.write("code/bulk", string(data))
}

func TestDeadHostsCostOneSlotEach(t *testing.T) {
	s := newSite(t, "refuses", "drops", "silent", "no-shell", "good")
	s.scripted("true")
	s.configure(impatient)
	s.firewall("refuses", "reject with tcp reset")
	s.firewall("drops", "drop")
	s.on("silent", "kill -STOP $(cat /run/sshd.pid)")
	s.on("no-shell", "echo 'sleep 1000' >/root/.bashrc")

	hosts := s.bridge(2, "run-all", "--json").statuses("refuses unreachable", "drops unreachable", "silent unreachable", "no-shell unreachable", "good unchanged")
	for i, reason := range []string{"connection refused", "no login within 4s", "no login within 4s", "did not answer in time"} {
		contains(t, hosts[i].Reason, reason)
	}
	s.firewall("refuses", "")
	s.firewall("drops", "")
	s.on("silent", "kill -CONT $(cat /run/sshd.pid)")
	s.on("no-shell", ": >/root/.bashrc")
	s.recovers("refuses", "drops", "silent", "no-shell")
}

func TestHostFreezesMidApply(t *testing.T) {
	s := newSite(t, "a")
	s.scripted(hold)
	s.configure(impatient)
	run := s.start("run-all", "--json")
	s.awaitFile("a", "/tmp/started")
	s.firewall("a", "drop")
	run.exits(2).statuses("a unknown")

	s.release("a")
	s.idle("a")
	// A host compares times to the second, so the next login must come at least a second after the job's end to confirm it.
	equal(t, s.on("a", "sleep 2; cat /tmp/started"), "ran")
	s.firewall("a", "")
	s.recovers("a")
}

func TestConnectionCutDuringTheApply(t *testing.T) {
	s := newSite(t, "good", "bad", "finished")
	s.scripted("echo before; " + hold + "; echo after; test $(hostname) != bad")
	run := s.start("run-all", "--json")
	for _, h := range s.Hosts() {
		s.awaitFile(h.Name, "/tmp/started")
	}
	s.firewall("finished", "tcp flags syn reject with tcp reset")
	for _, h := range s.Hosts() {
		s.cut(h.Name)
	}
	s.await("the reconnection", func() bool { return s.Host("good").Connections() == 2 })
	for _, h := range s.Hosts() {
		s.release(h.Name)
	}
	s.idle("finished") // it ends while bridge is away
	s.firewall("finished", "")

	run.exits(2).statuses("good unchanged", "bad failed", "finished unchanged")
	for _, h := range s.Hosts() {
		equal(t, s.on(h.Name, "cat /tmp/started; ls /run/bridge/jobs"), "ran")
		equal(t, strings.Count(s.read("logs/latest/hosts/"+h.Name+".log"), "\nbefore\nafter\n=="), 1)
	}
	s.recovers("good", "bad", "finished")
}

func TestConnectionCutDuringTheUpload(t *testing.T) {
	s := newSite(t, "reset", "dropped")
	s.scripted("true")
	s.bridge(0, "run-all")
	s.scripted("touch /tmp/applied")
	s.configure(impatient)
	s.bulk(8)
	s.firewall("reset", "quota over 3 mbytes reject with tcp reset")
	s.firewall("dropped", "quota over 3 mbytes drop")

	s.bridge(2, "run-all", "--json").statuses("reset unreachable", "dropped unreachable")
	for _, h := range s.Hosts() {
		s.idle(h.Name) // the host gives up by itself
		equal(t, s.exists(h.Name, "/tmp/applied"), false)
		s.firewall(h.Name, "")
	}
	s.recovers("reset", "dropped")
}

// An update of the code is a series of gzip members, so a connection that is cut between two
// of them leaves a valid archive. This host imitates such a cut: its input ends with the archive.
func TestUploadThatEndsBetweenTwoFiles(t *testing.T) {
	s := newSite(t, "a")
	s.scripted("true")
	s.bridge(0, "run-all")
	s.scripted("touch /tmp/applied")
	s.write("code/new", "new")
	s.on("a", `cd /usr/local/bin; printf '#!/bin/sh\n/usr/bin/dd "$@"; test "$1" = bs=48 || touch /tmp/ended\n' >dd
		sed -i '1a test -e /tmp/ended && exit' dd; chmod +x dd`)
	s.bridge(2, "run-all", "--json").statuses("a unreachable")
	equal(t, s.exists("a", "/tmp/applied") || s.exists("a", "/var/cache/bridge/puppet/marker"), false)
	s.on("a", "rm /usr/local/bin/dd")
	s.recovers("a")
}

func TestSessionTerminatedOnTheHost(t *testing.T) {
	s := newSite(t, "a")
	s.scripted(hold)
	run := s.start("run-all")
	s.awaitFile("a", "/tmp/started")
	s.on("a", `pkill -TERM -s "$(cut -d' ' -f1 /run/bridge/jobs/*.pids)"`) // as logind's KillUserProcesses does
	run.exits(2)
	s.idle("a")
	s.recovers("a")
}

func TestHostRebootsMidApply(t *testing.T) {
	s := newSite(t, "a")
	s.scripted(hold)
	run := s.start("run-all", "--json")
	s.awaitFile("a", "/tmp/started")
	s.Host("a").Stop()
	must(t, s.Host("a").Start())
	contains(t, run.exits(2).statuses("a unknown")[0].Reason, "rebooted")
	equal(t, s.on("a", "cat /tmp/started"), "ran")
	s.recovers("a")
}

func TestBastionKilled(t *testing.T) {
	s := newSite(t, "a")
	s.scripted(hold + "; touch /tmp/finished")
	run := s.start("run-all")
	s.awaitFile("a", "/tmp/started")
	folder, err := os.Readlink(s.path("logs/latest"))
	must(t, err)
	must(t, run.Process.Kill())
	run.exits(-1)

	s.release("a")
	s.idle("a")
	equal(t, s.exists("a", "/tmp/finished"), true)
	s.await("the session to end", func() bool { return s.on("a", "pgrep -cx tail || true") == "0" })
	s.recovers("a")
	equal(t, s.on("a", "ls /run/bridge/jobs"), "")
	killed, err := record.Load(s.path("logs/" + folder))
	must(t, err)
	equal(t, killed.Status, record.Interrupted)
}

func TestSignals(t *testing.T) {
	for name, signals := range map[string][]os.Signal{"once": {syscall.SIGTERM}, "twice": {os.Interrupt, syscall.SIGTERM}} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "running", "waiting")
			s.scripted(hold + "; touch /tmp/finished")
			s.configure("puppet: {code: code}\nforks: 1")
			run := s.start("run-all", "--json")
			s.awaitFile("running", "/tmp/started")
			for _, signal := range signals {
				must(t, run.Process.Signal(signal))
				s.await("the notice", func() bool { return strings.Contains(run.stderr.String(), "starting no more hosts") })
			}
			if len(signals) == 1 {
				s.release("running")
				run.exits(2).statuses("running unchanged", "waiting blocked")
			} else {
				run.exits(2).statuses("running unknown", "waiting blocked")
				s.release("running")
			}
			equal(t, run.record().Status, record.Interrupted)
			equal(t, s.Host("waiting").Connections(), 0)
			s.idle("running")
			equal(t, s.exists("running", "/tmp/finished"), true)
			s.recovers("running", "waiting")
		})
	}
}

func TestFullDiskOnTheHost(t *testing.T) {
	s := newSite(t, "disk", "memory")
	s.scripted("touch /tmp/applied")
	s.bulk(4)
	s.on("disk", "mkdir /var/cache/bridge; mount -t tmpfs -o size=1m full /var/cache/bridge")
	s.on("memory", "mount -o remount,size=1m /run; cat /dev/zero >/run/filler || true")

	hosts := s.bridge(2, "run-all", "--json").statuses("disk failed", "memory failed")
	contains(t, hosts[0].Reason, "cannot update the code", "free some space")
	contains(t, hosts[1].Reason, "free some space")
	equal(t, s.exists("disk", "/tmp/applied") || s.exists("memory", "/tmp/applied"), false)
	s.on("disk", "mount -o remount,size=20m /var/cache/bridge")
	s.on("memory", "rm /run/filler")
	s.recovers("disk", "memory")
}

func TestFullDiskOnTheBastion(t *testing.T) {
	for _, dir := range []string{"logs", "state"} {
		t.Run(dir, func(t *testing.T) {
			s := newSite(t, "a")
			s.scripted("seq 200000; touch /tmp/applied")
			s.bulk(1)
			must(t, os.Mkdir(s.path(dir), 0o700))
			must(t, syscall.Mount("full", s.path(dir), "tmpfs", 0, "size=256k"))
			t.Cleanup(func() { must(t, syscall.Unmount(s.path(dir), 0)) })

			if dir == "logs" { // it fills during the run, and the host's result is still true
				run := s.bridge(2, "run-all", "--json")
				contains(t, run.stdout.String(), "no space left on device")
				run.statuses("a unchanged")
			}
			logins := s.Host("a").Connections()
			contains(t, s.bridge(1, "run-all").output(), "no space left on device")
			equal(t, s.Host("a").Connections(), logins)
			must(t, syscall.Mount("", s.path(dir), "", syscall.MS_REMOUNT, "size=20m"))
			s.recovers("a")
		})
	}
}

func TestDaemonKeepsNeitherTheLockNorTheRun(t *testing.T) {
	s := newSite(t, "a")
	s.scripted("setsid sh -c 'while :; do echo tick; sleep 0.1; done' daemon-name & echo started")
	s.bridge(0, "run-all")
	s.on("a", "flock -n /run/bridge/lock true")
	s.recovers("a")
	equal(t, s.on("a", "pgrep -cf 'daemon-nam[e]'"), "1")
}

func TestRunningAgentMakesTheHostBusy(t *testing.T) {
	s := newSite(t, "a")
	s.scripted("true")
	s.on("a", `mkdir -p /var/cache/puppet/state; cd /var/cache/puppet/state; sh -c 'sleep 1000; :' "pup""pet agent" >/dev/null 2>&1 & echo $! >agent_catalog_run.lock`)
	s.bridge(2, "run-all", "--json").statuses("a busy")
	s.on("a", "echo 1 >/var/cache/puppet/state/agent_catalog_run.lock") // stale: process 1 is not Puppet
	s.recovers("a")
}

func TestHugeOutputIsCapped(t *testing.T) {
	s := newSite(t, "a")
	s.scripted(fmt.Sprintf("yes %01000d | head -c 1G; echo; echo Error: the real cause; false", 0))
	equal(t, s.bridge(2, "run-all", "--json").statuses("a failed")[0].Reason, "the real cause")
	log := s.read("logs/latest/hosts/a.log")
	if len(log) > remote.MaxOutput+128<<10 {
		t.Fatalf("the log has %d bytes", len(log))
	}
	contains(t, log[len(log)-128<<10:], "the output passed 10 MiB", "Error: the real cause")
	s.recovers("a")
}

func TestTerminalEscapesStayText(t *testing.T) {
	s := newSite(t, "a")
	run := s.bridge(2, "exec", "a", "--", `printf '\033]0;title\007\033[2J\rover\302\233x\036\377\n'; false`)
	for _, text := range []string{run.output(), s.read("logs/latest/hosts/a.log"), s.read("logs/latest/run.log")} {
		contains(t, text, `\x1b]0;title\a\x1b[2J\rover\u009bx\x1e`)
		equal(t, strings.ContainsAny(text, "\x1b\a\r\u009b"), false)
	}
}

func TestForksFitTheDescriptorLimit(t *testing.T) {
	s := newSite(t, "a")
	s.write("hosts", "alias[01:40] ansible_host="+s.Host("a").Address+"\n")
	cmd := exec.Command("prlimit", "--nofile=50", os.Getenv("BRIDGE"), "--config", s.path("bridge.yaml"), "exec", "all", "--", "true")
	out, err := cmd.CombinedOutput()
	contains(t, string(out), "running 6 hosts at once, not 50", "40 changed")
	must(t, err)
}
