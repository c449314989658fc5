//go:build lab

package e2e

import (
	"strings"
	"testing"

	"bridge/runner"
)

// tree writes files, given as lines of "-- name" each followed by its text.
func (s *site) tree(files string) {
	s.t.Helper()
	for _, file := range strings.Split(files, "\n-- ")[1:] {
		name, text, _ := strings.Cut(file, "\n")
		s.write(name, text+"\n")
	}
}

// omits checks that text holds none of some parts.
func omits(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q in:\n%s", part, text)
		}
	}
}

func TestSaltConverges(t *testing.T) {
	s := newSite(t, "a")
	s.configure("salt: {file_roots: [site, formulas]}")
	s.tree(`
-- secrets/host_vars/a.yaml
word: example-pass-123
-- site/top.sls
base: {'G@custom:yes-indeed': [motd, extra]}
-- site/motd.sls
motd:
  file.append: [{name: /etc/motd}, {text: "added {{ pillar.word }}"}]
-- site/_modules/origin.py
def root(): return "site"
-- formulas/_modules/origin.py
def root(): return "formulas"
-- formulas/motd.sls
shadowed: test.fail_without_changes
-- formulas/_grains/custom.py
def custom(): return {"custom": "yes-indeed"}
-- formulas/_states/mine.py
def fine(name): return {"name": name, "result": True, "changes": {}, "comment": ""}
-- formulas/extra.sls
"{{ salt.origin.root() }} {{ grains.id }} {{ grains.bridge.name }} {{ grains.cloud }} {{ grains.rack }} {{ 'eth0' in grains.ip_interfaces }}": mine.fine
marked: {grains.present: [{value: kept}]}`)
	s.on("a", `echo old >/etc/motd; echo 'cloud: own' >/etc/salt/grains
		printf 'id: other\ncachedir: /var/tmp/salt\ngrains: {rack: r7}\n' >/etc/salt/minion`)

	h := s.bridge(2, "run-all", "--noop", "--diff", "--fail-on-drift", "--json").statuses("a would-change")[0]
	equal(t, h.Changed, 2)
	equal(t, s.on("a", "cat /etc/motd"), "old")
	contains(t, s.read("logs/latest/hosts/a.log"), "would-change file.append[motd] in motd", "+added ********", "mine.fine[site a a own r7 True]")

	s.play("- {hosts: all, salt: {log_level: info}}", "salt: {file_roots: [site, formulas]}")
	h = s.bridge(0, "run-all", "--json").statuses("a changed")[0]
	equal(t, h.Resources[0], runner.Resource{Name: "file.append[motd]", Status: runner.Changed, Message: "Appended 1 lines", Target: "/etc/motd"})
	equal(t, h.Secrets, []string{"host_vars/a.yaml"})
	equal(t, len(h.Revision), 8)
	equal(t, s.on("a", "cat /etc/motd /etc/salt/grains"), "old\nadded example-pass-123\ncloud: own\nmarked: kept")
	contains(t, s.read("logs/latest/hosts/a.log"), "Running state [/etc/motd]", "diff: (shown with --diff)")
	omits(t, s.read("logs/latest/hosts/a.log")+s.read("logs/latest/run.json"), "+added")

	s.bridge(0, "run-all", "--json").statuses("a unchanged")
	equal(t, s.on("a", "rm /etc/motd; find /var/cache/bridge/salt/tree -cnewer /var/cache/bridge/salt/marker"), "")
	equal(t, s.traces("a", "example-pass-123"), nil)
	equal(t, holding("example-pass-123", s.path("logs"), s.path("state")), nil)
}

