//go:build lab

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"bridge/internal/record"
	"bridge/runner"
)

// shortWaits shortens the waits around a lock-out.
const shortWaits = "  confirm_within: 30s\n  connect_timeout: 6s\n"

const (
	hup       = "sh /etc/reload-sshd" // lab/boot.sh writes it
	dropInput = "nft 'add table inet bad; add chain inet bad in { type filter hook input priority 0; policy drop; }; add rule inet bad in ct state established accept'"
	cutInput  = "nft 'add table inet bad; add chain inet bad in { type filter hook input priority 0; policy drop; }'"
	purgeKeys = ": >/etc/lab/authorized_keys"
	docker    = `iptables -N DOCKER; iptables -P FORWARD DROP; iptables -A FORWARD -o docker0 -j DOCKER; iptables -t nat -N DOCKER
		iptables -t nat -A PREROUTING -d 192.0.2.1 -j DOCKER; iptables -t nat -A POSTROUTING -s 172.17.0.0/16 ! -o docker0 -j ACCEPT`
	fail2ban = `nft 'add table inet f2b-table; add chain inet f2b-table f2b-chain { type filter hook input priority -1; }
		add rule inet f2b-table f2b-chain ip saddr 192.0.2.7 drop'; iptables -N f2b-sshd; iptables -A f2b-sshd -s 192.0.2.7 -j DROP; iptables -I INPUT -j f2b-sshd`
)

// A wayInTurn is a script that a play runs on a host. The script prepare sets the host up first.
type wayInTurn struct {
	sudo            bool
	prepare, script string
	putBack         string // what the record must name, with | between
	stays           string // a condition that must hold afterwards, for what must not be undone
}

