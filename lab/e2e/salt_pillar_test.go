//go:build lab

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestSaltPillar(t *testing.T) {
	s := newSite(t, "web", "bad", "db")
	s.inventory("[dbs]\ndb")
	s.configure(`salt:
  file_roots: [salt]
  pillar_roots: [pillar]
  reclass: {inventory_base_uri: reclass, propagate_pillar_data_to_reclass: true}`)
	s.tree(`
-- pillar/top.sls
base:
  '*': [both]
  'G@bridge:groups:dbs or G@tier:db': [db]
  bad: [broken]
-- pillar/both.sls
password: {{ {'web': 'marked-web', 'db': 'marked-db'}.get(salt['grains.get']('id'), '') }}
seen: {{ grains | list | sort | join(' ') }}
kernel: {{ grains.kernel }}
typed: {z: 1.0, 80: http, a: !!binary /w==}
layers: {roots: 1, reclass: 1, secrets: 1, list: [1]}
-- pillar/db.sls
root_key: marked-db-root
-- pillar/broken.sls
fine: marked-bad
token: [marked-bad: :
-- secrets/group_vars/all.yaml
{literal: '{{ 7*7 }} ${x}', include: [nothing], layers: {secrets: 3, list: [3]}}
-- reclass/classes/app.yml
applications: [show]
parameters: {url: 'u:${password}@h', layers: {reclass: 2, secrets: 2}}
-- reclass/nodes/web.yml
classes: [app]
-- reclass/nodes/db.yml
classes: [app]
-- salt/top.sls
base: {web: [first]}
-- salt/first.sls
first: test.succeed_with_changes
-- salt/show.sls
/tmp/seen: {file.managed: [{source: "salt://seen"}, {template: jinja}]}
/tmp/literal: {file.managed: [{contents_pillar: literal}]}
-- salt/seen
{{ pillar.url }} {{ pillar.get('root_key') }} {{ pillar.include }} {{ pillar.typed | list }} {{ pillar.layers | json }}`)
	s.on("web", `printf 'role: db\nid: db\nbridge: {groups: [dbs]}\n' >/etc/salt/grains`)

	run := s.bridge(2, "run-all", "--json")
	hosts := run.statuses("web changed", "bad failed", "db changed")
	contains(t, run.stderr.String(), s.path("pillar/top.sls")+" matches on the grain tier")
	contains(t, hosts[1].Reason, s.path("pillar/broken.sls")+":2: invalid YAML")
	equal(t, s.exists("bad", "/var/cache/bridge/salt"), false)
	equal(t, [2]string{hosts[0].Resources[0].Name, hosts[0].Resources[1].Name}, [2]string{"test.succeed_with_changes[first]", "file.managed[/tmp/seen]"})
	const rest = ` ['nothing'] ['z', 80, 'a'] {"list": [3], "reclass": 2, "roots": 1, "secrets": 3}` + "\n{{ 7*7 }} ${x}"
	equal(t, s.on("web", "cat /tmp/seen /tmp/literal; rm /tmp/seen"), "u:marked-web@h None"+rest)
	equal(t, s.on("db", "cat /tmp/seen /tmp/literal; rm /tmp/seen"), "u:marked-db@h marked-db-root"+rest)
	for _, h := range hosts {
		equal(t, s.traces(h.Host, "marked-"), nil)
		equal(t, s.Host(h.Host).Connections(), 2)
	}
	omits(t, run.output(), "marked-")
	equal(t, holding("marked-", s.path("logs"), s.path("state")), nil)

	masked := s.bridge(0, "pillar", "web").stdout.String()
	contains(t, masked, "password: '********'")
	omits(t, masked, "marked-", "Linux")
	contains(t, s.bridge(0, "pillar", "web", "--reveal", "--json").stdout.String(),
		`"password": "marked-web"`, `"seen": "bridge cloud cpuarch id kernel os os_family oscodename osrelease"`)
	equal(t, s.Host("web").Connections(), 2)

	// Trusted grains stand until an operator asks for new ones, and keys keep
	// their order and their types.
	s.on("web", "echo 'kernel: Other' >/etc/salt/grains")
	s.write("salt/typed.sls", "/tmp/seen: {file.managed: [{source: 'salt://seen'}, {template: jinja}]}\n")
	s.write("salt/seen", "{{ pillar.kernel }} {{ pillar.typed.items() | list }}\n")
	s.play("- {hosts: web, salt: {states: [typed]}}", "salt: {file_roots: [salt], pillar_roots: [pillar]}")
	contains(t, s.bridge(2, "run-all").output(), `the grain kernel was "Linux", and is now "Other"`)
	contains(t, s.bridge(0, "pillar", "web", "--reveal", "--refresh-grains").stdout.String(), "kernel: Other")
	s.bridge(0, "run-all")
	equal(t, s.on("web", "cat /tmp/seen"), `Other [('z', 1.0), (80, 'http'), ('a', b'\xff')]`)

	s.write("emergency", "[disabled]\ndb\n")
	contains(t, s.bridge(1, "pillar", "db", "--refresh-grains").output(), "it is disabled")
	equal(t, s.Host("db").Connections(), 2)
}

