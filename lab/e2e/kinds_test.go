//go:build lab

package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"strings"
	"testing"

	"bridge/lab"
	"bridge/lab/contract"
)

var otherHosts = flag.Bool("hosts", false, "test the other kinds of host")

// A hostKind is a kind of host other than the lab's plain Debian 12.
type hostKind struct {
	name, image, user string
	prepare           func(s *site)
	// probe is a command whose output holds proof that a host is of the kind.
	probe, proof string
}

// replaceTools returns a step that links each tool of a multi-call program over the host's own.
func replaceTools(program, list string) func(*site) {
	return func(s *site) {
		s.on("a", fmt.Sprintf(`cp /usr/bin/ln /tmp/ln
			for tool in $(%s); do test ! -e /usr/bin/$tool || /tmp/ln -sf %s /usr/bin/$tool || exit; done`, list, program))
	}
}

const uutils = lab.Tools + "/uutils/bin/coreutils"

var hostKinds = []hostKind{
	{name: "bash", prepare: func(s *site) { s.on("a", "ln -sf bash /usr/bin/sh") }, probe: "sh --version", proof: "GNU bash"},
	{name: "busybox", prepare: replaceTools("busybox", "busybox --list"), probe: "sh --help 2>&1; true", proof: "BusyBox"},
	{name: "uutils", prepare: replaceTools(uutils, uutils+" --list"), probe: "tail --version", proof: "(uutils coreutils) 0.8.0"},
	{name: "cis", user: "deploy", prepare: harden, probe: "cat /var/log/sudo.log", proof: "COMMAND="},
	{name: "debian13", image: lab.Tools + "/debian13/root", probe: "cat /etc/debian_version; puppet --version", proof: "\n8."},
}

// harden applies the settings of the CIS benchmark that a login can meet.
func harden(s *site) {
	s.allowSudo("a", `Defaults use_pty, logfile="/var/log/sudo.log", timestamp_timeout=0, log_input, log_output, umask=0077`)
	s.writeOn("a", "/etc/issue.net", "Authorized users only.\n", 0o644)
	s.sshd("a", "PermitRootLogin no", "AllowUsers deploy", "MaxAuthTries 4", "MaxSessions 2", "MaxStartups 10:30:60", "LoginGraceTime 60",
		"DisableForwarding yes", "PermitUserEnvironment no", "ClientAliveInterval 15", "ClientAliveCountMax 3", "Banner /etc/issue.net",
		"Ciphers aes256-gcm@openssh.com,aes256-ctr", "MACs hmac-sha2-512,hmac-sha2-256")
	s.on("a", `set -e
		echo 'umask 027; readonly TMOUT=900; export TMOUT; ulimit -c 0' >/home/deploy/.bashrc
		for dir in /tmp /dev/shm /run /var/tmp /var/log; do mount --bind $dir $dir; mount -o remount,bind,noexec,nosuid,nodev $dir; done
		for dir in /home /var; do mount --rbind $dir $dir; mount -o remount,bind,nosuid,nodev $dir; done
		mount -o remount,hidepid=2 /proc`)
}

// newSite starts a site with one host of the kind, called a.
func (k hostKind) newSite(t *testing.T) *site {
	s := newSite(t)
	h, err := s.AddFrom(k.image, "a")
	must(t, err)
	must(t, s.Trust(h))
	if k.prepare != nil {
		k.prepare(s)
	}
	s.inventory("[all:vars]\nansible_user=" + k.user)
	return s
}

func TestOtherHosts(t *testing.T) {
	if !*otherHosts {
		t.Skip("make test-hosts runs it")
	}
	for _, k := range hostKinds {
		k.image, k.user = cmp.Or(k.image, "/"), cmp.Or(k.user, "root")
		t.Run(k.name, func(t *testing.T) {
			t.Run("contract", func(t *testing.T) {
				contract.Run(t, func(t *testing.T) contract.Target { return k.newSite(t).target(k.user) })
			})
			t.Run("apply", func(t *testing.T) { testApply(k.newSite(t), k) })
			t.Run("lock-out", func(t *testing.T) { testLockOut(k.newSite(t), k) })
		})
	}
}