var lockOuts = map[string]wayInTurn{
	"keys":       {script: purgeKeys + "; touch /etc/other", putBack: "/etc/lab/authorized_keys", stays: "test -e /etc/other"},
	"keys-gone":  {sudo: true, prepare: ownKeys, script: "rm -r /home/deploy/.ssh", putBack: "/home/deploy/.ssh|/home/deploy/.ssh/authorized_keys"},
	"keys-link":  {prepare: "cd /etc/lab; mv authorized_keys 'real keys'; ln -s 'real keys' authorized_keys", script: "cd /etc/lab; : >authorized_keys; ln -sf hostkey authorized_keys", putBack: "/etc/lab/authorized_keys|/etc/lab/real keys"},
	"home-mode":  {sudo: true, prepare: ownKeys, script: "chmod 777 /home/deploy; touch /home/deploy/new", putBack: "/home/deploy", stays: "rm /home/deploy/new"},
	"shell":      {script: "usermod -s /usr/sbin/nologin root; useradd alice", putBack: "the rows of root in /etc/passwd", stays: "id alice"},
	"expired":    {sudo: true, script: "chage -E 1 deploy", putBack: "the rows of deploy in /etc/shadow"},
	"no-account": {sudo: true, script: "sed -i /^deploy:/d /etc/passwd /etc/shadow /etc/group", putBack: "the rows of deploy in /etc/passwd|the rows of deploy in /etc/shadow|the rows of deploy in /etc/group"},
	"sudoers":    {sudo: true, script: "rm /etc/sudoers.d/deploy", putBack: "/etc/sudoers.d/deploy"},
	"sudo-group": {
		sudo: true, prepare: "groupadd ops; adduser -q deploy ops; sed -i s/^deploy/%ops/ /etc/sudoers.d/deploy", script: "gpasswd -M daemon ops",
		putBack: "the rows of deploy in /etc/group|the rows of deploy in /etc/gshadow", stays: "grep -x 'ops:x:[0-9]*:daemon,deploy' /etc/group",
	},
	"pam":          {prepare: "echo UsePAM yes >/etc/lab/sshd.d/pam.conf; " + hup, script: "echo account required pam_deny.so >>/etc/pam.d/common-account", putBack: "/etc/pam.d/common-account"},
	"sshd-deny":    {script: "echo PermitRootLogin no >/etc/lab/sshd.d/new.conf; " + hup, putBack: "/etc/lab/sshd.d/new.conf"},
	"sshd-port":    {sudo: true, script: "echo Port 2222 >>/etc/lab/sshd_config; " + hup, putBack: "/etc/lab/sshd_config|the sshd on port 22"},
	"sshd-typo":    {script: "echo Nonsense >>/etc/lab/sshd_config; " + hup, putBack: "/etc/lab/sshd_config|the sshd on port 22"},
	"sshd-stopped": {script: "pkill -of '^sshd: /'", putBack: "the sshd on port 22"},
	"host-key":     {script: "rm /etc/lab/hostkey; ssh-keygen -q -t ed25519 -N '' -f /etc/lab/hostkey; rm /etc/lab/hostkey.pub; " + hup, putBack: "/etc/lab/hostkey"},
	"nft":          {script: dropInput + "; echo bad >>/etc/nftables.conf", putBack: "/etc/nftables.conf|the nft table inet bad"},
	"nft-cut":      {sudo: true, script: cutInput, putBack: "the nft table inet bad"},
	"nft-flush": {
		prepare: docker + "; nft 'add table inet own; add chain inet own in { type filter hook input priority 0; }; add rule inet own in counter tcp dport 23 drop'",
		script:  "nft flush ruleset; " + dropInput, putBack: "the nft table inet own|the nft table inet bad|the iptables table filter|the iptables table nat",
	},
	"iptables-cut": {prepare: "iptables -A INPUT -p tcp --dport 22 -j ACCEPT; iptables -P INPUT DROP", script: "iptables -F", putBack: "the iptables table filter"},
	"beside-others": {
		script: docker + "; " + fail2ban + "; iptables -A INPUT -p tcp --dport 22 -j DROP", putBack: "the iptables table filter",
		stays: "iptables -C FORWARD -o docker0 -j DOCKER && iptables -S | grep 'FORWARD DROP' && iptables -C INPUT -j f2b-sshd && iptables -t nat -S DOCKER && nft list table inet f2b-table && nft flush ruleset",
	},
	"keys-and-others": {script: docker + "; " + fail2ban + "; " + purgeKeys, putBack: "/etc/lab/authorized_keys", stays: "iptables -C f2b-sshd -s 192.0.2.7 -j DROP && nft flush ruleset"},
	"banned": {
		script:  `iptables -N f2b-sshd; iptables -A f2b-sshd -p tcp -s ${SSH_CONNECTION%% *} -j DROP; iptables -I INPUT -j f2b-sshd`,
		putBack: "the iptables table filter", stays: "iptables -C INPUT -j f2b-sshd && nft flush ruleset",
	},
	"banned-network": {script: `iptables -N f2b-sshd; iptables -A f2b-sshd -p tcp --syn -s 10.0.0.0/8 -j DROP; iptables -I INPUT -j f2b-sshd`, putBack: "the iptables table filter"},
	"ban-and-key": {
		script:  anotherKey + "; iptables -N f2b-sshd; iptables -A f2b-sshd -p tcp --syn -s 10.0.0.0/8 -j DROP; iptables -I INPUT -j f2b-sshd",
		putBack: "the iptables table filter", stays: "grep 'a new user' /etc/lab/authorized_keys && sed -i '$d' /etc/lab/authorized_keys",
	},
	"nft-in-ip-filter":  {script: strings.ReplaceAll(dropInput, "inet bad", "ip filter"), putBack: "the nft table ip filter"},
	"nft-beside-docker": {prepare: docker, script: strings.ReplaceAll(dropInput, "inet bad", "ip filter"), putBack: "the nft table ip filter|the iptables table filter"},
	"docker-user": {
		prepare: docker + "; iptables -N DOCKER-USER; iptables -I FORWARD -j DOCKER-USER", putBack: "the iptables table filter",
		script: "iptables -N FILTERS; iptables -A DOCKER-USER -j FILTERS; iptables -A INPUT -j FILTERS; iptables -A FILTERS -j DROP",
	},
	"rule-order": {
		prepare: docker + "; iptables -I FORWARD -s 192.0.2.9 -j DROP; iptables -S >/root/before", script: "iptables -A INPUT -p tcp --syn -j REJECT",
		putBack: "the iptables table filter", stays: "iptables -S | cmp - /root/before",
	},
	"home-parent": {sudo: true, prepare: ownKeys, script: "chmod 750 /home", putBack: "/home"},
	"home-moved": {
		sudo: true, prepare: ownKeys, script: "mv /home/deploy /srv; ln -s /srv/deploy /home; rm /etc/sudoers.d/deploy",
		putBack: "/etc/sudoers.d/deploy", stays: "rm /home/deploy && mv /srv/deploy /home",
	},
	"home-moved-back": {
		sudo: true, prepare: ownKeys + "; mv /home/deploy /srv; ln -s /srv/deploy /home", script: "rm /home/deploy; mv /srv/deploy /home; rm /etc/sudoers.d/deploy",
		putBack: "/etc/sudoers.d/deploy", stays: "test -e /home/deploy/.bashrc && mv /home/deploy /srv && ln -s /srv/deploy /home",
	},
	"no-connection": {script: purgeKeys + "; pkill -f '^sshd: root'; sleep 1", putBack: "/etc/lab/authorized_keys"},
}

