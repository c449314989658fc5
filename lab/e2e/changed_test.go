//go:build lab

package e2e

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
)

// newRolesSite returns the site of testdata/changed-ENGINE.txtar, with its code
// committed and its hosts converged. puppet-bastion is Puppet's, compiled there.
func newRolesSite(t *testing.T, engine string) *site {
	engine, place, _ := strings.Cut(engine, "-")
	s := newSite(t, "cache", "db", "web")
	files, err := txtar.ParseFile("testdata/changed-" + engine + ".txtar")
	must(t, err)
	must(t, txtar.Write(files, s.dir))
	settings := "salt: {file_roots: [code/salt, code/formula], pillar_roots: [code/pillar]}"
	if engine == "puppet" {
		settings = "puppet: {code: code, compile: " + cmp.Or(place, "host") + "}"
		s.addRolesModules()
	}
	s.configure(settings + "\nplaybooks: [site.yaml]\nchanged: {max_age: 90m}")
	s.shell("cd code; git init -qb main; git add -A; git commit -qm first")
	s.bridge(0, "run-all", "--changed", "--json").statuses("cache changed", "db changed", "web changed")
	return s
}

func (s *site) addRolesModules() {
	for _, module := range []string{"stdlib", "concat", "ntp"} {
		s.puppetModule("code/modules", "puppetlabs-"+module)
	}
}

// reached returns why plan --list names each host that it names.
func (s *site) reached(args ...string) map[string]string {
	s.t.Helper()
	why := map[string]string{}
	for _, h := range s.bridge(0, append([]string{"plan", "--list", "--json"}, args...)...).record().Hosts {
		why[h.Host] += h.Because
	}
	return why
}

func (s *site) connections() (count int) {
	for _, h := range s.Hosts() {
		count += h.Connections()
	}
	return count
}

const undoEdits = "cd code; git checkout -q .; git clean -qfdx; chgrp -hR 0 ."

// An edit is a script to run in the folder code, the hosts that it must reach, and part of the reason.
type edit struct{ script, hosts, because string }

// checkEdits makes each edit in turn, and undoes it.
func (s *site) checkEdits(edits []edit) {
	s.t.Helper()
	before := s.connections()
	s.shell("mkdir saved; cp -a secrets hosts site.yaml saved")
	for _, e := range edits {
		s.shell("cd code; " + e.script)
		why := s.reached()
		if got := strings.Join(slices.Sorted(maps.Keys(why)), " "); got != e.hosts {
			s.t.Errorf("%s\nreaches %v, want %q", e.script, why, e.hosts)
		}
		for host, because := range why {
			if !strings.Contains(because, e.because) {
				s.t.Errorf("%s\nreaches %s because %s, want %q", e.script, host, because, e.because)
			}
		}
		s.shell("rm -r secrets; cp -a saved/* .; " + undoEdits)
	}
	equal(s.t, s.connections(), before)
}

func TestChangedWithPuppet(t *testing.T) {
	t.Parallel()
	for _, engine := range []string{"puppet", "puppet-bastion"} {
		t.Run(engine, func(t *testing.T) { changedWithPuppet(t, newRolesSite(t, engine), engine == "puppet-bastion") })
	}
}