func TestSaltStagesSecretsInMemory(t *testing.T) {
	s := newSite(t, "a")
	s.play("- {hosts: all, salt: {states: [site]}}", "salt: {file_roots: [salt]}")
	s.tree(`
-- secrets/host_vars/a.yaml
word: example-pass-123
-- salt/_grains/watch.py
import sys
def _note(event, args):
    if event == "tempfile.mkstemp":
        with open("/root/staged", "a") as log: print(args[0], file=log)
sys.addaudithook(_note)
-- salt/word.j2
{{ pillar.word }}
-- salt/script.sh
#!/bin/sh
id -un >"$(mktemp -d --suffix=.script)/user"
-- salt/site.sls
/etc/new-template: {file.managed: [{source: "salt://word.j2"}, {template: jinja}]}
/etc/old-template: {file.managed: [{source: "salt://word.j2"}, {template: jinja}]}
/etc/new-contents: {file.managed: [{contents_pillar: word}]}
/etc/old-contents: {file.managed: [{contents_pillar: word}]}
"salt://script.sh": {cmd.script: [{template: jinja}, {runas: nobody}, {shell: /bin/sh}, {cwd: /var/tmp}]}`)
	s.on("a", "echo old | tee /etc/old-template >/etc/old-contents")

	s.bridge(0, "run-all", "--json").statuses("a changed")
	equal(t, s.on("a", "cat /etc/new-* /etc/old-* /tmp/*.script/user"), strings.Repeat("example-pass-123\n", 4)+"nobody")
	staged := "\n" + s.on("a", "cat /root/staged")
	contains(t, staged, "\n/run/bridge/secrets/")
	omits(t, staged, "\n/tmp/")
}

func TestSaltFailures(t *testing.T) {
	s := newSite(t, "state", "render", "unmatched", "missing", "disabled")
	s.play(`
- {hosts: "!disabled*", salt: {}}
- {hosts: "disabled*:unmatched", salt: {states: [empty]}}`, "salt: {file_roots: [salt]}")
	s.tree(`
-- secrets/group_vars/all.yaml
word: example-pass-123
-- salt/top.sls
base: {state: [broken], render: [undefined]}
-- salt/broken.sls
login: {cmd.run: [{name: "printf '\\377\\n'; echo no {{ pillar.word }} >&2; exit 3"}]}
after: {test.nop: [{require: [{cmd: login}]}]}
fine: test.succeed_with_changes
-- salt/undefined.sls
first: test.nop
second: {{ nothing }}
-- salt/empty.sls
`)
	s.on("missing", "rm /usr/local/bin/salt-call")
	s.on("disabled", "salt-call --local state.disable highstate")

	run := s.bridge(2, "run-all", "--json")
	hosts := run.statuses("state failed", "render failed", "unmatched failed", "missing failed", "disabled disabled", "unmatched failed")
	contains(t, hosts[0].Reason, "cmd.run[login]", "exited 3: no ********")
	equal(t, [2]int{hosts[0].Changed, hosts[0].Failed}, [2]int{1, 1})
	equal(t, hosts[0].SkippedResources, []string{"test.nop[after]"})
	contains(t, hosts[0].Resources[0].Output, "no ********")
	contains(t, hosts[1].Reason, s.path("salt/undefined.sls"), "'nothing' is undefined", "line 2")
	contains(t, hosts[2].Reason, "no top file matches")
	contains(t, hosts[3].Reason, "salt-call is not installed")
	contains(t, hosts[4].Reason, "state.disable highstate")
	contains(t, hosts[5].Reason, "Salt ran no states")
	omits(t, s.read("logs/latest/hosts/render.log"), "Traceback", "WARNING")
	omits(t, run.output(), "example-pass-123")
	equal(t, holding("example-pass-123", s.path("logs")), nil)
}

