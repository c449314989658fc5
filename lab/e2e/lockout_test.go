//go:build lab

package e2e

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"bridge/internal/remote"
	"bridge/runner"
)

// keysPlays manage the lab's authorized keys, as code/keys has them, with each kind of action.
var keysPlays = map[string]struct{ play, config, resource string }{
	"puppet": {"puppet: {}", "puppet: {code: code}", "File[/etc/lab/authorized_keys]"},
	"salt":   {"salt: {}", "salt: {file_roots: [code]}", "/etc/lab/authorized_keys"},
	"files":  {`files: [{src: keys, dest: /etc/lab/authorized_keys, mode: "0644"}]`, "", "/etc/lab/authorized_keys"},
	"run":    {`run: "echo {{ keys }} >/etc/lab/authorized_keys"`, "", "after its turn"},
}

// giveKeys sets the one line of authorized keys that each of keysPlays installs.
func (s *site) giveKeys(line string) {
	s.write("code/modules/ssh/files/keys", "# From the code.\n"+line+"\n")
	s.write("secrets/keys", line+"\n")
	s.write("group_vars/all.yaml", "keys: "+line)
}

func newKeysSite(t *testing.T, kind string, names ...string) (s *site, good string) {
	s = newSite(t, names...)
	good = strings.TrimSpace(s.read("lab/key.pub"))
	s.tree(`
-- code/manifests/site.pp
file { '/etc/lab/authorized_keys': source => 'puppet:///modules/ssh/keys', mode => '0644' }
-- code/top.sls
base: {'*': [keys]}
-- code/keys.sls
/etc/lab/authorized_keys: {file.managed: [{source: 'salt://modules/ssh/files/keys'}, {mode: '0644'}]}`)
	s.giveKeys(good)
	s.play("- {hosts: all, serial: 1, "+keysPlays[kind].play+"}", shortWaits+keysPlays[kind].config)
	return s, good
}

func TestALockOutHoldsItsPlay(t *testing.T) {
	t.Parallel()
	for kind, sudo := range map[string]bool{"puppet": false, "salt": true, "files": true, "run": false} {
		t.Run(kind, func(t *testing.T) {
			s, good := newKeysSite(t, kind, "a", "b")
			if sudo {
				s.allowSudo("a")
				s.write("host_vars/a.yaml", "ansible_user: deploy")
			}
			s.giveKeys("nobody-has-this")
			run := s.bridge(2, "run-all", "--json")
			first := run.statuses("a failed", "b blocked")[0]
			equal(t, []any{first.LockedOut, first.Restored, first.PutBack}, []any{true, true, []string{"/etc/lab/authorized_keys"}})
			contains(t, first.Reason, keysPlays[kind].resource, "refused the key")
			contains(t, s.bridge(2, "status", "--check").output(), "CRITICAL", "on hold, since it shut bridge out of a")

			// Later runs neither spread the change nor repeat it, even after an unrelated edit.
			s.write("code/README", "unread")
			before := s.connections()
			s.bridge(2, "run-all", "--json").statuses("a blocked", "b blocked")
			s.bridge(2, "run-all", "--changed", "--limit", "b", "--json").statuses("b blocked")
			equal(t, s.connections(), before)

			s.giveKeys(good + " mended")
			s.bridge(0, "run-all", "--json").statuses("a changed", "b changed")
			contains(t, s.bridge(0, "status", "--check").output(), "OK")
		})
	}
}

func TestAKickEndsAHold(t *testing.T) {
	s, _ := newKeysSite(t, "files", "a", "b", "c")
	s.on("b", "cp /etc/lab/authorized_keys /etc/lab/spare; echo AuthorizedKeysFile /etc/lab/spare >/etc/lab/sshd.d/keys.conf; "+hup)
	s.giveKeys("nobody-has-this")
	s.bridge(2, "run-all", "--json").statuses("a failed", "b blocked", "c blocked")
	s.bridge(0, "run-all", "--noop", "--json").statuses("a would-change", "b would-change", "c would-change")
	s.bridge(2, "kick", "a:c", "--json").statuses("a failed", "c blocked")
	s.bridge(2, "status", "--check")
	s.bridge(0, "kick", "b")
	omits(t, s.bridge(1, "status", "--check").output(), "on hold")
	s.bridge(2, "run-all", "--json").statuses("a failed", "b blocked", "c blocked")

	// The hold follows its play when another of the same name comes before it, and ends with it.
	const first = "- {hosts: all, run: 'true'}\n"
	s.write("site.yaml", first+s.read("site.yaml"))
	s.bridge(2, "run-all", "--json").statuses("a changed", "b changed", "c changed", "a blocked", "b blocked", "c blocked")
	s.write("site.yaml", "- {hosts: all, name: other, run: 'true'}")
	s.bridge(0, "run-all")
	s.bridge(0, "status", "--check")
}