const ownKeys = "install -d -o deploy -m 700 /home/deploy/.ssh; install -o deploy -m 600 /etc/lab/authorized_keys /home/deploy/.ssh; " +
	"echo AuthorizedKeysFile .ssh/authorized_keys >/etc/lab/sshd.d/keys.conf; " + hup

const anotherKey = "echo '# a new user' >>/etc/lab/authorized_keys"

var harmless = map[string]wayInTurn{
	"new-key":       {script: anotherKey, stays: "grep 'a new user' /etc/lab/authorized_keys"},
	"new-user":      {sudo: true, script: "useradd -G deploy alice; echo 'alice ALL=ALL' >/etc/sudoers.d/alice", stays: "test -e /etc/sudoers.d/alice"},
	"new-rule":      {script: "iptables -A INPUT -p tcp --dport 23 -j DROP", stays: "iptables -C INPUT -p tcp --dport 23 -j DROP"},
	"restart":       {script: "echo MaxAuthTries 5 >>/etc/lab/sshd_config; pkill -of '^sshd: /'; (sleep 1; exec /usr/sbin/sshd -f /etc/lab/sshd_config) >/dev/null 2>&1 &", stays: "grep MaxAuthTries /etc/lab/sshd_config"},
	"network":       {script: anotherKey + "; (ip link set eth0 down; sleep 8; ip link set eth0 up) >/dev/null 2>&1 &", stays: "grep 'a new user' /etc/lab/authorized_keys"},
	"limit-and-cut": {script: anotherKey + "; " + rateLimit + "; pkill -f '^sshd: root'", stays: "grep 'a new user' /etc/lab/authorized_keys && nft flush ruleset"},
	"rate-limited":  {script: anotherKey + "; " + rateLimit, stays: "grep 'a new user' /etc/lab/authorized_keys && nft list table inet limited && nft flush ruleset"},
}

// rateLimit refuses each new connection until there has been none for 8 s, as iptables' recent does with --update.
const rateLimit = `nft "add table inet limited; add set inet limited seen { type ipv4_addr; flags dynamic, timeout; timeout 8s; }
	add element inet limited seen { ${SSH_CONNECTION%% *} }; add chain inet limited in { type filter hook input priority 0; }
	add rule inet limited in tcp dport 22 ct state new ip saddr @seen update @seen { ip saddr } limit rate 1000/second drop comment \"ssh logins\""`