func changedWithPuppet(t *testing.T, s *site, byResult bool) {
	// needless names the hosts that read an edit which leaves their catalogs the same.
	// Such an edit reaches them only if they compile their own catalogs.
	needless := func(hosts string) string { return map[bool]string{false: hosts}[byResult] }
	s.checkEdits([]edit{
		{"sed -i '1i # a comment' manifests/site.pp; echo '# another' >>site/role/manifests/note.pp", needless("cache db web"), "site.pp changed"},
		{"rm modules/stdlib/lib/puppet/parser/functions/zip.rb", needless("cache web"), "functions"},
		{"echo 'unused: 1' >../secrets/host_vars/web.yaml", needless("web"), "its secrets changed"},
		{"echo more >>README.md; echo more >>site/role/spec/web_spec.rb; rm site/role/manifests/retired.pp", "", ""},
		{"sed -i s/v1/v2/ site/role/manifests/db.pp", "db", "site/role/manifests/db.pp changed"},
		{"echo more >>site/role/templates/footer.erb", "web", "footer.erb changed"},
		{"echo more >>modules/ntp/templates/ntp.conf.epp", "web", "ntp.conf.epp changed"},
		{"echo more >>site/role/files/web.conf", "web", "web.conf changed"},
		{"touch site/role/files/web-special.conf", "web", "web-special.conf was added"},
		{"rm site/role/manifests/note.pp", "cache web", "note.pp was removed"},
		{"sed -i s/v1/v2/ site/role/lib/puppet_x/role/stamp.rb", "cache", "stamp.rb changed"},
		{"mkdir data/nodes; echo 'users: {}' >data/nodes/db.yaml", needless("db"), "data/nodes/db.yaml was added"},
		{"sed -i /^unused/s/v1/v2/ data/common.yaml; echo '# a comment' >>data/common.yaml", "", ""},
		{"sed -i /^web_port/s/v1/v2/ data/common.yaml", "web", "web_port in data/common.yaml changed"},
		{"sed -i /^company/s/v1/v2/ data/common.yaml", "web", "company in data/common.yaml changed"},
		{"sed -i /^cache_size/s/v1/v2/ data/common.yaml", "cache", "cache_limit in data/common.yaml changed"},
		{"sed -i s/deep/first/ data/common.yaml", "db", "users in data/common.yaml changed"},
		{"echo 'broken: [' >>data/common.yaml", "cache db web", "data/common.yaml changed"},
		{"touch data/teams/cache/a.yaml", needless("cache"), "data/teams/cache"},
		{"touch site/role/files/db/deeper/new.conf", "db", "site/role/files/db/deeper"},
		{"chmod +x site/role/files/db/main.conf", "db", "main.conf changed"},
		{"touch site/role/lib/facter/new.rb", "cache db web", "site/role/lib/facter"},
		{"echo 'db_password: another-value' >../secrets/host_vars/db.yaml", "db", "its secrets changed"},
		{"printf '[canary]\\nweb\\n' >>../hosts", "web", "its groups or its facts changed"},
		{"sed -i 's/{}/{facts: {a: b}}/' ../site.yaml", "cache db web", "its groups or its facts changed"},
	})
	equal(t, holding(mark, s.path("state")), nil)

	before, converged := s.connections(), s.overview().Hosts[0].LastSuccess
	s.shell("cd code; echo more >>README.md; git commit -qam readme")
	s.bridge(0, "run-all", "--changed", "--json").statuses("cache skipped", "db skipped", "web skipped")
	equal(t, s.connections(), before)
	cache := s.overview().Hosts[0]
	equal(t, [2]any{string(cache.Status), cache.LastSuccess}, [2]any{"changed", converged})

	if byResult {
		s.shell("sed -i '1i # a comment' code/manifests/site.pp")
		for _, want := range []string{"its catalog, files and plugins are the same", "none of its inputs has changed"} {
			equal(t, s.bridge(0, "run-all", "--changed", "--json").statuses("cache skipped", "db skipped", "web skipped")[0].Reason, want)
		}
		equal(t, s.connections(), before)
	}

	// Nothing can tell what a script reads.
	s.write("code/site/role/files/script", "#!/bin/sh\ncat \"${0%/*}/../../../README.md\"\n")
	s.shell(`cd code; chmod +x site/role/files/script
		echo 'class role::optional { file { "/etc/out/readme": content => generate("${get_module_path(role)}/files/script") } }' >site/role/manifests/optional.pp`)
	hosts := s.bridge(0, "run-all", "--changed", "--json").statuses("cache changed", "db skipped", "web skipped")
	contains(t, hosts[0].Because, "optional.pp was added")
	s.shell("echo again >>code/README.md")
	equal(t, s.reached(), map[string]string{"cache": "the code changed, and the host may read any of it"})
}

