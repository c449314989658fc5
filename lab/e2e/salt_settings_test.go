//go:build lab

package e2e

import (
	"os"
	"strings"
	"testing"

	"bridge/lab"
)

// The host was masterless once, and still has its old trees.
func TestSaltHostsOwnSettingsDoNotTurnTheRun(t *testing.T) {
	s := newSite(t, "a")
	s.inventory("[all:vars]\nsaltenv=dev")
	s.play("- {hosts: all, salt: {pillar: {app: {version: 1.2.3}, password: marked-word}}}",
		"salt: {file_roots: {base: [base], dev: ['formulas/*']}, pillar_roots: [pillar], trusted_grains: []}")
	s.tree(`
-- secrets/host_vars/a.yaml
mode: 0640
-- pillar/top.sls
base: {a: [app]}
-- pillar/app.sls
app: {version: 1.0, proxy_pass: 'http://backend:8080', db_pass: marked-pass}
beacons: {load: [{cloud: "{{ grains.cloud }}"}]}
-- base/top.sls
base: {a: [missing]}
-- formulas/one/top.sls
dev: {a: [app]}
-- formulas/two/app.sls
/etc/app:
  file.managed:
    - mode: {{ pillar.mode }}
    - contents: {{ pillar | list | join(' ') }} / {{ pillar.app.values() | join(' ') }} / {{ salt.own.word() }} {{ opts.included }} {{ grains.id }} {{ grains.get('replaced') }}`)
	s.on("a", `mkdir -p /srv/old/modules /srv/old/pillar; cd /srv/old; echo old >/etc/app
		echo 'def word(): return "own"' >modules/own.py
		echo '{dev: {"*": [app]}, base: {"*": [app]}}' | tee top.sls >pillar/top.sls
		echo 'old: test.fail_without_changes' >app.sls; echo 'old: 1' >pillar/app.sls
		cd /etc/salt; echo 'included: near' >more.conf
		printf '%s\n' 'file_client: local' 'file_roots: {base: [/srv/old], dev: [/srv/old]}' 'module_dirs: [/srv/old]' 'include: more.conf' \
			'append_domain: old.example' 'pillar: {inline: 1}' 'grains: {replaced: no}' >minion
		printf '%s\n' 'pillar_roots: {base: [/srv/old/pillar]}' 'file_roots: {dev: [/srv/old]}' 'state_top: app.sls' 'grains: {cloud: own}' \
			'ext_pillar: [{cmd_yaml: "echo ext: 1"}]' 'file_ignore_glob: ["*app*"]' 'pillarenv: base' 'startup_states: highstate' 'engines: [{test: {}}]' >minion.d/old.conf
		echo 'schedule: {__mine_interval: {minutes: 60}, backup: {function: cmd.run}}' >minion.d/_schedule.conf; echo a >minion_id`)

	run := s.bridge(0, "run-all", "--json", "--diff")
	run.statuses("a changed")
	contains(t, run.stderr.String(), "a has the minion id a.old.example", "a sets its own cloud grain", "a has the key schedule in its minion config", "pillar has the key beacons",
		"a has the key startup_states in its minion config", "a has the key engines in its minion config")
	equal(t, s.on("a", "cat /etc/app; stat -c %a /etc/app"), "app password beacons mode / 1.2.3 http://backend:8080 marked-pass / own near a None\n640")
	contains(t, s.read("logs/latest/hosts/a.log"), "1.2.3 http://backend:8080 ********")
	equal(t, s.traces("a", "marked-word"), nil)
}

// The rules are those of _get_test_value in Salt's state module, and of _execute_job_function in its minion.
func TestSaltHostCanBeHeldOrBlackedOut(t *testing.T) {
	s := newSite(t, "config", "grain", "pillar")
	s.configure("salt: {file_roots: [salt]}")
	s.tree(`
-- secrets/host_vars/pillar.yaml
test: true
-- salt/top.sls
base: {'*': [site]}
-- salt/site.sls
/etc/site: {file.managed: [{contents: new}]}`)
	s.on("config", "echo 'test: True' >/etc/salt/minion.d/test.conf")
	s.on("grain", "echo 'test: True' >/etc/salt/grains")

	hosts := s.bridge(0, "run-all", "--json").statuses("config would-change", "grain would-change", "pillar would-change")
	for i, source := range []string{"its minion config", "its grains", "its pillar"} {
		equal(t, hosts[i].Reason, "a dry run, since test is set in "+source)
		equal(t, s.exists(hosts[i].Host, "/etc/site"), false)
	}
	equal(t, len(s.reached()), 3)
	contains(t, s.bridge(2, "call", "grain", "state.template_str", "/etc/site: file.managed").output(), "cannot do a dry run")
	s.bridge(0, "call", "--json", "config", "state.apply", "test=False").statuses("config changed")

	s.on("grain", "echo 'minion_blackout: True' >/etc/salt/grains")
	s.write("secrets/host_vars/pillar.yaml", "{minion_blackout: true, minion_blackout_whitelist: [test.ping]}")
	hosts = s.bridge(0, "run-all", "--json", "--limit", "grain,pillar").statuses("grain disabled", "pillar disabled")
	equal(t, hosts[0].Reason+", "+hosts[1].Reason, "by minion_blackout in its grains, by minion_blackout in its pillar")
	equal(t, [2]bool{s.exists("grain", "/etc/site"), s.exists("pillar", "/etc/site")}, [2]bool{})
	s.bridge(0, "call", "--json", "grain,pillar", "test.ping").statuses("grain disabled", "pillar unchanged")
}