func TestAFailedTrialLeavesTheHold(t *testing.T) {
	s := newSite(t, "a", "b")
	s.scripted(purgeKeys + "; exit 1")
	s.play("- {hosts: all, serial: 1, puppet: {}}", "puppet: {code: code}")
	s.shell("cd code; git init -qb main; git add -A; git commit -qm bad; git checkout -qb fix; echo : >>manifests/site.pp; git commit -qam fix; git checkout -q main")
	s.bridge(2, "run-all", "--json").statuses("a failed", "b blocked")
	equal(t, s.bridge(2, "kick", "a", "--ref", "fix", "--json").record().Hosts[0].Restored, true)
	s.bridge(2, "run-all", "--json").statuses("a blocked", "b blocked")
	omits(t, s.bridge(2, "status", "--check").output(), "at fix")
}

func TestAConfigThatALaterPlayLoads(t *testing.T) {
	s := newSite(t, "a", "b")
	s.write("secrets/root.conf", "PermitRootLogin no\n")
	s.play("- {hosts: all, files: [{src: root.conf, dest: /etc/lab/sshd.d/root.conf}]}\n- {hosts: all, run: 'true'}\n- {hosts: all, serial: 1, run: \""+hup+"\"}", shortWaits)
	hosts := s.bridge(2, "run-all", "--json").statuses("a changed", "b changed", "a changed", "b changed", "a failed", "b blocked")
	equal(t, []any{hosts[4].Restored, hosts[4].PutBack}, []any{true, []string{"/etc/lab/sshd.d/root.conf"}})

	// Once it has been loaded and confirmed, it is no longer undone.
	s.write("secrets/root.conf", "MaxAuthTries 5\n")
	s.bridge(0, "kick", "a")
	s.play("- {hosts: a, run: \""+hup+"; "+purgeKeys+"\"}", shortWaits)
	equal(t, s.bridge(2, "run-all", "--json").record().Hosts[0].PutBack, []string{"/etc/lab/authorized_keys"})
}

func TestACallIsConfirmed(t *testing.T) {
	s, _ := newKeysSite(t, "salt", "a")
	contains(t, s.bridge(2, "call", "a", "cmd.run", purgeKeys).output(), "it put back /etc/lab/authorized_keys, and bridge is in again")
}

// The run removes the keys, but the call beside it is the first that fails to log in again.
func TestACallThatUndoesARunsLockOutFailsTheRun(t *testing.T) {
	s, _ := newKeysSite(t, "salt", "a")
	call := s.start("call", "a", "cmd.run", "touch /tmp/calling; until test -e /tmp/started; do sleep 0.1; done")
	s.awaitFile("a", "/tmp/calling")
	s.play("- {hosts: a, run: '"+purgeKeys+"; "+hold+"'}", "")
	run := s.start("run-all", "--json")
	call.exits(2)
	s.release("a")
	equal(t, run.exits(2).statuses("a failed")[0].PutBack, []string{"/etc/lab/authorized_keys"})
}

func TestAnyLoginConfirmsAnAbandonedTurn(t *testing.T) {
	s := newSite(t, "a")
	s.play("- {hosts: a, run: '"+hold+"'}", "")
	run := s.start("run-all")
	s.awaitFile("a", "/tmp/started")
	must(t, run.Process.Kill())
	run.exits(-1)
	s.bridge(0, "exec", "a", "--", "test", "-s", "/run/bridge/way-in/armed") // A login confirms nothing while the job runs.
	s.release("a")
	s.await("a login to confirm it", func() bool { return s.start("exec", "a", "--", "test", "-s", "/run/bridge/way-in/armed").Wait() != nil })
	s.await("the end of the timer", func() bool { return s.timers("a") == 0 })
}

// A run that logged in before the change has not shown that the way in is open.
func TestAnOlderLoginConfirmsNothing(t *testing.T) {
	s := newSite(t, "a")
	s.play("- {hosts: a, run: '"+hold+"; "+purgeKeys+"'}", "")
	run := s.start("run-all", "--json")
	s.awaitFile("a", "/tmp/started")
	other := s.target("root")
	turn := other.Client.Begin(runner.Task{Host: other.Host, Proceed: func() error { return nil }}, io.Discard)
	defer turn.Close()
	_, err := turn.Run(t.Context(), remote.Job{Command: "true", Unlocked: true})
	must(t, err)
	must(t, run.Process.Signal(syscall.SIGSTOP))
	s.release("a")
	s.on("a", "flock /run/bridge/lock true")
	_, err = turn.Run(t.Context(), remote.Job{Command: "true"})
	equal(t, runner.StatusOf(err), runner.Busy)
	must(t, run.Process.Signal(syscall.SIGCONT))
	equal(t, run.exits(2).record().Hosts[0].Restored, true)
}

