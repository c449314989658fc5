//go:build lab

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"bridge/internal/remote"
	"bridge/inventory"
	"bridge/lab/contract"
)

// target returns one of the site's hosts for the contract suite.
func (s *site) target(user string) contract.Target {
	const name = "a"
	client, err := remote.New(remote.Options{
		User: user, IdentityFile: s.Key, KnownHosts: s.KnownHosts, ConnectTimeout: time.Minute,
		Abs: func(path string) string { return path }, Warn: func(text string) { s.t.Log(text) },
	})
	must(s.t, err)
	s.t.Cleanup(func() { client.Close() })
	h := s.Host(name)
	must(s.t, os.Mkdir(h.Path("/tmp/scratch"), 0o700))
	return contract.Target{
		Client: client, Host: &inventory.Host{ID: name, Name: name, Address: h.Address},
		Scratch: "/tmp/scratch", RunDir: "/run/bridge", CacheDir: "/var/cache/bridge", Root: h.Path(""),
		Cut: func() { _ = h.Command(`pkill -KILL -f '^sshd(-session)?: [a-z]+(@| \[priv|$)'`).Run() },
	}
}

func TestContract(t *testing.T) {
	t.Parallel()
	contract.Run(t, func(t *testing.T) contract.Target { return newSite(t, "a").target("root") })
}

// allowSudo gives a host the user deploy, with some lines of sudoers.
func (s *site) allowSudo(host string, lines ...string) {
	s.on(host, "useradd -m -p '*' -s /bin/bash deploy; chmod 644 /etc/lab/authorized_keys")
	s.writeOn(host, "/etc/sudoers.d/deploy", strings.Join(append(lines, "deploy ALL=(ALL) NOPASSWD: ALL\n"), "\n"), 0o440)
}

func TestSudoDoesNotLogSecrets(t *testing.T) {
	s := newSite(t, "a")
	s.allowSudo("a", "Defaults log_input, !compress_io, use_pty")
	logged := func() string { return s.on("a", "find /var/log/sudo-io -name stdin -exec cat {} +") }
	s.on("a", "echo control | runuser -u deploy -- sudo -n cat")
	equal(t, logged(), "control")

	target := s.target("deploy")
	exit, err := target.RunAlone(t.Context(), remote.Job{
		Command: `{ id -u; cat /run/bridge/secrets/s; sh "$BRIDGE_JOB/ask" q; } >"$BRIDGE_JOB/report"`,
		Secrets: []remote.File{{Name: "s", Data: []byte("secret\n")}},
		Answer:  func(string) ([]byte, error) { return []byte("answer"), nil },
	}, os.Stderr)
	must(t, err)
	equal(t, string(exit.Report), "0\nsecret\nanswer")
	equal(t, logged(), "control")
	equal(t, s.on("a", "ls /dev/shm"), "")
}

func TestAnswerTooLargeForTheHost(t *testing.T) {
	s := newSite(t, "a")
	s.on("a", "mount -o remount,size=1m /run")
	var log strings.Builder
	exit, err := s.target("root").RunAlone(t.Context(), remote.Job{
		Command: `sh "$BRIDGE_JOB/ask" q`,
		Answer:  func(string) ([]byte, error) { return make([]byte, 2<<20), nil },
	}, &log)
	must(t, err)
	equal(t, exit.Code, 1)
	contains(t, log.String(), "could not be stored")
	contains(t, fmt.Sprint(exit.Unanswered), "the host cannot store it", "No space left")
}

func TestMissingToolIsNamed(t *testing.T) {
	s := newSite(t, "a")
	s.on("a", "rm /usr/bin/flock")
	contains(t, s.bridge(2, "exec", "a", "--json", "--", "touch /tmp/ran").statuses("a failed")[0].Reason, "flock is not installed")
	equal(t, s.exists("a", "/tmp/ran"), false)
}