func TestSaltHostNeverPicksItsPillar(t *testing.T) {
	s := newSite(t, "env", "grain", "plain")
	const trees = "salt: {file_roots: [salt], pillar_roots: {base: [pillar], dev: [dev]}, trusted_grains: "
	s.configure(trees + "[]}")
	s.tree(`
-- pillar/top.sls
base: {'*': [site]}
-- pillar/site.sls
kernel: {{ salt['cmd.run']('echo any') }}
stage: {{ grains.get('stage', 'test') }}
-- dev/top.sls
dev: {env: [site]}
-- dev/site.sls
stage: dev
-- salt/top.sls
base: {'*': [site]}
-- salt/site.sls
/etc/stage: {file.managed: [{contents_pillar: stage}]}`)
	s.on("env", "echo 'pillarenv: dev' >/etc/salt/minion.d/env.conf; echo 'stage: own' >/etc/salt/grains")
	s.on("grain", "echo 'stage: prod' >/etc/salt/grains")

	hosts := s.bridge(2, "run-all", "--json").statuses("env failed", "grain failed", "plain changed")
	contains(t, hosts[0].Reason, "add pillarenv=dev to the variables of env", "reads the grain stage")
	contains(t, hosts[1].Reason, s.path("pillar/site.sls")+":2 reads the grain stage", "trusted_grains: [stage]")
	equal(t, [2]bool{s.exists("env", "/etc/stage"), s.exists("grain", "/etc/stage")}, [2]bool{})
	equal(t, s.on("plain", "cat /etc/stage"), "test")

	s.configure(trees + "[stage]}")
	s.inventory("[devs]\nenv pillarenv=dev")
	s.bridge(0, "run-all", "--json", "--limit", "env,grain").statusSet("env changed", "grain changed")
	equal(t, s.on("env", "cat /etc/stage")+" "+s.on("grain", "cat /etc/stage"), "dev prod")
}

func TestSaltErrorsThatAreOnlyLogged(t *testing.T) {
	s := newSite(t, "compound", "matcher", "grains", "config", "syntax", "other")
	s.configure("salt: {file_roots: [salt]}")
	s.tree(`
-- salt/top.sls
base:
  '*': [site]
  {% if grains.id == 'compound' %}'N@dbs or db*': [db]{% endif %}
  {% if grains.id == 'matcher' %}dbs: [{match: nodegroup}, db]{% endif %}
-- salt/_grains/rack.py
import socket
def rack(): return {"rack": 1 // (socket.gethostname() != "grains")}
-- salt/_grains/a_room.py
import socket
if socket.gethostname() == "syntax": exec("def")
-- salt/site.sls
{% do salt.log.error('the disk is odd') %}
/etc/applied: {file.managed: [{contents: x}]}`)
	s.on("config", "echo 'grains: [' >/etc/salt/minion.d/bad.conf")

	run := s.bridge(2, "run-all", "--json")
	hosts := run.statuses("compound failed", "matcher failed", "grains failed", "config failed", "syntax failed", "other changed")
	for i, want := range []string{`unknown nodegroup "dbs"`, "the nodegroup dbs", "rack.rack: ZeroDivisionError", "/etc/salt/minion.d/bad.conf on the host is not valid YAML", "a_room: SyntaxError"} {
		contains(t, hosts[i].Reason, want)
		equal(t, s.exists(hosts[i].Host, "/etc/applied"), false)
	}
	contains(t, run.stderr.String(), "other: Salt logged an error, though no state failed: the disk is odd")
}

func TestSaltLargeFilesNeedNoMemory(t *testing.T) {
	s := newSite(t, "a")
	s.play("- {hosts: all, salt: {states: [large]}}", "salt: {file_roots: [salt]}")
	s.write("salt/large.sls", "/opt/one: {file.managed: [{source: 'salt://one'}]}\n/opt/two: {file.managed: [{source: 'salt://two'}]}\n")
	s.write("salt/one", strings.Repeat("\x001", 15<<20))
	s.write("salt/two", strings.Repeat("\x002", 15<<20))
	s.on("a", "mount -o remount,size=24m /run; echo old >/opt/two")
	s.bridge(0, "run-all", "--json").statuses("a changed")
	equal(t, s.on("a", "stat -c %s /opt/one /opt/two; find /var/cache/salt -type f"), "31457280\n31457280")
}