func TestSaltOrchestrates(t *testing.T) {
	s := newSite(t, "db", "web", "idle")
	s.play("- {hosts: all, orchestrate: {formulas: [nginx, base, mysql]}}", "salt: {file_roots: [salt]}")
	s.tree(`
-- secrets/host_vars/db.yaml
{base: {}, mysql: {server: {enabled: false}}}
-- secrets/host_vars/web.yaml
nginx: {server: {port: 80}}
-- salt/base/init.sls
base: test.nop
-- salt/mysql/meta/salt.yml
orchestrate:
  server: {priority: {{ 10 * 5 }}}
  client: {priority: 60}
-- salt/mysql/server.sls
mysql: {cmd.run: [{name: test ! -e /tmp/broken}]}
-- salt/nginx/map.jinja
{% set server = pillar.nginx.server %}
-- salt/nginx/meta/salt.yml
{% from "nginx/map.jinja" import server with context %}
orchestrate:
  server: {priority: {{ server.port }}, batch: 1, require: [{salt: mysql.server}]}
-- salt/nginx/server.sls
nginx: test.succeed_with_changes`)

	contains(t, s.bridge(0, "check").output(), "mysql.server (priority 50): 1 host", "nginx.server (priority 80, batch 1, requires mysql.server): 1 host")

	run := s.bridge(0, "run-all", "--json")
	hosts := run.statuses("idle skipped", "db changed", "web changed", "db unchanged")
	for i, name := range []string{"mysql.server", "nginx.server", "base"} {
		equal(t, hosts[i+1].Play, name)
		equal(t, hosts[i+1].Started.After(hosts[i].Started), true)
	}
	contains(t, run.stderr.String(), "the step mysql.client matches no host")

	s.on("db", "touch /tmp/broken")
	s.write("secrets/host_vars/db.yaml", "mysql: {server: {}}")
	hosts = s.bridge(2, "run-all", "--json").statuses("idle skipped", "db failed", "web blocked")
	contains(t, hosts[2].Reason, "requires mysql.server")
	equal(t, s.Host("idle").Connections(), 0)

	before := s.Host("db").Connections()
	for meta, want := range map[string]string{
		"orchestrate: {server: {priority: 1, require: [{salt: mysql.server}]}}": "cycle (mysql.server -> mysql.server)",
		"orchestrate: {server: {priority: 1, require: [{salt: bass}]}}":         `requires bass, which is not a step; did you mean "base"?`,
		"orchestrate:\n{% endif %}":                                             "salt.yml:2: invalid Jinja",
	} {
		s.write("salt/mysql/meta/salt.yml", meta)
		contains(t, s.bridge(1, "run-all").output(), s.path("salt/mysql/meta/salt.yml"), want)
	}
	s.write("salt/mysql/meta/salt.yml", "orchestrate: {server: {priority: 1}}")
	s.write("salt/mysql/orchestrate/server.sls", "")
	contains(t, s.bridge(1, "run-all").output(), "mysql/orchestrate/server.sls is a hand-written step")
	equal(t, s.Host("db").Connections(), before)
}

func TestSaltBesidePuppet(t *testing.T) {
	s := newSite(t, "a")
	s.write("code/manifests/site.pp", "file { '/tmp/puppet': ensure => file }\n")
	s.write("salt/copy.sls", "/tmp/salt: {file.copy: [{source: /tmp/puppet}]}\n")
	s.play("- {hosts: all, puppet: {}}\n- {hosts: all, salt: {states: [copy]}}", "puppet: {code: code}\nsalt: {file_roots: [salt]}")
	s.bridge(0, "run-all", "--json").statuses("a changed", "a changed")
	equal(t, s.exists("a", "/tmp/salt"), true)
}

func TestSaltOneApplyAtATime(t *testing.T) {
	s := newSite(t, "a")
	s.play("- {hosts: all, salt: {states: [hold]}}", "salt: {file_roots: [salt]}")
	s.write("secrets/host_vars/a.yaml", "word: marked-word\n")
	s.write("salt/hold.sls", "hold: {cmd.run: [{name: 'until test -e /tmp/go; do sleep 0.1; done'}, {env: {WORD: {{ pillar.word }} }}]}\n")

	first := s.start("run-all", "--json")
	s.awaitLogged("Executing state cmd.run for [until")
	h := s.Host("a")
	inMemory := holding("marked-word", h.Path("/run/bridge/secrets"))
	equal(t, len(inMemory) > 0, true)
	equal(t, holding("marked-word", h.Disk(), h.Path("/run")), inMemory)
	equal(t, s.bridge(2, "kick", "a", "--json").statuses("a busy")[0].Secrets, nil)
	s.on("a", "touch /tmp/go")
	first.exits(0).statuses("a changed")

	s.on("a", "echo 'state_runs_disabled: [hold]' >/etc/salt/grains")
	contains(t, s.bridge(0, "run-all", "--json").statuses("a disabled")[0].Reason, `"hold" is currently disabled`)
}
