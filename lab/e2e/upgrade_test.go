//go:build lab

package e2e

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"
)

var releasedDir = flag.String("released", "", "the folder that has each release's binary, named by its commit")

// release returns the binary of the release whose commit starts with some digits.
func release(t *testing.T, commit string) string {
	t.Helper()
	if *releasedDir == "" {
		t.Skip("make test-upgrade runs it")
	}
	found, err := filepath.Glob(filepath.Join(*releasedDir, commit+"*"))
	if err != nil || len(found) != 1 {
		t.Fatalf("%s has %d binaries of %s, not one", *releasedDir, len(found), commit)
	}
	return found[0]
}

// upgrade makes the site use the binary under test from here on.
func (s *site) upgrade() { s.binary = os.Getenv("BRIDGE") }

const (
	liveHost = "a.lab.test"
	offHost  = "off.lab.test"

	// codeStamps prints what would differ if any of a host's code were written again.
	codeStamps = `find /var/cache/bridge/*/tree /var/cache/bridge/*/marker -type f -printf '%p %i %C@\n' | sort`
)

// TestUpgradeFromEachRelease has each release make a site, and this version carry on with it.
func TestUpgradeFromEachRelease(t *testing.T) {
	t.Parallel()
	commits, err := os.ReadFile("../../released/commits")
	must(t, err)
	for _, commit := range strings.Fields(string(commits)) {
		t.Run(commit[:7], func(t *testing.T) { upgradeFrom(t, release(t, commit)) })
	}
}

func upgradeFrom(t *testing.T, binary string) {
	s := newSite(t, liveHost, offHost)
	s.binary = binary
	runs := s.useTheRelease()
	code, grains := s.on(liveHost, codeStamps), s.read("state/grains/"+liveHost+".json")
	certificate := s.on(liveHost, "cat /etc/pki/web/tls.crt")
	contains(t, code, "puppet/marker", "site.pp", "salt/marker", "out.sls")
	logins := s.Host(liveHost).Connections()

	// All that the release stored can be read, without asking a host.
	s.upgrade()
	s.bridge(0, "check")
	contains(t, s.bridge(0, "runs").output(), runs...)
	for _, id := range runs {
		s.bridge(0, "report", "--run", id, "-o", "report.html")
	}
	contains(t, s.bridge(0, "logs", liveHost, "--run", runs[0]).output(), "File[/etc/motd]", "/etc/out")
	contains(t, s.bridge(0, "status").output(), "its disk is bad")
	s.bridge(0, "status", "--check")
	equal(t, s.certificates(), []string{liveHost + " current"})
	contains(t, s.bridge(0, "pillar", liveHost, "--reveal").output(), "family: Debian")
	equal(t, s.Host(liveHost).Connections(), logins)

	// The first run changes nothing, sends no code, and then runs the waiting trigger.
	first := s.bridge(0, "run-all", "--json")
	first.statusSet(liveHost+" unchanged", liveHost+" unchanged", liveHost+" unchanged", offHost+" disabled", offHost+" disabled", offHost+" disabled")
	equal(t, strings.Contains(first.stderr.String(), "warning"), false)
	equal(t, append(first.record().Left, first.record().Joined...), nil)
	equal(t, s.on(liveHost, codeStamps), code)
	equal(t, s.on(liveHost, "cat /etc/pki/web/tls.crt"), certificate)
	equal(t, s.read("state/grains/"+liveHost+".json"), grains)
	equal(t, s.on(liveHost, "cat /tmp/triggered"), "once")
	equal(t, s.waitingTriggers(), 0)
	s.bridge(0, "status", "--check")

	// The CA still signs, and the disable that the release wrote can be lifted.
	s.bridge(0, "ca", "revoke", liveHost)
	equal(t, s.certificates(), []string{liveHost + " revoked"})
	equal(t, s.Host(offHost).Connections(), 0)
	s.bridge(0, "enable", offHost)
	s.bridge(0, "exec", offHost, "--json", "--", "true").statuses(offHost + " changed")
}

// useTheRelease leaves a CA, a disabled host, cached grains, a waiting trigger,
// and seven runs, whose IDs it returns.
func (s *site) useTheRelease() (runs []string) {
	s.write("code/manifests/site.pp", `file { '/etc/motd': content => lookup('password') }`)
	s.write("secrets/group_vars/all.yaml", "password: "+mark+"\n")
	s.write("salt/top.sls", "base: {'*': [out]}")
	s.write("salt/out.sls", `/etc/out: {file.managed: [{contents_pillar: family}]}`)
	s.write("pillar/top.sls", "base: {'*': [data]}")
	s.write("pillar/data.sls", "family: {{ grains.os_family }}")
	s.write("event.yaml", "- {hosts: all, run: 'echo once >>/tmp/triggered'}\n")
	s.play("- {hosts: all, puppet: {}}\n- {hosts: all, salt: {}}\n"+certificatePlay,
		"puppet: {code: code}\nsalt: {file_roots: [salt], pillar_roots: [pillar]}\nreactor: {event: {playbooks: [event.yaml]}}")
	s.bridge(0, "ca", "init", "internal")
	s.bridge(0, "disable", offHost, "--reason", "its disk is bad")

	run := func(code int, args ...string) { runs = append(runs, s.bridge(code, args...).record().ID) }
	s.write("certificate.yaml", certificatePlay)
	run(0, "run-all", "--json")
	run(0, "run", "certificate.yaml", "--json")
	run(0, "run", "certificate.yaml", "--noop", "--json")
	run(0, "run", "certificate.yaml", "--limit", liveHost, "--json")
	run(2, "exec", "all", "--json", "--", "false")
	run(0, "exec", "all", "--json", "--", "true")
	run(0, "exec", liveHost, "--json", "--", "uptime")

	// A trigger arrives while the run lock is held, and its caller dies.
	lock := flock.New(s.path("state/run.lock"))
	must(s.t, lock.Lock())
	caller := s.start("trigger", "event")
	s.await("the trigger", func() bool { return s.waitingTriggers() == 1 })
	must(s.t, caller.Process.Kill())
	caller.exits(-1)
	must(s.t, lock.Close())
	return runs
}

func (s *site) waitingTriggers() int {
	files, err := filepath.Glob(s.path("state/triggers/[0-9]*.json"))
	must(s.t, err)
	return len(files)
}

func TestUpgradeRemovesWhatTheReleaseGaveEveryHost(t *testing.T) {
	binary := release(t, "8402c2c")
	inBothPlaces(t, func(t *testing.T, settings string) {
		s := newSite(t, "web1")
		s.writeAll(map[string]string{
			"code/hiera.yaml":           "{version: 5, hierarchy: [{name: a, path: 'nodes/%{trusted.certname}.yaml'}]}",
			"code/data/nodes/web1.yaml": "password: own",
			"code/data/nodes/db1.yaml":  "password: marked-db-password",
			"code/manifests/site.pp":    `file { '/etc/app': content => lookup('password') }`,
		})
		s.configure("puppet: {" + settings + "}")
		s.binary = binary
		s.bridge(0, "run-all")
		s.write("code/data/nodes/db1.yaml", "password: marked-db-password-2")
		s.bridge(0, "plan")
		contains(t, strings.Join(s.traces("web1", "marked-db"), "\n"), "db1.yaml")

		s.upgrade()
		s.bridge(0, "run-all", "--json").statuses("web1 unchanged")
		equal(t, s.traces("web1", "marked-db"), nil)
	})
}
