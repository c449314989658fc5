//go:build lab

package e2e

import (
	"encoding/json"
	"testing"

	"bridge/internal/secrets/mask"
	"bridge/lab"
	"bridge/runner"
)

// steps checks every entry of the record, each given as "play: host status".
func (i *invocation) steps(want ...string) {
	i.t.Helper()
	var got []string
	for _, h := range i.record().Hosts {
		got = append(got, h.Play+": "+h.Host+" "+string(h.Status))
	}
	if equal(i.t, got, want); i.t.Failed() {
		i.t.Fatal(i.output())
	}
}

// The reader is written as the openssh formula's known_hosts is: the file has
// whatever the mine gives, so an empty mine would empty it.
func TestSaltMineIsFullBeforeItIsRead(t *testing.T) {
	s := newSite(t, "a", "b")
	s.play("- {name: site, hosts: all, salt: {}}", "salt: {file_roots: [salt]}")
	s.tree(`
-- salt/top.sls
base: {'*': [site]}
-- salt/site.sls
nop: test.nop`)
	s.on("a", "ln -sf "+lab.Tools+"/salt3006/bin/salt-call /usr/local/bin/")
	s.on("b", "echo 'rack: r7' >/etc/salt/grains")
	s.bridge(0, "run-all", "--json").steps("site: a unchanged", "site: b unchanged")
	equal(t, s.bridge(0, "hosts", "--where", "'site' in states and grains.rack | default('') == 'r7'").stdout.String(), "b\n")
	equal(t, s.bridge(0, "hosts", "-C", "not G@rack:r*").stdout.String(), "a\n")
	contains(t, s.bridge(0, "facts", "b").stdout.String(), "  rack: r7\n", "  kernel: Linux\n")

	s.tree(`
-- secrets/group_vars/all.yaml
mine_functions:
  host_keys: {mine_function: grains.get, key: id}
  everything: {mine_function: pillar.items}
-- secrets/host_vars/b.yaml
word: example-pass-123
mine_functions:
  test.echo: {text: only-for-b-itself, allow_tgt: b}
-- salt/site.sls
{% if grains.id == 'b' %}
update: {module.run: [{mine.update: []}]}
{% endif %}
send: {module.run: [{mine.send: [{name: late}, {mine_function: grains.get}, {key: id}]}, {creates: /etc/late}]}
/etc/late: {file.managed: [{source: "salt://late.j2"}, {template: jinja}, {replace: false}]}
/etc/known: {file.managed: [{source: "salt://known.j2"}, {template: jinja}]}
-- salt/late.j2
{{ salt['mine.get'](grains.id, 'late') | json }}
-- salt/known.j2
{{ salt['mine.get']('*', 'host_keys') | json }} {{ salt['mine.get']('*', 'test.echo') | json }}
{{ salt['mine.get']('b', 'everything').b.word }}`)
	const known = `{"a": "a", "b": "b"} {}` + "\n**********"
	run := s.bridge(0, "kick", "a", "--noop", "--diff", "--json")
	run.steps("site, gathering: a unchanged", "site, gathering: b unchanged", "site: a would-change")
	equal(t, run.record().Counts(), map[runner.Status]int{runner.WouldChange: 1})
	equal(t, holding("host_keys", s.path("state/reports")), nil)

	// The second turn is for the entry that a has sent.
	s.bridge(0, "kick", "a", "--json").steps("site, gathering: a unchanged", "site, gathering: b unchanged", "site: a changed", "site: a unchanged")
	equal(t, s.on("a", "cat /etc/late /etc/known"), `{"a": "a"}`+"\n"+known)

	// A second update in one process keeps allow_tgt, and entries outlast their host's absence.
	s.bridge(0, "call", "b", "state.apply")
	s.bridge(0, "disable", "b", "--reason", "down")
	s.bridge(0, "kick", "a", "--json").steps("site: a unchanged")
	equal(t, s.on("a", "cat /etc/known"), known)
	equal(t, s.traces("a", "only-for-b-itself"), nil)
	equal(t, holding("only-for-b-itself", s.path("state"), s.path("logs")), nil)

	// A plan follows the mine to a reader, unless a limit leaves that out.
	s.bridge(0, "enable", "b")
	s.write("secrets/host_vars/b.yaml", "word: example-pass-123\nmine_functions: {host_keys: {key: kernel}}\n")
	contains(t, s.bridge(0, "plan", "--markdown", "--limit", "b").stdout.String(), "reaches 1 of 1 host", "may also reach a, b through the mine (everything, host_keys, late, test.echo)")
}