// wayIn describes all that the turns above can change of a host's way in.
const wayIn = `cd /; places='etc/lab etc/pam.d etc/sudoers.d etc/nftables.conf home/deploy'
	find $places -printf '%p %m %U %G %l\n' -type f -exec cksum {} \; 2>/dev/null | sort
	grep -hE '^(root|deploy):' etc/passwd etc/shadow etc/group; id deploy; nft -s list table inet own 2>/dev/null; nft list tables inet
	iptables-save | sed 's/ \[.*//' | grep -E '^-|^:.* (DROP|-)$' | sort`

// newWayInSite starts a host for each turn, with one play that runs its script.
func newWayInSite(t *testing.T, turns map[string]wayInTurn) *site {
	names := slices.Sorted(maps.Keys(turns))
	s := newSite(t, names...)
	for name, turn := range turns {
		s.allowSudo(name)
		s.on(name, "set -e; "+turn.prepare)
		s.writeOn(name, "/root/turn", turn.script, 0o600)
		if turn.sudo {
			s.write("host_vars/"+name+".yaml", "ansible_user: deploy")
		}
	}
	s.play("- {hosts: all, run: sh /root/turn}", shortWaits)
	return s
}

// kickEach kicks each host in a run of its own, so that one host's lock-out blocks no other. The runs overlap.
func (s *site) kickEach(code int, names []string) map[string]record.Host {
	s.t.Helper()
	kicks, entries := map[string]*invocation{}, map[string]record.Host{}
	for _, name := range names {
		// Dozens of runs that start together would starve each other, and the other tests, past their timeouts.
		before := s.Host(name).Connections()
		kicks[name] = s.start("kick", name, "--json")
		s.await("the login to "+name, func() bool { return s.Host(name).Connections() > before })
	}
	for name, kick := range kicks {
		if _ = kick.Wait(); kick.ProcessState.ExitCode() != code {
			s.t.Errorf("%s: exit status %d, want %d\n%s", name, kick.ProcessState.ExitCode(), code, kick.stderr.String())
		}
		entries[name] = kick.record().Hosts[0]
	}
	return entries
}

func (s *site) checkRestored(name string, turn wayInTurn, entry record.Host, before string) {
	s.t.Helper()
	if entry.Status != runner.Failed || !entry.LockedOut || !entry.Restored || len(entry.NotPutBack) > 0 {
		s.t.Errorf("%s: %+v", name, entry.Result)
	}
	equal(s.t, fmt.Sprint(name, slices.Sorted(slices.Values(entry.PutBack))), fmt.Sprint(name, slices.Sorted(strings.SplitSeq(turn.putBack, "|"))))
	if turn.stays != "" {
		s.on(name, turn.stays)
	}
	equal(s.t, name+s.on(name, wayIn+"; true"), name+before)
}

func TestEachPartOfTheWayInIsPutBack(t *testing.T) {
	s, before := newWayInSite(t, lockOuts), map[string]string{}
	for name := range lockOuts {
		before[name] = s.on(name, wayIn+"; true")
	}
	for name, entry := range s.kickEach(2, slices.Collect(maps.Keys(lockOuts))) {
		t.Log(name, entry.Seconds, entry.Reason)
		s.checkRestored(name, lockOuts[name], entry, before[name])
	}
	s.login(0)
}

// timers returns how many of a host's processes wait for a login.
func (s *site) timers(host string) int {
	return len(strings.Fields(s.on(host, "find /proc/[0-9]*/fd/8 -lname '/run/bridge/way-in/wake*' 2>/dev/null; true")))
}

func TestAHarmlessTurnIsNoLockOut(t *testing.T) {
	s := newWayInSite(t, harmless)
	for name, entry := range s.kickEach(0, slices.Collect(maps.Keys(harmless))) {
		t.Log(name, entry.Seconds, entry.Reason)
		s.await("the end of the timer on "+name, func() bool { return s.timers(name) == 0 })
		s.on(name, harmless[name].stays)
	}
}
