//go:build lab

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"bridge/lab/cloud"
)

// sh runs a script in the site's folder on the bastion.
func (s *site) sh(script string) {
	s.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), s.env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// sshd restarts a host with more lines in its sshd_config.
func (s *site) sshd(host string, lines ...string) {
	h := s.Host(host)
	must(s.t, os.WriteFile(h.Path("/etc/lab/sshd.d/test.conf"), []byte(strings.Join(lines, "\n")+"\n"), 0o644))
	h.Stop()
	must(s.t, h.Start())
}

// put copies a file of the site into a host's /etc/lab.
func (s *site) put(host, name string) {
	must(s.t, os.WriteFile(s.Host(host).Path("/etc/lab/"+name), []byte(s.read(name)), 0o600))
}

func (s *site) publicKey(host string) string {
	return string(ssh.MarshalAuthorizedKey(s.Host(host).Key))
}

// login checks the exit code of a trivial command on all hosts, and returns the output.
func (s *site) login(code int) string {
	s.t.Helper()
	return s.bridge(code, "exec", "all", "--", "true").output()
}

func TestUserKeys(t *testing.T) {
	s := newSite(t, "a")
	identity := func(line string) {
		s.write("bridge.yaml", strings.Replace(baseConfig, "  identity_file: lab/key\n", line, 1))
	}
	s.sh(`cp lab/key locked; ssh-keygen -qp -N passphrase -f locked; for i in 1 2 3 4 5 6 7 8 ca; do ssh-keygen -qt ed25519 -N '' -f key$i; done`)

	identity("")
	contains(t, s.login(2), "no SSH key", "ssh.identity_file")
	identity("  identity_file: locked\n")
	contains(t, s.login(1), "locked is encrypted", "ssh-add")
	identity("  identity_file: key1\n")
	before := s.Host("a").Connections()
	contains(t, s.login(2), "refused the key for user root")
	equal(t, s.Host("a").Connections(), before+1) // a refused key is not tried again

	s.inventory("[all:vars]\nansible_ssh_private_key_file=" + s.Key)
	s.login(0)
	s.inventory("")

	s.put("a", "keyca.pub")
	s.sshd("a", "TrustedUserCAKeys /etc/lab/keyca.pub")
	s.sh("ssh-keygen -qs keyca -I test -n root key1.pub")
	s.login(0)

	s.env = []string{"SSH_AUTH_SOCK=" + s.path("agent")}
	agent := exec.Command("ssh-agent", "-D", "-a", s.path("agent"))
	must(t, agent.Start())
	t.Cleanup(func() { must(t, agent.Process.Kill()); _ = agent.Wait() })
	s.await("the agent", func() bool { _, err := os.Stat(s.path("agent")); return err == nil })
	s.sh("ssh-add -q key[2-8] lab/key") // the right key comes after more than MaxAuthTries
	identity("")
	s.login(0)
	identity("  identity_file: locked\n")
	s.login(0)
}

func TestSudo(t *testing.T) {
	s := newSite(t, "allowed", "refused")
	s.scripted("id -u >/tmp/uid; cat /run/bridge/secrets/group_vars/all.yaml >/dev/null")
	s.configure("  user: deploy\npuppet: {code: code}")
	for _, h := range s.Hosts() {
		s.on(h.Name, "useradd -m -p '*' -s /bin/bash deploy; chmod 644 /etc/lab/authorized_keys")
	}
	s.on("allowed", "echo 'deploy ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/deploy")
	hosts := s.bridge(2, "run-all", "--json").statuses("allowed unchanged", "refused unreachable")
	contains(t, hosts[1].Reason, "sudo -n was refused", "NOPASSWD")
	equal(t, s.on("allowed", "cat /tmp/uid"), "0")
	s.idle("allowed")
}

func TestPortsAndIPv6(t *testing.T) {
	s := newSite(t, "port", "six")
	s.sshd("port", "Port 2222")
	port, six := s.Host("port"), s.Host("six")
	s.write("hosts", fmt.Sprintf("port ansible_host=%s ansible_port=2222\nsix ansible_host=%s\n", port.Address, six.Address6))
	s.write("lab/known_hosts", fmt.Sprintf("[%s]:2222 %s%s %s", port.Address, s.publicKey("port"), six.Address6, s.publicKey("six")))
	s.login(0)
	contains(t, six.Log(), "Connection from fd77:")
}

