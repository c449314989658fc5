//go:build lab

package e2e

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// newBranchesSite has a branch, trial, beside main. Each host that is applied
// writes its branch's version, and that of a module that git ignores, to /tmp/seen.
func newBranchesSite(t *testing.T, names ...string) *site {
	s := newSite(t, names...)
	s.scripted("echo $(cat version modules/installed) >/tmp/seen; test ! -e /tmp/hold || { " + hold + "; }")
	s.noise("code/large", 1, 1) // which no ref may send again
	s.shell(`cd code; mkdir modules; echo live >modules/installed; echo modules >.gitignore
		git init -qb main; echo main1 >version; git add -A; git commit -qm one
		git checkout -qb trial; echo trial1 >version; git commit -qam trial; git checkout -q main`)
	s.bridge(0, "run-all")
	return s
}

// seen checks what each host was last given.
func (s *site) seen(want ...string) {
	s.t.Helper()
	var got []string
	for _, h := range s.Hosts() {
		got = append(got, s.on(h.Name, "cat /tmp/seen"))
	}
	equal(s.t, got, want)
}

// received returns how many bytes a host's network has brought it.
func (s *site) received(host string) int {
	count, err := strconv.Atoi(s.on(host, "awk '{ sum += $2 } END { print sum }' /proc/net/dev"))
	must(s.t, err)
	return count
}

func TestAPinOutlastsTheTimer(t *testing.T) {
	s := newBranchesSite(t, "a", "b")
	sent := s.received("a")
	equal(t, s.bridge(0, "kick", "a", "--ref", "trial", "--json").statuses("a unchanged")[0].Ref, "trial")
	s.seen("trial1 live", "main1 live")
	if more := s.received("a") - sent; more > 100_000 {
		t.Errorf("%d bytes were sent for a ref that differs in one line", more)
	}
	s.bridge(0, "run-all", "--changed", "--json").statuses("a unchanged", "b skipped")
	s.seen("main1 live", "main1 live")

	contains(t, s.bridge(0, "pin", "a", "--ref", "trial", "--reason", "ticket 4711").output(), "pinned a to trial: ticket 4711; by root")
	s.shell("cd code; git checkout -q trial; echo trial2 >version; git commit -qam again; git checkout -q main")
	s.bridge(0, "run-all")
	s.seen("trial2 live", "main1 live")
	contains(t, s.bridge(0, "status").output(), "to trial: ticket 4711")
	contains(t, s.bridge(0, "explain", "a").output(), "to trial: ticket 4711")

	s.shell("cd code; git branch -qm trial kept")
	before := s.Host("a").Connections()
	contains(t, s.bridge(2, "run-all", "--json").statuses("a failed", "b unchanged")[0].Reason, "it is pinned to trial", "has no branch, tag or commit trial")
	equal(t, s.Host("a").Connections(), before)
	s.bridge(0, "unpin", "a")
	contains(t, s.bridge(1, "unpin", "a").output(), "none of those hosts is pinned")

	s.bridge(0, "pin", "b", "--ref", "kept", "--reason", "briefly", "--for", "1s")
	time.Sleep(time.Second)
	s.bridge(0, "run-all")
	s.seen("main1 live", "main1 live")
	for _, ref := range []string{"--upload-pack=touch owned", "-h", "main:version", ""} {
		contains(t, s.bridge(1, "kick", "a", "--ref="+ref).output(), "is not a ref")
	}
}

func TestARollbackOutlastsThePull(t *testing.T) {
	s := newBranchesSite(t, "a", "b")
	commit := func(version string) { s.shell("cd code; echo " + version + " >version; git commit -qam next") }
	commit("bad")
	s.configure("puppet: {code: code}\ngit: {prepare: 'mkdir modules; echo prepared >modules/installed; echo >>" + s.path("prepared") + "'}")
	s.bridge(0, "pin", "all", "--ref", "HEAD~1", "--reason", "roll back")
	commit("worse")
	s.bridge(0, "run-all")
	s.seen("main1 prepared", "main1 prepared")
	s.bridge(0, "unpin", "b")
	s.bridge(0, "run-all", "--changed", "--json").statuses("a skipped", "b unchanged")
	s.seen("main1 prepared", "worse live")
	equal(t, s.read("prepared"), "\n")

	for range 5 {
		commit("$(date +%N)")
		s.bridge(0, "kick", "b", "--ref", "HEAD")
	}
	checkouts, _ := filepath.Glob(s.path("state/refs/*"))
	equal(t, len(checkouts), 4) // the pinned one, and the last three
	equal(t, s.on("b", "cd /var/cache/bridge; echo */"), "puppet/")

	s.configure("puppet: {code: code}\ngit: {prepare: 'echo no forge >&2; exit 3'}")
	contains(t, s.bridge(1, "pin", "b", "--ref", "trial", "--reason", "x").output(), "git.prepare failed", "no forge")
}

func TestAPlanDoesNotDisturbProduction(t *testing.T) {
	s := newBranchesSite(t, "a")
	stored := func() string {
		return s.shell("find state -type f ! -path 'state/refs/*' ! -path 'state/code/*' -exec md5sum {} + | sort")
	}
	before := stored()
	s.on("a", "touch /tmp/hold")
	plan := s.start("plan", "--ref", "trial", "--json")
	s.awaitFile("a", "/tmp/started")
	s.seen("trial1 live")
	equal(t, s.on("a", "cat "+hostCode+"/version"), "main1")
	equal(t, stored(), before)

	s.on("a", "rm /tmp/hold")
	run := s.start("run-all", "--json")
	s.awaitLogged("waiting, since the dry run")
	s.release("a")
	plan.exits(0).statuses("a unchanged")
	run.exits(0).statuses("a unchanged")
	s.seen("main1 live")

	before = stored()
	s.on("a", "echo 'exit 1' >>/usr/local/bin/puppet")
	s.bridge(2, "plan", "--ref", "trial")
	equal(t, stored(), before)
	s.bridge(0, "status", "--check")
	equal(t, s.on("a", "ls /var/cache/bridge"), "puppet")
}