func TestAnUnchangedHostGetsNoSecondLogin(t *testing.T) {
	s, good := newKeysSite(t, "files", "a")
	s.giveKeys(good + " changed")
	for _, logins := range []int{2, 1} {
		before := s.connections()
		s.bridge(0, "run-all")
		equal(t, s.connections()-before, logins)
		s.await("the end of the timer", func() bool { return s.timers("a") == 0 })
	}
	// The copy is made again only when the way in has changed, as by a file in a place that was empty.
	copied := func() string {
		s.bridge(0, "run-all")
		return s.on("a", "cd /run/bridge/way-in; stat -c %z paths; ls copy/etc/lab/sshd.d 2>/dev/null; true")
	}
	equal(t, copied(), copied())
	s.on("a", `touch "/etc/lab/sshd.d/it's.conf"`)
	contains(t, copied(), "it's.conf")
	equal(t, copied(), copied())
	hostKey := strings.Split(s.on("a", "cat /etc/lab/hostkey"), "\n")[2]
	equal(t, len(holding(hostKey, s.Host("a").Disk())), 1) // so the copy is in memory alone
	equal(t, s.on("a", "stat -c '%a %U' /run/bridge; find /run/bridge/way-in/copy -name hostkey"), "700 root\n/run/bridge/way-in/copy/etc/lab/hostkey")
}

func TestTheHostPutsTheWayInBackWhenNoOneComes(t *testing.T) {
	s := newSite(t, "bad", "good", "busy")
	s.writeOn("bad", "/root/turn", purgeKeys, 0o600)
	s.writeOn("good", "/root/turn", anotherKey, 0o600)
	s.writeOn("busy", "/root/turn", docker+"; "+fail2ban, 0o600)
	s.play("- {hosts: all, run: 'sh /root/turn; "+hold+"'}", "  confirm_within: 3s")
	run := s.start("run-all")
	for _, h := range s.Hosts() {
		s.awaitFile(h.Name, "/tmp/started")
	}
	must(t, run.Process.Kill())
	run.exits(-1)
	s.on("good", "sleep 4; grep 'a new user' /etc/lab/authorized_keys") // The timer does not start until the job ends.
	for _, h := range s.Hosts() {
		s.release(h.Name)
	}
	for _, h := range s.Hosts() {
		s.await("the timer of "+h.Name, func() bool { return s.timers(h.Name) == 0 })
		equal(t, s.on(h.Name, "cat /etc/lab/authorized_keys"), strings.TrimSpace(s.read("lab/key.pub")))
	}
	s.on("busy", "iptables -C FORWARD -o docker0 -j DOCKER && iptables -C INPUT -j f2b-sshd && nft list table inet f2b-table")

	s.configure("playbooks: [site.yaml]")
	const told = "good put back /etc/lab/authorized_keys, since no login confirmed"
	contains(t, s.bridge(0, "run-all", "--changed", "--limit", "good").output(), told)
	s.on("good", "grep 'a new user' /etc/lab/authorized_keys")
	omits(t, s.bridge(0, "run-all", "--limit", "good").output(), told)
}

func TestAnInterruptOrADisableStillConfirms(t *testing.T) {
	s := newSite(t, "a")
	s.play("- {hosts: a, run: \""+anotherKey+"; "+hold+"\"}", "")
	run := s.start("run-all", "--json")
	s.awaitFile("a", "/tmp/started")
	s.write("emergency", "[disabled]\na\n")
	s.on("a", "mkdir -p /var/cache/puppet/state; echo {} >/var/cache/puppet/state/agent_disabled.lock")
	must(t, run.Process.Signal(os.Interrupt))
	s.await("the interrupt", func() bool { return strings.Contains(run.stderr.String(), "no more hosts") })
	s.release("a")
	run.exits(2).statuses("a changed")
	equal(t, s.on("a", "cat /run/bridge/way-in/armed; grep -c 'a new user' /etc/lab/authorized_keys"), "1")
}