func TestSaltPillarFromGPG(t *testing.T) {
	s := newSite(t, "a")
	s.configure("salt: {file_roots: [salt], pillar_roots: [pillar], trusted_grains: []}")
	s.env = []string{"SALT_CONFIG_DIR=" + s.path("master")}
	s.write("master/master", "gpg_keydir: "+s.path("keys")+"\nnodegroups: {ours: 'L@a,b'}\n")
	must(t, os.Mkdir(s.path("keys"), 0o700))
	gpg := func(input string, args ...string) string {
		cmd := exec.Command("gpg", append([]string{"--homedir", s.path("keys"), "--batch", "--armor"}, args...)...)
		cmd.Stdin = strings.NewReader(input)
		out, err := cmd.Output()
		must(t, err)
		return string(out)
	}
	gpg("", "--passphrase", "", "--quick-generate-key", "pillar", "future-default")
	s.tree(`
-- pillar/top.sls
base: {ours: [{match: nodegroup}, value, whole]}
-- pillar/value.sls
#!yaml|gpg
one: |
  ` + strings.ReplaceAll(gpg("marked-value", "-er", "pillar"), "\n", "\n  ") + `
-- pillar/whole.sls
#!gpg|yaml
` + gpg("two: marked-whole\n", "-er", "pillar") + `
-- salt/top.sls
base: {a: [say]}
-- salt/say.sls
say: {cmd.run: [{name: "echo {{ pillar.one }} {{ pillar.two }} | tee /tmp/said; false"}]}`)

	run := s.bridge(2, "run-all", "--json")
	contains(t, run.statuses("a failed")[0].Reason, "echo ******** ********")
	equal(t, s.on("a", "cat /tmp/said"), "marked-value marked-whole")
	equal(t, holding("marked-", s.path("logs")), nil)

	s.write("master/master", "gpg_keydir: "+s.path("master")+"\nnodegroups: {ours: a}\n")
	contains(t, s.bridge(1, "pillar", "a").output(), s.path("pillar/value.sls")+": gpg cannot decrypt it")
}

