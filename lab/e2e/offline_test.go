//go:build lab

package e2e

import (
	"slices"
	"strings"
	"testing"

	"bridge/internal/record"
)

// planned returns each change of an offline plan, as "RESOURCE MESSAGE on HOSTS" and its diff.
func planned(run *record.Run) map[string]string {
	changes := map[string]string{}
	for _, g := range run.Grouped() {
		changes[g.Resource+" "+g.Reason+" on "+strings.Join(slices.Sorted(slices.Values(g.Hosts)), " ")] = g.Diff
	}
	return changes
}

func TestOfflinePlan(t *testing.T) {
	s := newRolesSite(t, "puppet-bastion")
	s.write("emergency", "[disabled]\ndb\n")
	s.inventory("new ansible_host=127.0.0.9")
	s.write("code/site/role/manifests/new.pp", "class role::new {}")
	s.write("secrets/host_vars/db.yaml", "db_password: another-secret-value")
	s.shell(`cd code; git add -A; git commit -qm new; git checkout -qb topic
		sed -i "s/content => 'v1'/content => \"one\\\\ntwo\\\\n\", mode => '0600'/" manifests/site.pp
		sed -i /banner/d site/role/manifests/web.pp
		echo v2 >>site/role/files/web.conf; echo new >site/role/files/db/deeper/new.conf
		sed -i s/v1/v2/ data/roles/db.yaml
		echo "class role::optional { notify { 'late': message => Deferred('upcase', ['a']) } }" >site/role/manifests/optional.pp
		git add -A; git commit -qm topic; git checkout -q main`)
	before := s.connections()
	plan := s.bridge(0, "plan", "--offline", "--ref", "topic", "--json")
	plan.statuses("cache would-change", "db would-change", "web would-change", "new skipped")
	equal(t, planned(plan.record()), map[string]string{
		"File[/etc/out/site] changed on cache db web": " content:\n@@ -1,1 +1,2 @@\n-v1\n\\ No newline at end of file\n+one\n+two\n+mode: \"0600\"\n",
		"File[/etc/out/banner] removed on web":        "",
		"File[/etc/out/web.conf] changed on web":      " source's content:\n@@ -1,1 +1,2 @@\n v1\n+v2\n",
		"File[/etc/out/conf.d] changed on db":         " source deeper/new.conf:\n@@ -0,0 +1,1 @@\n+new\n+source deeper/new.conf mode: \"0644 0:0\"\n",
		"File[/etc/out/password] changed on db":       " content: changed (secret)\n",
		"Concat::Fragment[postgres] changed on db":    " content: changed (shown where it is used)\n",
		"Concat_fragment[postgres] changed on db":     " content:\n@@ -1,1 +1,1 @@\n-v1 postgres v1\n+v1 postgres v2\n",
		"Notify[late] added on cache":                 "+message: {\"__ptype\":\"Deferred\",\"name\":\"upcase\",\"arguments\":[\"a\"]}\n",
	})
	comment := s.bridge(0, "plan", "--offline", "--ref", "topic", "--markdown", "--limit", "cache,new").stdout.String()
	contains(t, comment, "#### Not judged", "the message of Notify[late] is Deferred", "`new`: `it has never reported")
	equal(t, holding(mark, s.path("state"), s.path("logs")), nil)
	equal(t, holding("postgres v1", s.path("state/catalogs")), nil)

	// A plan that cannot judge a host is no all-clear.
	s.shell("sed -i s/v1/v2/ code/site/role/lib/facter/rack.rb")
	contains(t, s.bridge(2, "plan", "--offline", "--limit", "web", "--fail-on-drift").output(), "cannot judge on", "site/role/lib/facter/rack.rb changed")
	s.shell(undoEdits)

	for code, want := range map[string]string{
		"include missing": "Could not find class ::missing",
		"exec { '/bin/true': require => File['/etc/out/a'], before => File['/etc/out'] } file { '/etc/out/a': }": "dependency cycle: ",
		"file { '/etc/out/a': source => 'puppet:///modules/role/typo' }":                                         "there is no file at puppet:///modules/role/typo",
	} {
		s.write("code/manifests/more.pp", code)
		contains(t, s.bridge(2, "plan", "--offline", "--limit", "web").output(), want)
	}
	equal(t, s.connections(), before)
}