func TestSaltRefusesWhatNeedsAMaster(t *testing.T) {
	s := newSite(t, "a")
	s.play("- {hosts: all, salt: {states: [site]}}\n- {hosts: all, salt: {states: [peer]}}", "salt: {file_roots: [salt]}")
	s.tree(`
-- salt/site.sls
/etc/touched: file.touch
webs: {salt.state: [{tgt: 'web*'}, {sls: site}]}
/etc/cert: {x509.certificate_managed: [{ca_server: ca}, {signing_policy: www}]}
ask: {module.run: [{publish.publish: ['*', test.ping]}]}
keys: {salt.wheel: [{name: key.list_all}]}
nightly: {schedule.present: [{function: state.apply}, {job_args: [backup]}, {days: 1}, {offline: true}]}
unused: {salt.function: [{tgt: '*'}]}
exclude: [{id: unused}]
-- salt/peer.sls
/etc/touched: {file.managed: [{contents: "{{ salt['publish.publish']('*', 'test.ping') }}"}]}`)
	s.on("a", "ln -sf "+lab.Tools+"/salt3007/bin/salt-call /usr/local/bin/")
	hosts := s.bridge(2, "run-all", "--json").statuses("a failed", "a failed")
	contains(t, hosts[0].Reason, "webs in site has a tgt", "orchestrate: {sls: NAME}", "/etc/cert in site has a ca_server", "ask in site calls publish", "keys in site needs a master", "nightly in site needs a running salt-minion")
	omits(t, hosts[0].Reason, "unused")
	contains(t, hosts[1].Reason, "publish.publish needs a master")
	equal(t, s.exists("a", "/etc/touched"), false)

	// These fail only if they are reached, since a state may not be.
	s.tree(`
-- salt/site.sls
{% do salt.event.fire_master({}, 'my/tag') %}
refresh: {module.run: [{saltutil.refresh_pillar: []}, {fire_event: true}]}
push: {module.wait: [{cp.push: [/etc/hosts]}]}
job: {module.run: [{schedule.add: [job, {function: test.ping}, {days: 1}, {offline: true}]}]}
my/event: {event.send: [{data: {password: example-pass-123, v: 1}}]}
hourly: {schedule.present: [{function: state.apply}, {hours: 1}]}
/etc/touched: {file.managed: [{source: "salt://runner.j2"}, {template: jinja}]}
-- salt/runner.j2
{{ salt.saltutil.runner('mine.get', tgt='*', fun='ip') }}`)
	s.write("master", "reactor: [{'my/e*': [/srv/reactor/event.sls]}]")
	s.configure("salt: {file_roots: [salt], master_config: master}")
	run := s.bridge(2, "call", "--json", "a", "state.apply", "site")
	equal(t, run.record().Hosts[0].Events, []runner.Event{{Tag: "my/tag", Data: "{}"}, {Tag: "my/event", Data: `{"password":"` + mask.Hidden + `","v":1}`}})
	out := run.output()
	omits(t, out, "reactor for the event my/tag")
	contains(t, out, "the master's reactor for the event my/event does not run", "the schedule hourly is not kept", "saltutil.runner needs a master", "schedule.add needs a running salt-minion")
	contains(t, out, "refresh in site has fire_event", "push in site calls cp.push")
	equal(t, s.exists("a", "/etc/touched"), false)
}