// Each host's pillar has a fault of its own kind. None is ever contacted.
func TestSaltPillarErrors(t *testing.T) {
	s := newSite(t)
	s.configure("salt: {file_roots: [salt], pillar_roots: [pillar], trusted_grains: []}")
	s.write("salt/top.sls", "")
	s.write("pillar/top.sls", "base: {'*': [{{ grains.id }}]}\n")
	s.write("salt/_runners/site.py", `import contextlib, salt.client
def ping():
    with contextlib.suppress(Exception):
        return salt.client.LocalClient().cmd("*", "test.ping")
    return {}
def breaks(key):
    return {}[key]
`)
	s.write("pillar/map.jinja", "\n\n{% set x = nothing.y %}\n")
	faults := []struct{ host, text, want string }{
		{"alias", "a: 1\nb: *marked\n", "alias.sls:2: invalid YAML"},
		{"twice", "marked: 1\nmarked: 2\n", "twice.sls:2: a key is repeated"},
		{"crlf", "a: 1\r\nb: marked\r\n\tc: 2\r\n", "crlf.sls:3: invalid YAML"},
		{"jinja", "a: marked\nb: {% marked %}\n", "jinja.sls:2: invalid Jinja"},
		{"grain", "a: marked\nb: {{ grains.fqdn }}\n", "grain.sls:2: the key or grain fqdn is undefined"},
		{"imports", "{% from 'map.jinja' import x %}\n", "map.jinja:3: the variable nothing is undefined"},
		{"key", "{% set d = {'a': 'marked'} %}\nb: {{ d.prot }}\n", "key.sls:2: the key prot is undefined"},
		{"function", "a: marked\nb: {{ salt['pillar.gte']('a') }}\n", "function.sls:2: Salt has no function or module pillar.gte"},
		{"dotted", "a: marked\nb: {{ salt.pillar.gte('a') }}\n", "dotted.sls:2: the module has no function gte"},
		{"filter", "a: {{ 'marked' | to_jason }}\n", "filter.sls:1: invalid Jinja: No filter named 'to_jason'"},
		{"raises", "a: marked\n{{ raise('no port for ' ~ grains.id) }}\n", "raises.sls:2: it raised: no port for raises"},
		{"calls", "a: {{ salt['file.read']('/marked') }}\n", "calls.sls:1: file.read raised FileNotFoundError"},
		{"lost", "{% import 'mpa.jinja' as m %}\n", "lost.sls:1: it imports mpa.jinja, which does not exist"},
		{"sdb", "a: {{ salt['sdb.get']('sdb://mydb/marked') }}\n", "sdb.sls:1: the master's config has no sdb profile mydb"},
		{"runner", "a: {{ salt.saltutil.runner('jobs.active') }}\n", "runner.sls:1: the runner jobs.active needs a running master"},
		{"norunner", "a: {{ salt.saltutil.runner('site.lost') }}\n", "norunner.sls:1: there is no runner site.lost"},
		{"bus", "a: {{ salt.saltutil.runner('site.ping') }}\n", "bus.sls:1: the runner site.ping uses the event bus, which needs a running master"},
		{"breaks", "a: {{ salt.saltutil.runner('site.breaks', ['marked']) }}\n", "_runners/site.py:7: rendering raised KeyError"},
		{"publish", "a: {{ salt['publish.publish']('*', 'test.ping') }}\n", "publish.sls:1: publish.publish needs a running master"},
		{"latin", "a: marked\xe9\n", "latin.sls: it is not UTF-8"},
		{"exits", "#!py\nimport os\ndef run(): os._exit(1)\n", "a template made it exit"},
		{"list", "- marked\n", "'list' does not render to a dictionary"},
		{"absent", "include: [nothing]\n", "'nothing' in environment 'base' is not available in salt.pillar_roots"},
	}
	var names []string
	for _, f := range faults {
		names = append(names, f.host)
		s.write("pillar/"+f.host+".sls", f.text)
	}
	s.write("hosts", strings.Join(names, " ansible_host=127.0.0.1\n")+" ansible_host=127.0.0.1\n")
	// Python reports each use of the network to this hook.
	s.write("hook/sitecustomize.py", "import sys\nlog = open('"+s.path("audit")+"', 'a', 1)\nif 'bridge_render' in sys.orig_argv[-1]: log.write('started\\n')\n"+
		"sys.addaudithook(lambda event, _: event.startswith(('socket.get', 'socket.connect', 'socket.send')) and log.write(event + '\\n'))\n")
	s.env = []string{"PYTHONPATH=" + s.path("hook"), "PYTHONDONTWRITEBYTECODE=1"}

	run := s.bridge(2, "run-all", "--json", "--forks", "1")
	for i, h := range run.record().Hosts {
		contains(t, string(h.Status)+" "+h.Reason, "failed pillar: ", faults[i].want)
	}
	equal(t, len(run.record().Hosts), len(faults))
	omits(t, run.output(), "marked")
	equal(t, s.read("audit"), "started\nstarted\n") // once for the run, and once after a template ended it
}