func TestJumpHost(t *testing.T) {
	s := newSite(t, "gate", "a")
	gate := s.Host("gate").Address
	s.firewall("a", "ip saddr != "+gate+" reject with tcp reset")
	s.write("hosts", "alias[01:30] ansible_host="+s.Host("a").Address+"\n")
	contains(t, s.login(2), "connection refused")

	s.configure("  jump: root@" + gate + ":22")
	s.login(0) // more logins at once than MaxStartups allows
	equal(t, s.Host("gate").Connections(), 1)

	s.write("hosts", "a ansible_host="+s.Host("a").Address+" bridge_jump="+gate+"\n")
	s.scripted(hold)
	run := s.start("run-all", "--json")
	s.awaitFile("a", "/tmp/started")
	s.cut("gate")
	s.release("a")
	run.exits(0).statuses("a unchanged")
	equal(t, s.Host("gate").Connections(), 3)

	s.on("a", "rm /tmp/go /tmp/started")
	s.configure(impatient)
	s.bulk(16)
	s.on("a", `nft 'add table inet t; add quota inet t q { over 1 mbytes; }
		add chain inet t in { type filter hook input priority 0; }; add rule inet t in quota name q drop
		add chain inet t out { type filter hook output priority 0; }; add rule inet t out quota name q drop'`) // the jump host still answers
	s.bridge(2, "run-all", "--json").statuses("a unreachable")
	s.idle("a")
	s.firewall("a", "")

	run = s.start("run-all", "--json")
	s.awaitFile("a", "/tmp/started")
	s.firewall("gate", "drop")
	run.exits(2).statuses("a unknown")
	contains(t, s.login(2), "jump host "+gate)
}

func TestKnownHosts(t *testing.T) {
	s := newSite(t, "web.lab.test")
	const name = "web.lab.test"
	address, key := s.Host(name).Address, s.publicKey(name)
	s.sh(`for type in rsa ecdsa; do ssh-keygen -qt $type -N '' -f $type; done; ssh-keygen -qt rsa -N '' -f ca; ssh-keygen -qt ed25519 -N '' -f other`)
	s.write("host.pub", key)
	s.sh("ssh-keygen -qs ca -h -I test -n " + name + " host.pub")
	for _, file := range []string{"rsa", "ecdsa", "host-cert.pub"} {
		s.put(name, file)
	}
	s.sshd(name, "HostKey /etc/lab/rsa", "HostKey /etc/lab/ecdsa", "HostCertificate /etc/lab/host-cert.pub")
	other, authority := s.read("other.pub"), "@cert-authority *.lab.test "+s.read("ca.pub")

	for _, test := range []struct{ file, refusal string }{
		{name + " " + key, ""},
		{"\ufeffWEB.Lab.Test\t" + strings.TrimSpace(key) + " a long comment \r\n", ""},
		{address + " " + key, ""},
		{name + " " + s.read("rsa.pub"), ""},
		{name + " " + s.read("ecdsa.pub"), ""},
		{authority, ""},
		{name + " " + key + address + " " + other, ""}, // the address had another owner
		{"", "unknown host key ssh-ed25519 " + ssh.FingerprintSHA256(s.Host(name).Key) + "; check it, then run bridge keyscan " + name},
		{name + " " + other, "CHANGED"},
		{name + " " + other + address + " " + key, "CHANGED"},
		{name + " " + key + "@revoked * " + key, "revoked"},
		{authority + "@revoked * " + key, "revoked"},
		{authority + "@revoked * " + s.read("ca.pub"), "not valid"},
		{"@cert-authority *.lab.test " + other, "not valid"},
	} {
		s.write("lab/known_hosts", test.file)
		before := s.Host(name).Connections()
		if test.refusal == "" {
			s.login(0)
		} else {
			contains(t, s.login(2), test.refusal)
		}
		equal(t, s.Host(name).Connections(), before+1)
	}
	s.write("lab/known_hosts", name+" "+key)
	s.sh("ssh-keygen -qHf lab/known_hosts")
	s.login(0)
	s.write("lab/known_hosts", name+" "+key+"@revoked "+key)
	contains(t, s.login(1), "known_hosts:2", "would revoke nothing")

	s.configure("  host_keys: accept-new")
	s.write("lab/known_hosts", "# no newline")
	s.login(0)
	equal(t, s.read("lab/known_hosts"), "# no newline\n"+name+" "+key)
	s.write("lab/known_hosts", name+" "+other)
	contains(t, s.login(2), "CHANGED")
	equal(t, s.read("lab/known_hosts"), name+" "+other)
}

