//go:build lab

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"bridge/runner"
)

// manifest makes text the site's whole Puppet code.
func (s *site) manifest(text string) {
	s.write("code/manifests/site.pp", text+"\n")
	s.configure("puppet: {code: code}")
}

func TestPuppetConverges(t *testing.T) {
	s := newSite(t, "a")
	s.manifest(`file { '/etc/motd': content => "hello\n" }`)
	s.on("a", `printf '[main]\nlogdest = syslog\nlog_level = err\nnode_name_value = other\ntags = nothing\nskip_tags = file\nreport = false\n' >/etc/puppet/puppet.conf; echo old >/etc/motd`)

	h := s.bridge(2, "run-all", "--noop", "--fail-on-drift", "--json").statuses("a would-change")[0]
	equal(t, h.Changed, 1)
	equal(t, s.on("a", "cat /etc/motd"), "old")

	h = s.bridge(0, "run-all", "--json").statuses("a changed")[0]
	equal(t, h.Changed, 1)
	equal(t, h.Resources[0].Name, "File[/etc/motd]")
	equal(t, s.on("a", "cat /etc/motd"), "hello")

	run := s.bridge(0, "run-all", "--json")
	run.statuses("a unchanged")
	contains(t, s.read("logs/latest/hosts/a.log"), "Applied catalog", "== unchanged")
	contains(t, s.read("logs/latest/run.json"), run.record().ID, `"status":"ok"`)

	// The good run's report must not stand in for this one's.
	s.manifest("\nfile { 'x': ensure => }")
	h = s.bridge(2, "run-all", "--json").statuses("a failed")[0]
	contains(t, h.Reason, "Syntax error", s.path("code/manifests/site.pp"), "line: 2")
}

func TestPuppetFailures(t *testing.T) {
	s := newSite(t, "resource", "cycle", "missing", "dead")
	s.manifest(`
		node 'resource' { exec { 'broken': command => '/bin/false' }  file { '/tmp/ok': ensure => file } }
		node 'cycle' { notify { 'a': before => Notify['b'] }  notify { 'b': before => Notify['a'] } }`)
	s.on("missing", "rm /usr/bin/puppet")
	s.Host("dead").Stop()

	hosts := s.bridge(2, "run-all", "--json").statuses("resource failed", "cycle failed", "missing failed", "dead unreachable")
	contains(t, hosts[0].Reason, "Exec[broken]", "returned 1")
	equal(t, [2]int{hosts[0].Changed, hosts[0].Failed}, [2]int{1, 1})
	contains(t, hosts[1].Reason, "cycle")
	contains(t, hosts[2].Reason, "puppet is not installed")
	contains(t, hosts[3].Reason, "connection refused")
}

func TestPuppetTimeoutKillsChildren(t *testing.T) {
	s := newSite(t, "a")
	s.manifest(`exec { 'hang': command => '/bin/sh -c "(sleep 4242 &); touch /tmp/started; trap : TERM; sleep 4243; sleep 4244"' }`)
	s.write("secrets/host_vars/a.yaml", "password: marked-secret-of-a\n")

	// The timeout must come after the command has started, which takes longer on a busy machine.
	for _, timeout := range []string{"45s", "3m"} {
		s.play("- {hosts: all, timeout: "+timeout+", puppet: {}}", "puppet: {code: code}")
		s.bridge(2, "run-all", "--json").statuses("a timeout")
		if s.exists("a", "/tmp/started") {
			break
		}
	}
	equal(t, s.exists("a", "/tmp/started"), true)
	equal(t, s.on("a", "pgrep -af 'sleep 42[4]|pupp[e]t' || true"), "")
	equal(t, s.traces("a", "marked-secret-of-a"), nil)
}