func TestChangedWithSalt(t *testing.T) {
	s := newRolesSite(t, "salt")
	s.checkEdits([]edit{
		{"echo more >>salt/README.md; echo more >>formula/nginx/test/default.rb; rm salt/retired.sls; touch salt/new.sls", "", ""},
		{"sed -i s/v1/v2/ salt/db/init.sls", "db", "salt/db/init.sls changed"},
		{"sed -i s/v1/v2/ formula/nginx/defaults.yaml", "web", "defaults.yaml changed"},
		{"echo more >>formula/nginx/files/footer.j2", "web", "footer.j2 changed"},
		{"touch formula/nginx/files/special.conf", "web", "special.conf was added"},
		{"mkdir -p salt/nginx/files; touch salt/nginx/files/web.conf", "web", "salt/nginx/files/web.conf was added"},
		{"touch salt/db.sls", "db", "salt/db.sls was added"},
		{"touch salt/addons/more.sls", "cache", "salt/addons"},
		{"touch salt/db/conf.d/deeper/new.conf", "db", "salt/db/conf.d"},
		{"touch salt/_grains/new.py", "cache db web", "salt/_grains"},
		{"sed -i /^unused/s/v1/v2/ pillar/ports.yaml", "", ""},
		{"sed -i /^web/s/v1/v2/ pillar/ports.yaml", "web", "its pillar changed at port"},
		{"sed -i /^nginx/s/v1/v2/ pillar/web.sls", "web", "its pillar changed at nginx:workers"},
		{"echo '# a comment' >>salt/top.sls", "", ""},
		{"sed -i 's/db: .db./db: [db, retired]/' salt/top.sls", "db", "salt/top.sls changed"},
		{"echo \"  'G@kernel:Linux and I@nginx:workers:v1': [retired]\" >>salt/top.sls", "web", "salt/top.sls changed"},
		{"echo \"  {% if salt.grains.get('id') == 'cache' and salt['pillar.get']('company') %}'*e': [retired]{% endif %}\" >>salt/top.sls", "cache", "salt/top.sls changed"},
		{"echo \"  {% if salt['file.file_exists']('/only/on/a/host') %}w*: [retired]{% endif %}\" >>salt/top.sls", "cache db web", "salt/top.sls changed"},
		{"echo \"  {% if salt.cmd.run('true') %}w*: [retired]{% endif %}\" >>salt/top.sls", "cache db web", "salt/top.sls changed"},
		{"echo \"  {% if 'only-on-a-host' | which %}w*: [retired]{% endif %}\" >>salt/top.sls", "cache db web", "salt/top.sls changed"},
		{"echo \"  {% if opts.get('role') | lower == 'web' %}w*: [retired]{% endif %}\" >>salt/top.sls", "cache db web", "salt/top.sls changed"},
		{"echo \"  {% if grains.id | upper | regex_match('(D)B') %}'*b': [retired]{% endif %}\" >>salt/top.sls", "db", "salt/top.sls changed"},
		{"echo \"  'web and and': [retired]\" >>salt/top.sls", "cache db web", "salt/top.sls changed"},
		{"echo 'broken: [' >>salt/top.sls", "cache db web", "salt/top.sls changed"},
		{"echo '{{ missing }}' >>pillar/db.sls", "db", "its turn would fail: pillar"},
		{"echo 'db_password: another-value' >../secrets/host_vars/db.yaml", "db", "its pillar changed"},
		{"printf '[canary]\\nweb\\n' >>../hosts", "web", "its groups"},
	})
	equal(t, holding(mark, s.path("state")), nil)

	// The host that sends a value is applied first, and then the one that reads it.
	s.shell(`cd code; echo 'mine_functions: {port: {mine_function: test.echo, text: {{ ports.web }} }}' >>pillar/web.sls
		echo "/etc/out/peer: {file.managed: [{contents: {{ salt['mine.get']('web', 'port').web }} }]}" >>salt/addons/stats.sls`)
	s.bridge(0, "run-all", "--changed")
	s.shell("sed -i /^web/s/v1/v2/ code/pillar/ports.yaml")
	hosts := s.bridge(0, "run-all", "--changed", "--json").statuses("cache skipped", "db skipped", "web changed", "cache changed")
	equal(t, hosts[3].Because, "what other hosts share with it changed")
	equal(t, s.on("cache", "cat /etc/out/peer"), "v2")
	equal(t, s.reached(), map[string]string{})
}

func TestChangedFollowsExportsAndTheENC(t *testing.T) {
	s := newSite(t, "lb", "web")
	s.writeAll(map[string]string{
		"code/manifests/site.pp": `node 'web' { @@file { '/etc/backend': content => "port ${port}" } }
			node 'lb' { File <<| |>> }`,
		"enc":         "#!/bin/sh\ncat " + s.path("answers/$1"),
		"answers/web": "parameters: {port: 80}",
		"answers/lb":  "parameters: {}",
	})
	s.play("- {hosts: all, puppet: {}}", "puppet: {code: code, enc: ./enc, exports: {File: {from: web, to: lb}}}")
	s.bridge(0, "run-all")
	equal(t, s.reached(), map[string]string{})

	s.write("answers/web", "parameters: {port: 8080}")
	shared := s.bridge(0, "facts", "--shared", "--json").stdout.String() // which has the time of each report
	s.bridge(0, "plan", "--json").statuses("lb skipped", "web unchanged", "lb would-change")
	equal(t, s.bridge(0, "facts", "--shared", "--json").stdout.String(), shared)
	hosts := s.bridge(0, "run-all", "--changed", "--json").statuses("lb skipped", "web unchanged", "lb changed")
	equal(t, [2]string{hosts[1].Because, hosts[2].Because}, [2]string{"the ENC's answer changed", "what other hosts share with it changed"})
	equal(t, s.on("lb", "cat /etc/backend"), "port 8080")
}