func TestKeyscan(t *testing.T) {
	s := newSite(t, "static", "verified", "quiet", "forged")
	c := s.cloud()
	console := func(host string) string {
		return "boot\n-----BEGIN SSH HOST KEY KEYS-----\n" + s.publicKey(host) + "-----END SSH HOST KEY KEYS-----\n"
	}
	for name, log := range map[string]string{"verified": console("verified"), "quiet": "boot\n", "forged": console("static")} {
		c.Add(cloud.Server{Name: name, Address: s.Host(name).Address, Console: log})
	}
	s.listOnly(c, "static ansible_host="+s.Host("static").Address)
	s.write("lab/known_hosts", "# kept\n")

	s.bridge(2, "keyscan", "all", "--json").statusSet("static added", "verified added", "quiet unverified", "forged refused")
	s.bridge(2, "keyscan", "all", "--unverified", "--json").statusSet("static known", "verified known", "quiet added", "forged refused")
	s.bridge(2, "exec", "all", "--json", "--", "true").statusSet("static changed", "verified changed", "quiet changed", "forged unreachable")
	equal(t, strings.Count(s.read("lab/known_hosts"), "\n"), 4)

	s.write("lab/known_hosts", "static "+s.publicKey("quiet"))
	contains(t, s.bridge(2, "keyscan", "static", "--unverified").output(), "CHANGED")
	equal(t, s.read("lab/known_hosts"), "static "+s.publicKey("quiet"))
}

func TestTwinsKeepTheKeyOfTheirName(t *testing.T) {
	s := newSite(t, "old", "new")
	c := s.cloud()
	old := c.Add(cloud.Server{Name: "web", Address: s.Host("old").Address})
	added := c.Add(cloud.Server{Name: "web", Address: s.Host("new").Address})
	s.listOnly(c, "")
	s.write("lab/known_hosts", "web "+s.publicKey("old"))

	run := s.bridge(2, "exec", "web", "--json", "--", "true")
	run.statusSet(old+" changed", added+" unreachable")
	contains(t, run.output(), "unknown host key")
}

// listOnly makes the inventory a cloud's servers and some lines of INI.
func (s *site) listOnly(c *cloud.Cloud, ini string) {
	s.write("clouds.yaml", "clouds:\n"+c.Entry("lab"))
	s.write("hosts", ini)
	s.write("bridge.yaml", strings.Replace(baseConfig, "inventory: {", "inventory: {openstack: {clouds_file: clouds.yaml}, ", 1))
}

func TestHostsAsTheyCome(t *testing.T) {
	s := newSite(t, "tight", "loose", "bash", "disk-run")
	s.scripted("umask >/tmp/seen; stat -c %a /run/bridge/secrets /run/bridge/secrets/*/* >>/tmp/seen; stat -fc %T /run/bridge/secrets >>/tmp/seen")
	s.on("tight", `echo 'umask 777; printf "Welcome, with no newline"; echo noise >&2; export LC_ALL=tr_TR.ISO-8859-9' >/root/.bashrc; rm /usr/lib/openssh/sftp-server`)
	s.on("loose", `echo 'umask 000; export TAR_OPTIONS=--exclude=site.pp POSIXLY_CORRECT=1' >/root/.bashrc; mkdir /var/cache/bridge; mount -t tmpfs -o nosuid,nodev,noexec,noatime odd /var/cache/bridge; mount -o remount,bind,noexec /tmp`)
	s.on("bash", "ln -sf bash /usr/bin/sh")
	s.on("disk-run", "umount /run; mkdir -p /run/sshd")
	s.bridge(0, "run-all")
	for _, h := range s.Hosts() {
		equal(t, s.on(h.Name, "cat /tmp/seen"), "0022\n700\n600\ntmpfs")
		s.sameCode(h.Name)
		s.idle(h.Name)
	}
	equal(t, holding("Welcome", s.path("logs")), nil)
}