// Each version is both the host's Salt and the bastion's renderer. With
// ext_pillar_first, the pillar tree sees reclass's values, and its own win. It
// sees the play's pillar too.
func TestSaltVersions(t *testing.T) {
	t.Parallel()
	for version, dir := range map[string]string{"3006": "salt3006", "3007": "salt3007", "3008": "salt"} {
		t.Run(version, func(t *testing.T) {
			s, bin := newSite(t, "a"), lab.Tools+"/"+dir+"/bin"
			s.play("- {hosts: all, salt: {pillar: {more: 1}}}", "salt: {file_roots: {base: [salt], dev: [dev]}, pillar_roots: [pillar], master_config: master, python: "+bin+"/python3, reclass: {inventory_base_uri: reclass}}")
			s.tree(`
-- master
nodegroups: {ours: 'L@a and G@kernel:Linux'}
master_tops: {reclass: {}, ext_nodes: ` + s.path("classify") + `}
pillar_opts: true
ext_pillar_first: true
ext_pillar: [{reclass: {}}]
-- classify
#!/bin/sh
echo "classes: [for_$1]"
-- salt/for_a.sls
/etc/classified: {file.managed: [{contents: {{ pillar.master.nodegroups.ours }} }]}
-- master.d/sdb.conf
mydb: {driver: yaml, files: [` + s.path("sdb.yaml") + `]}
-- sdb.yaml
word: marked-word
-- reclass/classes/none.yml
-- reclass/nodes/a.yml
{environment: dev, applications: [app], parameters: {family: replaced, default_size: 1}}
-- pillar/top.sls
base: {N@ours: [site]}
-- pillar/site.sls
word: {{ salt['sdb.get']('sdb://mydb/word') }}
renderer: {{ salt['test.version']()[:4] }}
family: {{ salt['grains.filter_by']({'Debian': 'deb', 'default': 'other'}) }}
size: {{ salt['grains.filter_by']({'big': 16, 'default': pillar.default_size + pillar.get('more', 0)}, grain='size') }}
-- salt/top.sls
base: {N@ours: [site]}
-- salt/site.sls
/etc/site: {file.managed: [{source: 'salt://site.j2'}, {template: jinja}]}
-- salt/site.j2
{{ grains.saltversion[:4] }} {{ pillar.renderer }} {{ pillar.family }} {{ pillar.size }} {{ pillar.word }}
-- dev/_modules/origin.py
def name(): return "dev"
-- dev/app.sls
/etc/app: {file.managed: [{contents: {{ salt['origin.name']() }} }]}`)
			must(t, os.Chmod(s.path("classify"), 0o755))
			s.on("a", "ln -sf "+bin+"/salt-call /usr/local/bin/; echo old >/etc/site; cd /etc/salt; echo a >minion_id; echo 'schedule: {__mine_interval: {}}' >minion")

			run := s.bridge(0, "run-all", "--json", "--diff")
			run.statuses("a changed")
			equal(t, run.record().Warnings, nil)
			equal(t, s.on("a", "cat /etc/site /etc/app /etc/classified; rm /etc/site"), version+" "+version+" deb 2 marked-word\ndev\nL@a and G@kernel:Linux")
			contains(t, s.read("logs/latest/hosts/a.log"), "deb 2 ********")
			equal(t, s.traces("a", "marked-word"), nil)

			// Salt's own job file makes the host busy. It is stale if its process is dead, or newer than it.
			s.on("a", `echo 'cachedir: /var/cache/moved' >>/etc/salt/minion
				setsid salt-call --local state.single cmd.run 'touch /tmp/began; sleep 3600' >/dev/null 2>&1 </dev/null & echo $! >/tmp/pid`)
			s.awaitFile("a", "/tmp/began")
			pid := s.on("a", "cat /tmp/pid")
			contains(t, s.bridge(2, "run-all", "--json").statuses("a busy")[0].Reason, "salt-call is running state.single, as process "+pid+", since 20")
			equal(t, s.exists("a", "/etc/site"), false)
			makeStale := "ls * && kill -KILL " + pid
			if version == "3007" {
				makeStale = "touch -d '1 hour ago' *"
			}
			s.on("a", "cd /var/cache/moved/proc && "+makeStale+" && echo damaged >1")

			s.on("a", "echo 'test: True' >/etc/salt/grains")
			s.bridge(0, "run-all", "--json").statuses("a would-change")
			s.on("a", "echo 'minion_blackout: True' >/etc/salt/grains")
			s.bridge(0, "run-all", "--json").statuses("a disabled")

			s.on("a", "echo 'size: big' >/etc/salt/grains")
			contains(t, s.bridge(2, "run-all", "--json").statuses("a failed")[0].Reason, s.path("pillar/site.sls")+":4 reads the grain size")
			equal(t, s.exists("a", "/etc/site"), false)
		})
	}
}