func TestKickCannotSlipInBeforeTheCheck(t *testing.T) {
	s := newSite(t, "a")
	s.play("- {hosts: a, run: '"+hold+"', check: 'test ! -e /tmp/kicked'}", "")
	s.write("kick.yaml", "- {hosts: a, run: touch /tmp/kicked}\n")
	s.write("other.yaml", strings.NewReplacer(": state", ": other-state", ": logs", ": other-logs").Replace(baseConfig)+"playbooks: [kick.yaml]\n")
	run := s.start("run-all", "--json")
	s.awaitFile("a", "/tmp/started")
	must(t, run.Process.Signal(syscall.SIGSTOP)) // so that it stays between the two jobs
	s.release("a")
	s.on("a", "flock /run/bridge/lock true")
	reason := s.bridge(2, "--config", "other.yaml", "kick", "a", "--json").statuses("a busy")[0].Reason
	must(t, run.Process.Signal(syscall.SIGCONT))
	run.exits(0).statuses("a changed")
	contains(t, reason, "run "+run.record().ID+" of root@", "has held it since 20")
	s.bridge(0, "--config", "other.yaml", "kick", "a")

	// A lock that is not bridge's is not blamed on the last run.
	s.on("a", "rm /tmp/started /tmp/go; flock /run/bridge/lock sh -c '"+hold+"' >/dev/null 2>&1 &")
	s.awaitFile("a", "/tmp/started")
	contains(t, s.bridge(2, "kick", "a", "--json").statuses("a busy")[0].Reason, "another process holds /run/bridge/lock")
}

// holdHere is hold for localhost, where commands run in the site's folder.
const holdHere = "echo $$ >>started; until test -e go; do sleep 0.05; done; seq 100000; touch finished"

func (s *site) awaitHere(name string) {
	s.t.Helper()
	s.await(name, func() bool { return exec.Command("test", "-e", s.path(name)).Run() == nil })
}

func TestSecondInterruptLeavesALocalCommandRunning(t *testing.T) {
	s := newSite(t)
	s.play("- {hosts: localhost, run: '"+holdHere+"'}", "")
	// A terminal sends Ctrl-C to the whole process group, so bridge gets one of its own.
	run := &invocation{Cmd: exec.CommandContext(t.Context(), os.Getenv("BRIDGE"), "--config", s.path("bridge.yaml"), "run-all", "--json"), t: t}
	run.Stdout, run.Stderr, run.SysProcAttr = &run.stdout, &run.stderr, &syscall.SysProcAttr{Setpgid: true}
	must(t, run.Start())
	s.awaitHere("started")
	for range 2 {
		must(t, syscall.Kill(-run.Process.Pid, syscall.SIGINT))
		s.await("the notice", func() bool { return strings.Contains(run.stderr.String(), "starting no more hosts") })
	}
	run.exits(2).statuses("localhost unknown")
	s.bridge(2, "run-all", "--json").statuses("localhost busy")
	s.write("go", "")
	s.awaitHere("finished")
	must(t, exec.Command("flock", s.path("state/localhost.lock"), "true").Run())
	s.bridge(0, "run-all")
}

func TestLocalCommandKeepsItsLockAndTimeoutWhenBridgeIsKilled(t *testing.T) {
	for _, timeout := range []string{"3m", "10s"} {
		t.Run(timeout, func(t *testing.T) {
			s := newSite(t)
			s.play("- {hosts: localhost, timeout: "+timeout+", run: 'echo $BRIDGE_JOB >job; "+holdHere+"'}", "")
			run := s.start("run-all")
			s.awaitHere("started")
			must(t, run.Process.Kill())
			run.exits(-1)
			if timeout == "3m" {
				contains(t, s.bridge(2, "run-all", "--json").statuses("localhost busy")[0].Reason, "has held it since")
				s.write("go", "")
			}
			must(t, exec.Command("flock", "-w", "120", s.path("state/localhost.lock"), "true").Run())
			_, err := os.Stat(s.path("finished"))
			equal(t, err == nil, timeout == "3m")
			command, _ := os.ReadFile(fmt.Sprintf("/proc/%s/cmdline", strings.TrimSpace(s.read("started"))))
			equal(t, string(command), "")
			s.await("its folder to go", func() bool {
				_, err := os.Stat(filepath.Join(strings.TrimSpace(s.read("job")), "../.."))
				return err != nil
			})
		})
	}
}

func TestTenMillionBlankLines(t *testing.T) {
	s := newSite(t, "a")
	s.scripted("yes '' | head -n 10000000")
	run := s.bridge(0, "run-all", "--json")
	run.statuses("a unchanged")
	equal(t, strings.Count(s.read("logs/latest/hosts/a.log"), "\n") >= 10_000_000, true)
	t.Log("CPU:", run.ProcessState.UserTime()+run.ProcessState.SystemTime())
}