func TestSaltCall(t *testing.T) {
	s := newSite(t, "a", "b", "c")
	s.configure("salt: {file_roots: [salt]}")
	s.tree(`
-- secrets/group_vars/all.yaml
word: example-pass-123
-- secrets/host_vars/c.yaml
size: 2
-- salt/_modules/site.py
def facts(n, plus=0): return {"z": n + plus + __pillar__.get("size", 0), "word": __pillar__["word"]}
-- salt/app.sls
/etc/app: {file.managed: [{contents: "version {{ pillar.version }} of {{ salt['minion.list']().minions | join }}"}]}`)

	const word = "\n    word: '********'\n"
	equal(t, s.bridge(0, "call", "all", "site.facts", "1", "plus=2").stdout.String(), "a, b:\n    z: 3"+word+"c:\n    z: 5"+word)

	contains(t, s.bridge(0, "call", "a", "minion.list").stdout.String(), "minions:\n    - a\n    - b\n    - c\n", "minions_pre: []")

	var result struct {
		Hosts []struct{ Host, Status, Answer string }
	}
	run := s.bridge(2, "call", "-C", "I@size:2", "cmd.run", "echo example-pass-123; exit 3", "--json")
	must(t, json.Unmarshal(run.stdout.Bytes(), &result))
	equal(t, result.Hosts, []struct{ Host, Status, Answer string }{{"c", "failed", "********"}})
	contains(t, s.bridge(2, "call", "a", "site.facts").stdout.String(), "failed: ", "Passed invalid arguments")
	contains(t, s.bridge(0, "call", "a", "cmd.run", "touch /etc/app", "--noop").stdout.String(), "skipped: a dry run does not call cmd.run")

	apply := []string{"call", "a", "state.apply", "app", "pillar={version: 1.2.3}"}
	contains(t, s.bridge(0, append(apply, "--noop", "test=False")...).stdout.String(), "would-change file.managed[/etc/app]")
	equal(t, s.exists("a", "/etc/app"), false)
	contains(t, s.bridge(0, apply...).stdout.String(), "changed file.managed[/etc/app]")
	equal(t, s.on("a", "cat /etc/app"), "version 1.2.3 of abc")
	equal(t, holding("example-pass-123", s.path("logs"), s.path("state")), nil)
}

func TestSaltCallRunsBesideAnApply(t *testing.T) {
	s := newSite(t, "a")
	s.play("- {hosts: all, salt: {states: [site]}}", "salt: {file_roots: [salt]}")
	s.write("secrets/host_vars/a.yaml", "word: marked-word\n")
	s.write("salt/site.sls", "hold: {cmd.run: [{name: 'touch /tmp/applying; until test -e /tmp/go; do sleep 0.1; done'}]}\n"+
		"/etc/text: {file.managed: [{source: 'salt://text'}, {template: jinja}]}\n")
	s.write("salt/text", "old {{ pillar.word }}")

	slow := s.start("call", "a", "cmd.run", "touch /tmp/calling; until test -e /tmp/go; do sleep 0.1; done")
	s.awaitFile("a", "/tmp/calling")
	apply := s.start("run-all", "--json")
	s.awaitFile("a", "/tmp/applying")
	s.write("salt/text", "new")
	equal(t, s.bridge(0, "call", "a", "cp.get_file_str", "salt://text").stdout.String(), "a:\n    new\n")
	s.bridge(2, "call", "--json", "a", "state.apply", "site").statuses("a busy")
	s.on("a", "touch /tmp/go")
	slow.exits(0)
	apply.exits(0).statuses("a changed")
	equal(t, s.on("a", "cat /etc/text; rm /etc/text"), "old marked-word")
	equal(t, s.traces("a", "marked-word"), nil)
}