func TestPuppetSeesItsOwnData(t *testing.T) {
	s := newSite(t, "web1.lab.test", "db1.lab.test")
	s.inventory("[web]\nweb1.lab.test\n[db]\ndb1.lab.test\n[prod:children]\nweb\ndb")
	for name, text := range map[string]string{
		"secrets/host_vars/web1.lab.test.yaml": "own: marked-web-host\nk1: host",
		"secrets/fqdn/db1.lab.test.yaml":       "own: marked-db-host\nk1: host",
		"secrets/group_vars/web.yaml":          "k1: child\nk2: child\nother: marked-web-group",
		"secrets/group/db.yaml":                "k1: child\nk2: child\nother: marked-db-group",
		"secrets/group_vars/prod.yaml":         "k1: up\nk2: up\nk3: up",
		"secrets/common.yaml":                  "k1: all\nk2: all\nk3: all\nk4: all",
		"code/data/common.yaml":                "k1: repo\nk2: repo\nk3: repo\nk4: repo\nk5: repo",
		"code/hiera.yaml":                      "version: 5\nhierarchy: [{name: common, path: common.yaml}]",
		"code/environment.conf":                "modulepath = site\nmanifest = main.pp",
		"code/site/own/manifests/init.pp":      "class own { $from = 'site' }",
		"modules/extra/manifests/init.pp":      "class extra { $from = 'extra' }",
		"code/main.pp": `include own, extra
			$keys = ['k1', 'k2', 'k3', 'k4', 'k5'].map |$k| { lookup($k) }
			$all = [$keys, $trusted['certname'], $facts['bridge']['groups'], $facts['ref'], $environment, $own::from, $extra::from]
			file { '/tmp/seen': content => $all.flatten.join(' ') }
			notice("the secret is ${lookup('own')}")
			exec { 'hold': command => '/bin/sh -c "touch /tmp/held; until test -e /tmp/go; do sleep 0.1; done"' }`,
	} {
		s.write(name, text+"\n")
	}
	s.play(`
- {hosts: localhost, run: echo abc123, register: config_ref, read_only: true}
- hosts: "prod:!disabled"
  strategy: free
  roles:
    - {role: puppet, puppet_environment: staging, facts: {ref: "{{ config_ref }}"}}`, "puppet: {code: code, modules: [modules]}")

	run := s.start("run-all", "--json")
	for host, other := range map[string]string{"web": "db", "db": "web"} {
		name := host + "1.lab.test"
		s.awaitFile(name, "/tmp/held")
		equal(t, s.traces(name, "marked-"+other), nil)
		own := s.traces(name, "marked-"+host+"-group")
		if len(own) != 1 || !strings.Contains(own[0], "/run/bridge/secrets/") {
			t.Errorf("%s holds its group's secret in %q, want only in /run/bridge/secrets", name, own)
		}
		equal(t, s.on(name, "stat -c %a /run/bridge/secrets; stat -fc %T /run/bridge/secrets; touch /tmp/go"), "700\ntmpfs")
	}
	hosts := run.exits(0).statuses("localhost unchanged", "web1.lab.test changed", "db1.lab.test changed")
	equal(t, hosts[1].Secrets, []string{"host_vars/web1.lab.test.yaml", "group_vars/web.yaml", "group_vars/prod.yaml", "common.yaml"})
	for _, host := range []string{"web", "db"} {
		name := host + "1.lab.test"
		equal(t, s.on(name, "cat /tmp/seen"), fmt.Sprintf("host child up all repo %s all prod %s abc123 staging site extra", name, host))
		equal(t, s.traces(name, "marked-"), nil)
	}
	contains(t, s.read("logs/latest/hosts/db1.lab.test.log"), "the secret is ********")
	equal(t, holding("marked-", s.path("logs"), s.path("state")), nil)
}

func TestPuppetWithTheSitesHieraConfig(t *testing.T) {
	s := newSite(t, "a")
	s.inventory("[web]\na\n[db]\na")
	s.manifest(`node default { $group = 'db'  file { '/tmp/seen': content => lookup('k') } }`)
	s.write("secrets/group/web.yaml", "k: web\n")
	s.write("secrets/group/db.yaml", "k: db\n")
	s.write("global.yaml", "version: 5\nhierarchy: [{name: g, datadir: /run/bridge/secrets, path: 'group/%{group}.yaml'}]\n")
	s.configure("puppet: {code: code, hiera_config: global.yaml}")
	s.bridge(0, "run-all")
	equal(t, s.on("a", "cat /tmp/seen"), "db")
}

func TestPuppetDisabledOnTheHost(t *testing.T) {
	s := newSite(t, "usual", "moved")
	s.manifest(`file { '/tmp/applied': ensure => file }`)
	s.on("moved", `printf '[main]\nvardir = /srv/puppet\n' >/etc/puppet/puppet.conf`)
	for _, host := range []string{"usual", "moved"} {
		s.on(host, "puppet agent --disable 'db restore'")
	}
	s.on("moved", "mkdir /var/cache/bridge; mount -t tmpfs -o ro full /var/cache/bridge")
	s.bridge(2, "exec", "moved", "--", "touch /tmp/applied") // it cannot remember where the lock is
	s.on("moved", "umount /var/cache/bridge")
	for _, args := range [][]string{{"run-all"}, {"kick", "usual,moved", "--include-disabled"}} {
		for _, h := range s.bridge(0, append(args, "--json")...).statuses("usual disabled", "moved disabled") {
			equal(t, h.Reason, "on the host, by puppet agent --disable: db restore")
			equal(t, s.exists(h.Host, "/tmp/applied"), false)
		}
	}
}

func TestInitWorksOnceAHostIsAdded(t *testing.T) {
	s := newSite(t, "a")
	s.bridge(0, "init", "new")
	s.write("new/hosts", s.read("new/hosts")+s.read("hosts"))
	s.write(".ssh/known_hosts", s.read("lab/known_hosts"))
	must(t, os.Link(s.Key, s.path(".ssh/id_ed25519")))
	equal(t, s.bridge(0, "--config", "new/bridge.yaml", "run-all", "--json").record().Hosts[0].Status, runner.Changed)
	equal(t, s.on("a", "cat /etc/bridge-managed"), "a is managed by bridge.")
}