func TestSaltPillarCanBeDebugged(t *testing.T) {
	s := newSite(t)
	s.configure("salt: {file_roots: [salt], pillar_roots: [pillar], trusted_grains: []}")
	s.write("hosts", "good ansible_host=127.0.0.1\nbad ansible_host=127.0.0.2\n")
	s.tree(`
-- salt/top.sls
-- pillar/top.sls
base: {'*': [{{ grains.id }}]}
-- pillar/good.sls
z: {80: http, '22': 'yes', a: 0640}
{% set all = salt['grains.items']() %}
roles: {{ all.get('roles', []) }}
{% if 'fqdn' in grains or salt['config.get']('tier') or salt['match.grain']('rack:7') %}{% endif %}
seen: {{ grains | list | length }}
-- pillar/bad.sls
{% for n in [1, 2] %}
key{{ n }}: marked-{{ n }}
{% endfor %}
last: [marked: :`)

	good := s.bridge(0, "pillar", "good", "--reveal")
	equal(t, good.stdout.String(), "z:\n  80: http\n  '22': 'yes'\n  a: 640\nroles: []\nseen: 3\n")
	contains(t, good.stderr.String(), "good.sls:3 reads the grain roles", "good.sls:4 reads the grain fqdn", "the grain tier", "the grain rack", "good.sls:5 reads all of the grains")

	contains(t, s.bridge(1, "pillar", "bad", "--rendered", "bad.sls").output(), "add --reveal")
	contains(t, s.bridge(1, "pillar", "bad", "--reveal").output(), "bad.sls:6: invalid YAML (the line is counted after Jinja", "while parsing", "last: [marked: :")
	equal(t, s.bridge(0, "pillar", "bad", "--reveal", "--rendered", "pillar/bad.sls").stdout.String(), "\nkey1: marked-1\n\nkey2: marked-2\n\nlast: [marked: :\n")
	contains(t, s.bridge(1, "pillar", "good", "--reveal", "--rendered", "bad.sls").output(), "bad.sls is not among the files of its pillar")
}

// The site has no pillar_roots, so nothing else asks for the host's grains.
func TestSaltFormulasOrderSeesTrustedGrains(t *testing.T) {
	s := newSite(t, "a")
	s.play("- {hosts: all, orchestrate: {formulas: [linux]}}", "salt: {file_roots: [salt], reclass: {inventory_base_uri: reclass}}")
	s.tree(`
-- reclass/classes/none.yml
-- reclass/nodes/a.yml
parameters: {linux: {system: {name: a}, network: {}}}
-- salt/linux/map.jinja
{% set role = pillar.linux.system %}
{% set system = salt['grains.filter_by']({'Debian': {'priority': 10}, 'RedHat': {'priority': 30}}, merge=salt['pillar.get']('linux:system')) %}
-- salt/linux/meta/salt.yml
{% from 'linux/map.jinja' import system with context %}
orchestrate: {network: {priority: 20}, system: {priority: {{ system.priority * (system.name | length) }} }}
-- salt/linux/system.sls
system: test.nop
-- salt/linux/network.sls
network: test.nop`)

	s.bridge(0, "check")
	var steps []string
	for _, entry := range s.bridge(0, "run-all", "--json").record().Hosts {
		steps = append(steps, entry.Play)
	}
	equal(t, steps, []string{"all, grains", "linux.system", "linux.network"})
	contains(t, s.bridge(0, "check").output(), "linux.system (priority 10): 1 host")
}

// No step would reach this host, so no apply could find out about its new grain.
func TestSaltHostInNoStepIsAskedForTheGrainsThatPickItsRoles(t *testing.T) {
	s := newSite(t, "a")
	s.play("- {hosts: all, orchestrate: {formulas: [mysql]}}", "salt: {file_roots: [salt], pillar_roots: [pillar], trusted_grains: []}")
	s.tree(`
-- pillar/top.sls
base: {'*': [roles]}
-- pillar/roles.sls
{% if grains.get('role') == 'db' %}mysql: {}{% endif %}
-- salt/mysql/init.sls
mysql: test.nop`)
	s.write("state/minions/a.json", `{"format": 1, "grains": ["id"], "settings": {}}`)
	s.on("a", "echo 'role: db' >/etc/salt/grains")
	contains(t, s.bridge(2, "run-all", "--json").statuses("a unchanged", "a failed")[1].Reason, "roles.sls:1 reads the grain role")
}