func TestSaltOrchestrationFile(t *testing.T) {
	s := newSite(t, "db1", "web1", "web2")
	s.play("- {name: deploy, hosts: 'all:!web2', orchestrate: {sls: orch.deploy, pillar: {version: 1.2.3}}}", "salt: {file_roots: [salt]}")
	s.tree(`
-- salt/orch/deploy.sls
include: [.mark]
webs:
  salt.state:
    - tgt: 'ready:true'
    - tgt_type: grain
    - sls: [app]
    - batch: 1
    - pillar: {version: "{{ pillar.version }} from {{ sls }}"}
    - require: [{salt: migrate}]
migrate:
  salt.function:
    - name: cmd.run
    - tgt: 'db*'
    - arg: ['test ! -e broken']
    - kwarg: {cwd: /etc}
{% if pillar.get('again') != 'yes' %}
nothing:
  salt.state: [{tgt: 'db*'}, {sls: empty}]
{% else %}
saltutil.refresh_pillar: {salt.function: [{tgt: db1}]}
{% endif %}
-- salt/orch/mark.sls
grains.setval:
  salt.function: [{tgt: 'web*'}, {arg: [ready, true]}]
-- salt/empty.sls
-- salt/app.sls
/etc/app: {file.managed: [{contents: "{{ pillar.version }}"}]}`)

	contains(t, s.bridge(0, "check").output(), "migrate (cmd.run on db*): 1 host", "webs (app on ready:true, batch 1, requires migrate): 0 hosts, and perhaps 2 more")
	run := s.bridge(0, "run-all", "--json")
	run.steps("deploy, gathering: db1 unchanged", "deploy, gathering: web1 unchanged",
		"grains.setval: web1 unchanged", "migrate: db1 unchanged", "webs: web1 changed", "nothing: db1 unchanged")
	equal(t, run.record().Hosts[5].Warnings, []string{"empty has no states for this host"})
	equal(t, s.on("web1", "cat /etc/app"), "1.2.3 from orch.deploy")

	s.on("db1", "touch /etc/broken")
	s.write("site.yaml", "- {name: ask, hosts: localhost, run: echo yes, register: said, read_only: true}\n"+
		"- {hosts: 'all:!web2', orchestrate: {sls: orch.deploy, pillar: {version: 2, again: '{{ said }}'}}}")
	s.bridge(2, "run-all", "--json").steps("ask: localhost unchanged", "grains.setval: web1 unchanged", "migrate: db1 failed", "webs: web1 blocked", "saltutil.refresh_pillar: db1 unchanged")

	before := s.Host("web1").Connections()
	s.write("site.yaml", "- {hosts: 'all:!web2', orchestrate: {sls: orch.deploy, pillar: {version: 2}}}")
	s.write("salt/orch/mark.sls", "first: {salt.function: [{name: test.ping}, {tgt: '*'}]}\nwait:\n  salt.wait_for_event: []\n")
	contains(t, s.bridge(1, "run-all").output(), s.path("salt/orch/mark.sls")+":2: wait: ", "salt.wait_for_event needs a running master")
	s.write("salt/orch/mark.sls", "first: {salt.function: [{name: test.ping}, {tgt: '*'}]}\nother: {salt.state: [{tgt: web2}, {sls: app}]}\n")
	contains(t, s.bridge(2, "run-all").output(), "the step other matches none of the play's hosts")
	equal(t, [2]int{s.Host("web1").Connections(), s.Host("web2").Connections()}, [2]int{before, 0})
}

func TestSaltFormulaStepsWithoutHostsOrStates(t *testing.T) {
	s := newSite(t, "db", "web")
	s.play("- {name: all, hosts: all, orchestrate: {formulas: [linux, mysql, nginx]}}", "salt: {file_roots: [salt], pillar_roots: [pillar], trusted_grains: []}")
	s.tree(`
-- pillar/top.sls
base: {db: [db], web: [web]}
-- pillar/db.sls
mysql: {server: {{ missing }}}
-- pillar/web.sls
{linux: {storage: {}}, nginx: {server: {}}}
-- salt/linux/meta/salt.yml
orchestrate: {storage: {priority: 1}}
-- salt/linux/storage.sls
{% if pillar.linux.storage %}disks: test.nop{% endif %}
-- salt/mysql/meta/salt.yml
orchestrate: {server: {priority: 2}}
-- salt/nginx/meta/salt.yml
orchestrate: {server: {priority: 3, require: [{salt: linux.storage}, {salt: mysql.server}]}}`)
	for _, meta := range []string{"server: {priority: 2}", "server: {priority: {{ pillar.mysql.server.priority }} }"} {
		s.write("salt/mysql/meta/salt.yml", "orchestrate:\n  "+meta)
		hosts := s.bridge(2, "run-all", "--json").statuses("db failed", "web unchanged", "web blocked")
		equal(t, hosts[1].Warnings, []string{"linux.storage has no states for this host"})
		contains(t, hosts[2].Reason, "requires mysql.server, which may be for db")
	}
}