func TestHostsThatGoAway(t *testing.T) {
	s := newSite(t, "a", "b", "c", "d")
	s.play("- {hosts: all, serial: 1, run: \""+anotherKey+"; "+hold+"\"}", "  confirm_within: 10s\n  connect_timeout: 4s")
	run := s.start("run-all", "--json")
	for _, name := range []string{"a", "b", "c"} {
		s.awaitFile(name, "/tmp/started")
		if s.Host(name).Stop(); name == "a" {
			must(t, s.Host(name).Start())
		}
	}
	hosts := run.exits(2).statuses("a unknown", "b unknown", "c unknown", "d blocked")
	contains(t, hosts[0].Reason, "rebooted")
	contains(t, hosts[1].Reason, "has not come back")
	equal(t, hosts[1].LockedOut, false)
	contains(t, s.bridge(2, "status", "--check").output(), "shut bridge out of b, c")
}

// If bridge gives up before the job ends, the next run learns what the host put back.
func TestALockOutThatIsLearntLater(t *testing.T) {
	s := newSite(t, "a")
	s.play("- {hosts: a, run: \""+cutInput+"; "+hold+"\"}", "  confirm_within: 2s\n  connect_timeout: 4s")
	s.bridge(2, "run-all", "--json").statuses("a unknown")
	s.release("a")
	s.await("the timer", func() bool { return s.timers("a") == 0 })
	s.configure("playbooks: [site.yaml]")
	run := s.bridge(2, "run-all", "--json")
	run.statuses("a blocked")
	contains(t, run.output(), "a put back the nft table inet bad")
}

func TestALockOutInTheMiddleOfACatalog(t *testing.T) {
	s := newSite(t, "a")
	s.shell("chmod 755 .")
	s.write("code/modules/site/files/big", strings.Repeat("text\n", 1<<18))
	s.write("code/manifests/site.pp", fmt.Sprintf(`exec { 'firewall': command => "/usr/sbin/%s" } -> file { '/etc/big': source => 'puppet:///modules/site/big' }`, cutInput))
	s.play("- {hosts: a, puppet: {}}", "  confirm_within: 10s\n  connect_timeout: 10s\npuppet: {code: code, compile: bastion}")
	entry := s.bridge(2, "run-all", "--json").statuses("a failed")[0]
	equal(t, entry.Restored, true)
	contains(t, entry.Reason, "Exec[firewall]", "the nft table inet bad")
}

func TestARestoreThatFailsIsTheLastLine(t *testing.T) {
	s := newSite(t, "a", "b")
	s.play(`- {hosts: all, serial: 1, run: "mount --bind /dev/null /etc/lab/authorized_keys"}`, "  confirm_within: 10s\n  connect_timeout: 4s")
	lines := strings.Split(strings.TrimSpace(s.bridge(2, "run-all").stdout.String()), "\n")
	contains(t, lines[len(lines)-3], "NOT PUT BACK on a: /etc/lab/authorized_keys: ", "busy")
	contains(t, lines[len(lines)-2], "STILL LOCKED OUT of a;")
	contains(t, lines[len(lines)-1], "1 failed, 1 blocked")
}

// The recipes are those of docs/lockouts.md.
func TestRotatingTheKey(t *testing.T) {
	s, old := newKeysSite(t, "files", "a")
	fresh := s.shell("ssh-keygen -q -t ed25519 -N '' -f new; cat new.pub")
	s.write("secrets/keys", old+"\n"+fresh+"\n")
	s.bridge(0, "run-all")
	s.write("bridge.yaml", strings.Replace(s.read("bridge.yaml"), "identity_file: lab/key", "identity_file: new", 1))
	s.write("secrets/keys", fresh+"\n")
	s.bridge(0, "run-all", "--json").statuses("a changed")
	equal(t, s.on("a", "cat /etc/lab/authorized_keys"), fresh)
}

func TestMovingSshd(t *testing.T) {
	s := newSite(t, "a", "b")
	listen := func(ports, keys string) {
		s.play("- {hosts: all, "+keys+"run: \"printf 'Port %s\\\\n' "+ports+" >/etc/lab/sshd.d/port.conf; "+hup+"\"}", shortWaits)
	}
	listen("22 2222", "")
	s.bridge(0, "run-all", "--limit", "a")
	s.write("host_vars/a.yaml", "ansible_port: 2222")
	listen("2222", "")
	s.bridge(0, "run-all", "--limit", "a")

	// The port can also move in one step, if the login is not confirmed.
	s.bridge(0, "kick", "b", "--no-confirm-login")
	s.write("host_vars/b.yaml", "ansible_port: 2222")
	listen("2223", "confirm_login: false, ")
	for _, h := range s.bridge(0, "run-all", "--json").statuses("a changed", "b changed") {
		equal(t, s.timers(h.Host), 0)
	}
	s.shell("sed -i s/2222/2223/ host_vars/*")
	s.login(0)
}
