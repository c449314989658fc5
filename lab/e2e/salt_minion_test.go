//go:build lab

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"bridge/lab"
)

func TestSaltHostLooksLikeAMinion(t *testing.T) {
	for version, dir := range map[string]string{"3006": "salt3006", "3008": "salt"} {
		t.Run(version, func(t *testing.T) {
			s := newSite(t, "a")
			s.play("- {hosts: all, salt: {states: [site]}}", "salt: {file_roots: [salt]}")
			s.tree(`
-- secrets/host_vars/a.yaml
port: 80
-- salt/text
from the tree
-- salt/site.sls
{{ opts.config_dir }}/seen:
  file.managed: [{contents: {{ opts.file_client }} {{ opts.conf_file }} {{ opts.default_include }} {{ opts.pki_dir }} }]
{{ opts.pki_dir }}/kept: file.touch
nested:
  cmd.run:
    - name: exec >/etc/nested 2>&1; salt-call --out=txt config.get port; salt-call cp.get_file salt://text /etc/text >/dev/null;
        salt-call --local --out=txt config.get port none
sudo -E salt-call --out=txt config.get port >>/etc/nested: {cmd.run: [{runas: root}]}`)
			s.on("a", "ln -sf "+lab.Tools+"/"+dir+`/bin/salt-call /usr/local/bin/; echo 'master: 127.0.0.1' >/etc/salt/minion
				mkdir -p /etc/cron.d; cd /etc/cron.d; echo '0 * * * * root salt-call state.apply' >salt; echo '# salt-call state.apply' >off
				setsid -f bash -c 'exec -a /usr/bin/salt-minion sleep 3600' >/dev/null 2>&1`)

			s.bridge(0, "run-all", "--json").statuses("a changed")
			equal(t, s.on("a", "cat /etc/salt/seen /etc/salt/pki/minion/kept /etc/nested /etc/text"),
				"remote /etc/salt/minion minion.d/*.conf /etc/salt/pki/minion\nlocal: 80\nlocal: none\nlocal: 80\nfrom the tree")
			contains(t, s.bridge(0, "status").stdout.String(), "an agent still applies on: a", "salt-minion is running, and /etc/cron.d/salt calls salt-call\n")
		})
	}
}

func TestSaltHostsOwnConfigIsNamedOrKept(t *testing.T) {
	s := newSite(t, "prod", "masterless")
	s.configure("salt: {file_roots: [salt]}")
	s.write("salt/top.sls", "base: {'*': [site]}")
	s.write("salt/site.sls", "/etc/client: {file.managed: [{contents: {{ opts.file_client }} }]}")
	s.on("prod", "echo 'saltenv: prod' >/etc/salt/minion")
	s.on("masterless", "echo 'file_client: local' >/etc/salt/minion")
	hosts := s.bridge(2, "run-all", "--json").statuses("prod failed", "masterless changed")
	contains(t, hosts[0].Reason, "its minion config has saltenv: prod, and salt.file_roots has only base")
	equal(t, s.on("masterless", "cat /etc/client"), "local")

	contains(t, s.bridge(2, "call", "masterless", "cmd.run", "salt-call state.single file.touch /etc/unlocked").output(), "does not hold the host's lock")
	equal(t, s.exists("masterless", "/etc/unlocked"), false)
	s.on("prod", "rm /etc/salt/minion")
	contains(t, s.bridge(2, "call", "prod", "state.single", "test.nop", "a", "unless=true && sudo -H salt-call pillar.get port").output(), "salt-call under sudo would look for a master")
}