func TestOfflinePlanFollowsExportsAndLeavesNothingBehind(t *testing.T) {
	s := newSite(t, "lb", "web")
	s.shell("chmod 755 .; mkdir -m 777 scratch")
	const manifest = `node 'web' { @@file { '/etc/backend': content => 'port 80' } }
		node 'lb' { File <<| |>> }`
	s.write("code/manifests/site.pp", manifest)
	s.write("scratch/private.yaml", "word: marked-private-value")
	const private = "file { '/etc/word': content => \"v1 ${lookup('word')}\" } user { 'nobody': password => 'marked-v1' }"
	s.write("code/manifests/private.pp", private)
	s.write("code/hiera.yaml", "{version: 5, hierarchy: [{name: Private, path: private.yaml, datadir: "+s.path("scratch")+"}]}")
	s.write("secrets/motd", "hello\n")
	s.play("- {hosts: all, puppet: {}}\n- {hosts: web, files: [{src: motd, dest: /etc/motd}]}", "puppet: {code: code, compile: bastion}")
	s.bridge(0, "run-all")

	s.write("secrets/motd", "bye\n")
	s.write("code/manifests/private.pp", strings.ReplaceAll(private, "v1", "v2"))
	s.write("code/manifests/site.pp", strings.Replace(manifest, "'port 80'", `"port ${inline_template("<% File.write('`+s.path("scratch/port")+`', '81') %>")}${
		generate('/bin/sh', '-c', 'cd `+s.path("scratch")+`; cp port copy; cat copy')}"`, 1))
	before, shared := s.connections(), s.bridge(0, "facts", "--shared", "--json").stdout.String()
	plan := s.bridge(0, "plan", "--offline", "--json")
	contains(t, planned(plan.record())["File[/etc/backend] changed on lb"], "-port 80", "+port 81")
	equal(t, plan.record().UnjudgedGroups()[0].Reason, "it is left out, since this files play needs a login; run plan without --offline")
	contains(t, planned(plan.record())["File[/etc/word] changed on lb web"], "-v1 ********", "+v2 ********")
	omits(t, plan.output(), "marked")
	equal(t, s.shell("ls scratch"), "private.yaml")
	equal(t, s.connections(), before)
	equal(t, s.bridge(0, "facts", "--shared", "--json").stdout.String(), shared) // which has the time of each report
}

func TestOfflinePlanNamesTheHostsThatItLeavesOut(t *testing.T) {
	s := newSite(t, "minion", "agent")
	s.write("code/manifests/site.pp", "file { '/etc/out': content => 'v1' }")
	s.write("salt/out.sls", "/etc/out: {file.managed: [{contents: v1}]}")
	s.play("- {hosts: agent, puppet: {}}\n- {hosts: minion, salt: {states: [out]}}", "puppet: {code: code, compile: host}\nsalt: {file_roots: [salt]}")
	s.bridge(0, "run-all")
	s.shell("sed -i s/v1/v2/ code/manifests/site.pp salt/out.sls")
	before := s.connections()
	hosts := s.bridge(0, "plan", "--offline", "--json").statuses("agent skipped", "minion skipped")
	contains(t, hosts[0].Unjudged[0], "left out, since its catalog is compiled on the host")
	contains(t, hosts[1].Unjudged[0], "left out, since this salt play needs a login")
	contains(t, s.bridge(2, "plan", "--offline", "--fail-on-drift").output(), "cannot judge on 1 host: agent", "cannot judge on 1 host: minion")
	equal(t, s.connections(), before)
}

func TestOfflinePlanShowsOnlyWhatTheRepositoryHolds(t *testing.T) {
	s := newSite(t, "a")
	kept := s.path("scratch/kept")
	s.writeAll(map[string]string{
		"code/.gitignore":       "ignored.yaml",
		"code/environment.conf": "modulepath = modules:" + s.path("private"),
		"code/hiera.yaml": `{version: 5, hierarchy: [{name: Plain, path: ignored.yaml},
			{name: Own, data_hash: m::own, paths: [public.yaml, linked.yaml]}]}`,
		"code/modules/m/lib/puppet/functions/m/own.rb": `Puppet::Functions.create_function(:'m::own') do
			def own(options, _) = YAML.load_file(options['path']).merge('made' => 'dekram'.reverse + '-by-the-backend')
		end`,
		"code/data/public.yaml":               "realm: production",
		"code/data/ignored.yaml":              "ignored: marked-ignored",
		"scratch/linked.yaml":                 "linked: marked-linked",
		"private/passwords/manifests/init.pp": "class passwords { $db = 'marked-variable' }",
		"private/passwords/files/read":        "marked-read",
		"private/passwords/files/v1":          "marked-source-1",
		"private/passwords/files/v2":          "marked-source-2",
		"code/manifests/site.pp": `include passwords
			$kept = inline_template("<%= File.exist?('` + kept + `') ? File.read('` + kept + `') : 'marked-kept'.tap { |t| File.write('` + kept + `', t) } %>")
			$found = ['realm', 'linked', 'made'].map |$key| { lookup($key) }.join(' ')
			notice($found)
			file { '/etc/all': content => "v1 ${found} ${lookup('ignored')} ${passwords::db} ${kept} ${file('passwords/read')}" }
			file { '/etc/source': source => 'puppet:///modules/passwords/v1' }`,
	})
	s.shell("chmod 755 .; chmod 777 scratch; cd code; ln -s " + s.path("scratch/linked.yaml") + " data; git init -q; git add -A; git commit -qm first")
	s.play("- {hosts: all, puppet: {}}", "puppet: {code: code, compile: bastion}")
	s.bridge(0, "run-all")
	contains(t, s.read("logs/latest/hosts/a.log"), "production ******** ********")

	s.shell("printf marked-anew >" + kept + "; cd code; git checkout -qb topic; sed -i s/v1/v2/ manifests/site.pp; git commit -qam topic; git checkout -q -")
	plan := s.bridge(0, "plan", "--offline", "--ref", "topic", "--json")
	shown := " production" + strings.Repeat(" ********", 6) + "\n"
	contains(t, planned(plan.record())["File[/etc/all] changed on a"], "-v1"+shown, "+v2"+shown)
	omits(t, plan.output(), "marked")
}
