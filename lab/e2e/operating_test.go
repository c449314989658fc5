//go:build lab

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/shlex"
)

// fromUnit starts a service's ExecStart line as systemd would: split into
// words, with its escapes undone, in / and with next to no environment.
func (s *site) fromUnit(file string) *invocation {
	s.t.Helper()
	words, err := shlex.Split(regexp.MustCompile(`(?m)^ExecStart=(.*)$`).FindStringSubmatch(s.read(file))[1])
	must(s.t, err)
	for i, word := range words {
		words[i] = strings.NewReplacer("%%", "%", "$$", "$").Replace(word)
	}
	i := &invocation{Cmd: exec.CommandContext(s.t.Context(), words[0], words[1:]...), t: s.t}
	i.Dir, i.Stdout, i.Stderr = "/", &i.stdout, &i.stderr
	i.Env = []string{"HOME=" + s.dir, "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	must(s.t, i.Start())
	return i
}

func TestTimer(t *testing.T) {
	s := newSite(t, "a", "b")
	s.play(`- {hosts: all, run: "touch /tmp/started; until test -e /tmp/open; do sleep 0.05; done"}`, "forks: 1")
	const awkward = `50% "é" $HOME \.yaml`
	s.write(awkward, s.read("bridge.yaml"))
	s.bridge(0, "systemd", "--config", awkward, "--install", "--dir", "units")
	const service = "units/bridge-run-all.service"

	// verify exits 0 after a line that it ignores, so it must also be silent.
	out, err := exec.Command("systemd-analyze", "verify", s.path(service), s.path("units/bridge-run-all.timer")).CombinedOutput()
	equal(t, string(out), "")
	must(t, err)

	first := s.fromUnit(service)
	s.awaitFile("a", "/tmp/started")
	s.fromUnit(service).exits(3)
	contains(t, s.read(service), "\nSuccessExitStatus=3\n", "\nKillMode=mixed\n")

	// A stop lets the running host finish, and starts no other.
	must(t, first.Process.Signal(syscall.SIGTERM))
	s.bridge(0, "exec", "a", "--", "touch /tmp/open")
	contains(t, first.exits(2).output(), "interrupted", "1 blocked", "1 changed")
	equal(t, s.exists("b", "/tmp/started"), false)

	s.on("b", "touch /tmp/open")
	journal := s.fromUnit(service).exits(0).output()
	contains(t, journal, "2 changed")
	equal(t, strings.ContainsAny(journal, "\x1b\r"), false)

	s.configure(`schedule: "*/15 * * * *"`)
	contains(t, s.bridge(1, "systemd").output(), "is not a systemd calendar expression")
}

func TestRepeatFailed(t *testing.T) {
	s := newSite(t, "a", "b", "c")
	s.play(`- {hosts: all, serial: 1, max_fail_percentage: 0, run: "hostname; test ! -e /tmp/broken"}`, "")
	s.on("b", "touch /tmp/broken")
	first := s.bridge(2, "run-all", "--json")
	first.statuses("a changed", "b failed", "c blocked")
	contains(t, s.bridge(1, "logs", "c").output(), "has no log of c, which was blocked")

	// None of these is a verdict on b or c.
	s.on("b", "rm /tmp/broken")
	s.bridge(0, "run-all", "--noop")
	s.bridge(0, "exec", "all", "--", "true")
	s.bridge(0, "run-all", "--limit", "a")

	s.bridge(0, "run-all", "--failed", "--noop", "--json").statuses("b skipped", "c skipped")
	s.bridge(0, "run-all", "--failed", "--limit", "b", "--json").statuses("b changed")
	s.bridge(0, "run-all", "--failed", "--json").statuses("c changed")
	s.bridge(0, "run-all", "--failed", "--json").statuses()

	// The first run is compressed by now, and tar reads what bridge does.
	id := first.record().ID
	out, err := exec.Command("tar", "-xzOf", s.path("logs/runs/"+id+".tar.gz"), id+"/hosts/b.log").Output()
	must(t, err)
	contains(t, string(out), "\nb\n", "== failed")
	equal(t, s.bridge(0, "logs", "b", "--run", id).stdout.String(), string(out))
}

// writeOn writes a file on a host.
func (s *site) writeOn(host, file, text string, mode os.FileMode) {
	s.t.Helper()
	path := s.Host(host).Path(file)
	must(s.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(s.t, os.WriteFile(path, []byte(text), mode))
}

// promote gives a lab host the key and the host keys of the fleet, as its root's own.
func (s *site) promote(host string) {
	s.writeOn(host, "/root/.ssh/id_ed25519", s.read("lab/key"), 0o600)
	s.writeOn(host, "/root/.ssh/known_hosts", s.read("lab/known_hosts"), 0o644)
}

// overSSH starts OpenSSH's client with the key ci, and a command for the host bastion.
func (s *site) overSSH(user, command string) *invocation {
	s.t.Helper()
	i := &invocation{t: s.t, Cmd: exec.CommandContext(s.t.Context(), "ssh", "-F", "none", "-i", s.path("ci"), "-o", "IdentitiesOnly=yes",
		"-o", "BatchMode=yes", "-o", "UserKnownHostsFile="+s.KnownHosts, user+"@"+s.Host("bastion").Address, command)}
	i.Stdout, i.Stderr = &i.stdout, &i.stderr
	must(s.t, i.Start())
	return i
}

// documentedLine returns the line of docs/operating.md that starts with a text.
func documentedLine(t *testing.T, start string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/operating.md")
	must(t, err)
	line := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(start) + `.*\n`).Find(page)
	if line == nil {
		t.Fatalf("no line of the manual starts with %q", start)
	}
	return string(line)
}

func TestTriggerThroughSSHAndSudo(t *testing.T) {
	s := newSite(t, "bastion", "web", "db")
	binary, err := os.ReadFile(os.Getenv("BRIDGE"))
	must(t, err)
	s.promote("bastion")
	s.writeOn("bastion", "/usr/local/bin/bridge", string(binary), 0o755)
	s.writeOn("bastion", "/etc/bridge/hosts", s.read("hosts"), 0o644)
	s.writeOn("bastion", "/etc/bridge/bridge.yaml", "inventory: {sources: [hosts]}\nreactor: {deploy-web: {playbooks: [web.yaml], limit: web}}\n", 0o644)
	s.writeOn("bastion", "/etc/bridge/web.yaml", `- {hosts: all, run: "echo >>/tmp/runs; until test -e /tmp/open; do sleep 0.05; done; test ! -e /tmp/broken"}`, 0o644)

	must(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", s.path("ci")).Run())
	for user, start := range map[string]string{"root": `restrict,command="/usr`, "ci": `restrict,command="sudo`} {
		options, _, _ := strings.Cut(documentedLine(t, start), "ssh-ed25519")
		s.writeOn("bastion", "/etc/lab/keys/"+user, options+s.read("ci.pub"), 0o644)
	}
	var sudoers string
	for _, start := range []string{"jenkins ALL=", "ci ALL=", "Defaults:ci "} {
		sudoers += documentedLine(t, start)
	}
	s.writeOn("bastion", "/etc/sudoers.d/bridge", sudoers, 0o440)
	s.on("bastion", "useradd -p '*' ci; useradd jenkins")
	s.sshd("bastion", "AuthorizedKeysFile /etc/lab/keys/%u")
	queued := func(n int) {
		s.await(fmt.Sprint(n, " triggers"), func() bool {
			files, _ := filepath.Glob(s.Host("bastion").Path("/var/lib/bridge/triggers/2*"))
			return len(files) == n
		})
	}

	contains(t, s.overSSH("root", "deploy-db").exits(1).output(), `has no event "deploy-db"`)
	s.overSSH("root", "deploy-web; touch /tmp/shell").exits(1)
	equal(t, s.exists("bastion", "/tmp/shell"), false)

	// The first caller hangs up on its run, and the second on its place in the queue.
	callers := []*invocation{s.overSSH("ci", "deploy-web")}
	s.awaitFile("web", "/tmp/runs")
	callers = append(callers, s.overSSH("root", "deploy-web"), s.overSSH("root", "deploy-web"), s.overSSH("ci", "deploy-web"))
	queued(4)
	for _, caller := range callers[:2] {
		must(t, caller.Process.Kill())
		caller.exits(-1)
	}
	s.on("web", "touch /tmp/open")
	recap := callers[2].exits(0).stdout.String()
	contains(t, recap, " ok ", "1 changed")
	equal(t, callers[3].exits(0).stdout.String(), recap)
	queued(0)
	equal(t, s.on("web", "wc -l </tmp/runs"), "2")
	equal(t, s.on("bastion", "bridge runs | grep -c ' ok .* trigger deploy-web'"), "2")
	equal(t, s.exists("db", "/tmp/runs"), false)

	s.on("web", "touch /tmp/broken")
	contains(t, s.overSSH("root", "deploy-web").exits(2).stdout.String(), "1 failed")
	contains(t, s.on("bastion", "runuser -u jenkins -- sudo -n bridge trigger deploy-web; echo exit $?"), "1 failed", "exit 2")
	contains(t, s.on("bastion", "runuser -u jenkins -- sudo -n bridge trigger deploy-web --config /tmp/own.yaml; echo exit $?"), "sudo:", "exit 1")
}