func TestSaltStateThatSetsAGrainGetsNoOldPillar(t *testing.T) {
	s := newSite(t, "trusted", "untrusted", "unread")
	s.configure("salt: {file_roots: [salt], pillar_roots: [pillar], trusted_grains: [os, role, rack]}")
	s.tree(`
-- pillar/top.sls
base: {'*': [site]}
-- pillar/site.sls
role: {{ salt['grains.get']('tier' if grains.id == 'untrusted' else 'role', 'none') }}
-- salt/top.sls
base: {'*': [site]}
-- salt/site.sls
{{ {'trusted': 'role', 'untrusted': 'tier', 'unread': 'rack'}[grains.id] }}:
  grains.present: [{value: db}, {force: true}, {reload_pillar: true}]
/etc/role: {file.managed: [{contents_pillar: role}]}`)
	s.on("trusted", "echo 'role: web' >/etc/salt/grains")
	s.on("unread", "echo 'rack: one' >/etc/salt/grains")

	run := s.bridge(2, "run-all", "--json")
	hosts := run.statuses("trusted failed", "untrusted failed", "unread changed")
	change := `role was "web", and is now "db"`
	contains(t, hosts[0].Reason, change, s.path("pillar/site.sls")+":1 reads it", "run bridge accept trusted")
	equal(t, hosts[0].Resources[0].Name, "grains.present[role]")
	contains(t, hosts[1].Reason, "reads the grain tier", "trusted_grains: [os, role, rack, tier]")
	omits(t, run.stderr.String(), "bridge accept unread") // its new grain gives the same pillar

	contains(t, s.bridge(0, "accept", "trusted", "--noop").stdout.String(), "trusted: waits", change)
	contains(t, s.bridge(2, "kick", "trusted").output(), change)
	equal(t, [2]bool{s.exists("trusted", "/etc/role"), s.exists("untrusted", "/etc/role")}, [2]bool{})
	s.bridge(0, "accept", "trusted")
	contains(t, s.bridge(0, "accept", "trusted").stdout.String(), "nothing waits")
	s.bridge(0, "kick", "trusted")
	equal(t, s.on("trusted", "cat /etc/role"), "db")
}

func TestSaltRosterHasMineFunctions(t *testing.T) {
	s := newSite(t, "a")
	s.configure("salt: {file_roots: [salt]}")
	s.write("salt/top.sls", "base: {}")
	s.bridge(0, "call", "a", "mine.update")
	s.write("roster", "a: {host: "+s.Host("a").Address+", mine_functions: {word: {mine_function: test.echo, text: hello}}}")
	s.write("bridge.yaml", strings.Replace(s.read("bridge.yaml"), "[hosts", "[roster", 1))
	equal(t, s.bridge(0, "call", "a", "mine.get", "*", "word").stdout.String(), "a:\n    a: hello\n")
}

func TestSaltCallTakesSaltsFlags(t *testing.T) {
	s := newSite(t, "web1", "web2")
	s.configure("salt: {file_roots: [salt], master_config: master}")
	s.write("master", "nodegroups: {second: 'web* and not G@tier:front'}")
	s.write("salt/top.sls", "base: {}")
	s.write("secrets/host_vars/web2.yaml", "app: {role: cache}")
	s.on("web1", "echo 'tier: front' >/etc/salt/grains")

	hosts := s.bridge(0, "call", "-b", "50%", "-L", "web1,web2", "grains.get", "tier", "--json").statuses("web1 unchanged", "web2 unchanged")
	equal(t, hosts[1].Started.Sub(hosts[0].Started).Seconds() > hosts[0].Seconds-0.01, true)
	for target, want := range map[string]string{"-G tier:fr*": "web1", "-I app:role:ca*": "web2", `-E w.b[2-9]`: "web2", "-N second": "web2"} {
		equal(t, s.bridge(0, append([]string{"hosts"}, strings.Fields(target)...)...).stdout.String(), want+"\n")
	}
	for words, want := range map[string]string{
		"-L web1,wbe2": "the inventory has no wbe2", "-N secnd": `did you mean "second"`, "-G -L web1": "[grain list] were all set", "-b 0 all": "is not a batch size",
	} {
		contains(t, s.bridge(1, strings.Fields("call "+words+" test.ping")...).output(), want)
	}
}

func TestSaltHostDecryptsWithItsOwnKeys(t *testing.T) {
	s := newSite(t, "a")
	s.play("- {hosts: all, salt: {states: [site]}}", "salt: {file_roots: [salt]}")
	sealed := s.on("a", `export GNUPGHOME=/etc/salt/gpgkeys; mkdir -pm 700 $GNUPGHOME
		gpg -q --batch --passphrase '' --quick-gen-key host future-default 2>/dev/null; echo opened | gpg -qaer host 2>/dev/null`)
	s.write("salt/site.sls", fmt.Sprintf("#!yaml|gpg\n/etc/word: {file.managed: [{contents: %q}]}", sealed))
	s.bridge(0, "run-all")
	equal(t, s.on("a", "cat /etc/word"), "opened")
}