func TestChangedUndoesWhatADryRunChanged(t *testing.T) {
	s := newSite(t, "a")
	const manifest = "file { '/etc/forced': content => 'merged', noop => false }"
	s.write("code/manifests/site.pp", manifest)
	s.play("- {hosts: all, puppet: {}}", "puppet: {code: code}")
	s.bridge(0, "run-all")
	s.write("code/manifests/site.pp", strings.Replace(manifest, "merged", "proposed", 1))
	s.bridge(0, "plan")
	equal(t, s.on("a", "cat /etc/forced"), "proposed")
	s.write("code/manifests/site.pp", manifest)
	contains(t, s.reached()["a"], "no record")
}

func TestChangedFollowsAGrainThatBridgeSet(t *testing.T) {
	s := newSite(t, "a")
	s.write("salt/role.sls", "/etc/role: {file.managed: [{contents: {{ grains.get('role', 'plain') }} }]}")
	s.play("- {hosts: all, salt: {states: [role]}}", "salt: {file_roots: [salt]}")
	s.bridge(0, "run-all")
	equal(t, s.reached(), map[string]string{})
	s.bridge(0, "call", "a", "grains.setval", "role", "web")
	contains(t, s.reached()["a"], "no record")
}

// The stand-in for Puppet reports no inputs, so its hosts depend on all of the code.
func TestChangedAppliesWhenInDoubt(t *testing.T) {
	s := newSite(t, "a", "b")
	s.scripted("test ! -e /tmp/fail")
	s.write("secrets/motd", "hello\n")
	configure := func(more string) {
		s.play(`- {name: files, hosts: a, files: [{src: motd, dest: /etc/motd}]}
- {name: code, hosts: all, puppet: {}, max_fail_percentage: 50}
- {name: run, hosts: b, run: 'true'}`, "puppet: {code: code}\n"+more)
	}
	configure("")
	changed := func(code int) *invocation { return s.bridge(code, "run-all", "--changed", "--json") }
	changed(0).steps("files: a changed", "code: a unchanged", "code: b unchanged", "run: b changed")
	changed(0).steps("files: a skipped", "code: a skipped", "code: b skipped", "run: b changed")
	s.write("secrets/motd", "bye\n")
	changed(0).steps("files: a changed", "code: a unchanged", "code: b skipped", "run: b changed")
	s.write("code/README", "")
	equal(t, s.reached(), map[string]string{"a": "the code changed, and the host may read any of it", "b": "the code changed, and the host may read any of it"})
	s.bridge(0, "kick", "b")

	// The gate counts only the one host that runs, and a failed host is tried again.
	s.on("a", "touch /tmp/fail")
	changed(2).steps("files: a skipped", "code: a failed", "code: b skipped", "run: b blocked")
	s.on("a", "rm /tmp/fail")
	contains(t, changed(0).record().Hosts[1].Because, "its last run ended as failed")

	s.bridge(0, "kick", "a", "--tags", "some")
	contains(t, s.reached()["a"], "no record of a whole apply")
	s.bridge(0, "kick", "a")
	configure("changed: {max_age: 1s}")
	time.Sleep(time.Second)
	contains(t, changed(0).record().Hosts[0].Because, "changed.max_age has passed")
}

func TestChangedSeesCompressedFilesAndGroups(t *testing.T) {
	s := newSite(t, "a")
	s.writeAll(map[string]string{
		"code/modules/m/files/plain": "text",
		"code/manifests/site.pp": `$packed = find_file('m/packed.gz')
			file { '/etc/unpacked': content => inline_template('<%= Zlib::GzipReader.open(@packed, &:read) %>') }
			file { '/etc/plain': source => 'puppet:///modules/m/plain', source_permissions => use }`,
	})
	for _, place := range []string{"host", "bastion"} {
		s.shell("echo one | gzip >code/modules/m/files/packed.gz; chgrp 0 code/modules/m/files/plain")
		s.play("- {hosts: all, puppet: {}}", "puppet: {code: code, compile: "+place+"}")
		s.bridge(0, "run-all")
		// The code is root's on a host, whoever has it on the bastion.
		s.shell("chgrp 50 code/modules/m/files/plain")
		equal(t, [2]map[string]string{s.reached(), s.differing()}, [2]map[string]string{{}, {}})
		s.shell("echo two | gzip >code/modules/m/files/packed.gz")
		contains(t, s.reached()["a"], "packed.gz changed")
	}
}