// testApply converges a host with each kind of play, twice.
func testApply(s *site, k hostKind) {
	s.tree(`
-- code/manifests/site.pp
file { '/etc/from-puppet': content => lookup('word') }
-- states/top.sls
base: {'*': [word]}
-- states/word.sls
/etc/from-salt:
  file.managed: [{contents_pillar: word}]
-- states/_modules/origin.py
def name(): return "site"
-- secrets/host_vars/a.yaml
word: ` + mark + `
-- secrets/files/key
marked-key`)
	plays := `
- {hosts: a, puppet: {}}
- {hosts: a, files: [{src: files/key, dest: /etc/app/key, owner: daemon, mode: "2750"}], check: test -s /etc/app/key}
` + certificatePlay
	written := "/etc/from-puppet"
	if k.image == "/" { // only this machine's Python can run the lab's Salt
		plays, written = plays+"- {hosts: a, salt: {}}\n", written+" /etc/from-salt"
	}
	s.play(plays, "puppet: {code: code}\nsalt: {file_roots: [states]}")
	s.bridge(0, "ca", "init", "internal")
	changes := func() (names []string) {
		for _, h := range s.bridge(0, "run-all", "--json").record().Hosts {
			for _, r := range h.Resources {
				names = append(names, r.Name)
			}
		}
		return names
	}
	changes()
	equal(s.t, strings.Count(s.on("a", "cat "+written), mark), len(strings.Fields(written)))
	equal(s.t, s.on("a", "stat -c '%a %U' /etc/app /etc/app/key /etc/from-puppet; cat /etc/app/key"), "755 root\n2750 daemon\n644 root\nmarked-key")
	contains(s.t, s.on("a", "cd /etc/pki/web; openssl verify -CAfile ca.crt tls.crt"), "OK")
	s.on("a", "echo edited-key >/etc/app/key")
	equal(s.t, changes(), []string{"/etc/app/key"})
	equal(s.t, s.on("a", "ls -A /run/bridge/jobs /etc/app"), "/etc/app:\nkey\n\n/run/bridge/jobs:")
	contains(s.t, s.on("a", k.probe), k.proof)

	sum := s.noise("app/big", 9, 1)
	s.sh("ln -s big app/link")
	s.bridge(0, "copy", "a", "app", "/srv", "--owner", "daemon", "--json").statuses("a changed")
	s.bridge(0, "copy", "a", "app", "/srv", "--owner", "daemon", "--json").statuses("a unchanged")
	equal(s.t, s.on("a", "cd /srv/app; stat -c '%n %a %U' . *; ls -A /srv"), ". 755 daemon\nbig 644 daemon\nlink 777 daemon\napp")
	s.bridge(0, "fetch", "a", "/srv/a*", "got")
	equal(s.t, s.sumHere("got/a/srv/app/big"), sum)

	// In a folder that a user owns, a file either converges or the host names what it lacks.
	s.on("a", "chown daemon /etc/app")
	s.play("- {hosts: a, files: [{src: files/key, dest: /etc/app/key, owner: daemon, mode: '2750'}]}", "")
	if k.name == "busybox" {
		contains(s.t, s.bridge(2, "run-all").output(), "dd cannot safely read in /etc/app", "install coreutils")
	} else {
		s.bridge(0, "run-all", "--json").statuses("a unchanged")
	}
}

// testLockOut breaks several parts of the way in at once.
func testLockOut(s *site, k hostKind) {
	s.on("a", "mv /etc/lab/authorized_keys /etc/lab/keys; ln -s keys /etc/lab/authorized_keys; nft add table inet own")
	const parts = `cd /etc; cat lab/authorized_keys lab/sshd_config passwd group; ls lab/sshd.d; readlink lab/authorized_keys; stat -c %a lab lab/keys; nft list ruleset`
	before := s.on("a", parts)
	s.writeOn("a", "/root/turn", purgeKeys+"; rm /etc/lab/authorized_keys; chmod 777 /etc/lab; sed -i '/^"+k.user+":/s/sh$/false/' /etc/passwd\n"+
		"echo DenyUsers "+k.user+" >/etc/lab/sshd.d/deny.conf; "+hup+"; "+dropInput, 0o600)
	s.play("- {hosts: a, run: sh /root/turn}", shortWaits)
	entry := s.bridge(2, "run-all", "--json").statuses("a failed")[0]
	equal(s.t, []any{entry.Restored, len(entry.PutBack), len(entry.NotPutBack)}, []any{true, 6, 0})
	equal(s.t, s.on("a", parts), before)
}