func TestAPlanForAPullRequest(t *testing.T) {
	t.Parallel()
	for engine, files := range map[string]string{
		"puppet": `
-- bridge.yaml
` + baseConfig + `puppet: {code: code}
-- code/hiera.yaml
{version: 5, hierarchy: [{name: all, lookup_key: eyaml_lookup_key, path: tokens.sls}]}
-- code/manifests/site.pp
file { '/etc/motd': content => "${file('m/motd')}${lookup('password')}\n" }
file { '/etc/token': content => lookup('token') }
-- code/modules/m/files/motd
hello`,
		"salt": `
-- bridge.yaml
` + baseConfig + `salt: {file_roots: [code], pillar_roots: [code/data], trusted_grains: []}
-- code/data/top.sls
base: {'*': [tokens]}
-- code/top.sls
base: {'*': [site]}
-- code/site.sls
{% import_text 'modules/m/files/motd' as motd %}
/etc/motd: {file.managed: [{contents: {{ (motd | trim ~ "\n" ~ pillar.password) | json }} }]}
/etc/token: {file.managed: [{contents_pillar: token}]}
-- code/modules/m/files/motd
hello`,
	} {
		t.Run(engine, func(t *testing.T) {
			s := newSite(t, "a", "b")
			s.tree(files)
			s.write("secrets/group_vars/all.yaml", "password: "+mark)
			// The branch takes this secret away, and hosts still have it.
			s.write("code/data/tokens.sls", "token: a-live-token\n")
			if engine == "puppet" {
				s.writeEncrypted("code/data/tokens.sls", "token: ENCRYPT[a-live-token]\n")
				s.write("bridge.yaml", s.eyamlConfig()+"puppet: {code: code}\n")
			}
			s.shell("cd code; git init -qb main; git add -A; git commit -qm one")
			s.bridge(0, "run-all")
			s.shell("cd code; git checkout -qb same; git commit -qm same --allow-empty; git checkout -qb new; echo '``` @everyone' >modules/m/files/motd; echo 'token: none' >data/tokens.sls; git commit -qam new; git checkout -q main")
			equal(t, s.reached("--ref", "same"), map[string]string{})

			comment := s.bridge(2, "plan", "--ref", "new", "--diff", "--markdown", "--fail-on-drift").stdout.String()
			contains(t, comment, "`new` reaches 2 of 2 hosts, and would change 2", "/etc/motd]` on `a`, `b`\n\n````diff\n", "-hello\n+``` @everyone\n ********", "modules/m/files/motd changed")
			equal(t, strings.Count(comment, "-hello"), 1)
			equal(t, s.on("a", "head -1 /etc/motd"), "hello")
			s.bridge(0, "report", "--run", filepath.Base(s.lastRun()), "-o", "plan.html")
			contains(t, s.read("plan.html"), "modules/m/files/motd changed", "@everyone")
			omits(t, comment+s.read("plan.html"), mark, "a-live-token")
		})
	}
}

// mysql's roles show only in the pillar of a host that has them.
func TestFormulaStepsHoldAcrossRefs(t *testing.T) {
	s := newSite(t, "db", "web")
	s.play("- {name: all, hosts: all, orchestrate: {formulas: [mysql, nginx]}}", "salt: {file_roots: [code/salt], pillar_roots: [code/pillar], master_config: master, trusted_grains: []}")
	s.write("master", "ext_pillar: [cmd_yaml: "+s.path("code/version")+"]\n")
	s.tree(`
-- code/version
#!/bin/sh
echo version: one
-- code/pillar/top.sls
base: {db: [db], web: [web]}
-- code/pillar/db.sls
mysql: {server: {priority: 1}}
-- code/pillar/web.sls
nginx: {server: {}}
-- code/salt/mysql/meta/salt.yml
orchestrate: {server: {priority: {{ pillar.mysql.server.priority }} }}
-- code/salt/mysql/server.sls
/tmp/seen: {file.managed: [{contents: {{ pillar.version }} }]}
-- code/salt/nginx/meta/salt.yml
orchestrate: {server: {priority: 2, require: [{salt: mysql.server}]}}
-- code/salt/nginx/server.sls
include: [mysql.server]`)
	s.shell("cd code; chmod +x version; git init -qb main; git add -A; git commit -qm one; git branch old; sed -i s/one/two/ version; git commit -qam two")
	s.bridge(0, "pin", "db", "--ref", "old", "--reason", "x")
	s.bridge(0, "run-all", "--changed", "--json").steps("mysql.server: db changed", "nginx.server: web changed")
	s.seen("one", "two")
	s.bridge(0, "run-all", "--changed", "--json").steps("mysql.server: db skipped", "nginx.server: web skipped")

	s.shell("cd code; git branch -qD old; sed -i s/two/three/ version")
	contains(t, s.bridge(1, "check").output(), "db is pinned to old", "has no branch, tag or commit old")
	hosts := s.bridge(2, "run-all", "--changed", "--json").statuses("db failed", "web blocked")
	contains(t, hosts[1].Reason, "requires mysql.server, which may be for db")
}
