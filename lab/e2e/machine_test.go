//go:build lab

package e2e

import (
	"strings"
	"testing"

	"bridge/lab/cloud"
)

// newTenantsSite gives each host the password of the tenant that its grain names.
func newTenantsSite(t *testing.T, names ...string) *site {
	s := newSite(t, names...)
	s.tree(`
-- bridge.yaml
` + baseConfig + `salt: {file_roots: [states], pillar_roots: [pillar], trusted_grains: [tenant, release]}
-- states/top.sls
base: {'*': [site]}
-- states/site.sls
/etc/seen: {file.managed: [{contents: "{{ pillar.key }} {{ pillar.suite }}"}]}
-- pillar/top.sls
base: {'*': [common]}
-- pillar/common.sls
key: of-{{ grains.tenant }}
suite: {{ 'old' if grains.release < 13 else 'new' }}`)
	return s
}

func (s *site) setGrains(host, grains string) {
	s.on(host, "mkdir -p /etc/salt; echo '{"+grains+"}' >/etc/salt/grains")
}

func TestANewMachineStartsAfresh(t *testing.T) {
	s := newTenantsSite(t, "first", "second")
	s.setGrains("first", "tenant: acme, release: 12")
	s.setGrains("second", "tenant: globex, release: 12")
	become := func(host string) {
		s.write("hosts", "app7 ansible_host="+s.Host(host).Address+"\n")
		s.write("lab/known_hosts", "")
		s.bridge(0, "keyscan", "app7")
	}
	become("first")
	s.bridge(0, "run-all")
	s.bridge(0, "status", "--check")

	become("second")
	contains(t, s.bridge(1, "status", "--check").output(), "app7")
	s.bridge(0, "run-all", "--changed")
	equal(t, s.on("second", "cat /etc/seen"), "of-globex old")

	s.write("hosts", "other ansible_host="+s.Host("second").Address+"\n[disabled]\nother\n")
	s.bridge(0, "run-all")
	equal(t, s.tool("find state -name 'app7*'"), "")
}

func TestAKeyThatOnlyALoginShows(t *testing.T) {
	s := newTenantsSite(t, "first", "second")
	s.setGrains("first", "tenant: acme, release: 12")
	s.setGrains("second", "tenant: globex, release: 12")
	s.write("hosts", "app7 ansible_host="+s.Host("first").Address+"\n")
	s.tool(`sed -i 's/^[^ ]*/app7/' lab/known_hosts`)
	s.bridge(0, "run-all")
	s.write("hosts", "app7 ansible_host="+s.Host("second").Address+"\n")
	contains(t, s.bridge(2, "run-all").output(), "it has a new host key")
	equal(t, s.traces("second", "of-acme"), nil)
	s.bridge(0, "run-all")
	equal(t, s.on("second", "cat /etc/seen"), "of-globex old")
}

func TestAStaleGrainIsNeverApplied(t *testing.T) {
	s := newTenantsSite(t, "a")
	s.write("secrets/group_vars/all.yaml", "password: "+mark)
	s.setGrains("a", "tenant: acme, release: 11")
	s.bridge(0, "run-all")

	s.setGrains("a", "tenant: acme, release: 12")
	s.bridge(0, "run-all")
	contains(t, s.bridge(0, "accept", "a").output(), "nothing waits")

	s.setGrains("a", "tenant: globex, release: 13")
	s.write("bridge.yaml", strings.Replace(s.read("bridge.yaml"), "[tenant, release]", "[tenant, release, kernel]", 1))
	h := s.bridge(2, "run-all", "--json").statuses("a failed")[0]
	contains(t, h.Reason, `tenant was "acme", and is now "globex"`, "bridge accept a")
	equal(t, h.Secrets, []string{"group_vars/all.yaml"})
	equal(t, s.on("a", "cat /etc/seen"), "of-acme old")
	contains(t, s.bridge(0, "accept", "a").output(), "release was 12, and is now 13")
	s.bridge(0, "run-all")
	equal(t, s.on("a", "cat /etc/seen"), "of-globex new")
}

func TestAKnownServersNewClaimsWait(t *testing.T) {
	s := newSite(t, "web1")
	c := s.cloud()
	server := cloud.Server{Name: "web1", Address: s.Host("web1").Address}
	server.ID = c.Add(server)
	claim := func(name, groups string) {
		c.Remove(server.ID)
		server.Name, server.Metadata = name, map[string]string{"groups": groups}
		c.Add(server)
	}
	config := strings.Replace(baseConfig, "sources: [hosts]", "sources: [hosts], openstack: {clouds_file: clouds.yaml, cache_ttl: 0s}", 1) +
		"salt: {file_roots: [states], pillar_roots: [pillar], trusted_grains: []}\nplaybooks: [site.yaml]\n"
	s.tree(`
-- hosts
-- site.yaml
- {hosts: all, salt: {}}
- {hosts: vault, files: [{src: files/key, dest: /etc/key}]}
-- secrets/files/key
marked-key
-- secrets/group_vars/db.yaml
password: marked-db
-- states/top.sls
base: {'*': [site]}
-- states/site.sls
/etc/seen: {file.managed: [{contents: "{{ pillar.get('password') }}"}]}
-- pillar/top.sls
base: {'ldap*': [ldap]}
-- pillar/ldap.sls
bind: marked-ldap`)
	s.write("clouds.yaml", "clouds:\n"+c.Entry("lab"))
	s.write("bridge.yaml", config)
	s.bridge(0, "run-all")

	claim("web2", "harmless")
	s.bridge(0, "run-all")
	logins := s.Host("web1").Connections()
	for _, row := range [][]string{
		{"web2", "vault", "would now get files/key: it has joined meta-groups_vault, vault"},
		{"ldap1", "harmless", `would now get the pillar's bind: its name was "web2", and is now "ldap1"`},
		{"web2", "db", "group_vars/db.yaml"},
	} {
		claim(row[0], row[1])
		contains(t, s.bridge(2, "run-all").output(), row[2], "bridge accept "+row[0])
	}
	contains(t, s.bridge(0, "accept", "all", "--noop").output(), "group_vars/db.yaml", "it has joined db")
	s.bridge(2, "kick", "web2", "--noop")
	equal(t, s.Host("web1").Connections(), logins)
	s.bridge(0, "accept", "web2")
	s.bridge(0, "run-all")
	equal(t, s.on("web1", "cat /etc/seen"), "marked-db")

	claim("web2", "vault")
	s.write("bridge.yaml", strings.Replace(config, "secrets: {", "secrets: {trust_cloud_groups: true, ", 1))
	s.bridge(0, "run-all")
	equal(t, s.on("web1", "cat /etc/key"), "marked-key")
}

func TestTrustingAnotherFactPinsOnlyThat(t *testing.T) {
	s := newSite(t, "a")
	s.writeAll(map[string]string{
		"code/hiera.yaml":        "{version: 5, hierarchy: [{name: roles, lookup_key: eyaml_lookup_key, path: '%{facts.role}.yaml'}]}",
		"code/data/web.yaml":     "password: ENCRYPT[marked-web]",
		"code/data/db.yaml":      "password: ENCRYPT[marked-db]",
		"code/manifests/site.pp": `file { '/etc/app': content => "${lookup('password')} ${facts['suite']}" }`,
	})
	s.write("bridge.yaml", s.eyamlConfig()+"puppet: {code: code, trusted_facts: [role, suite]}\n")
	s.setFacts("a", `role=web\nsuite=bookworm`)
	s.bridge(0, "run-all")
	s.setFacts("a", `role=web\nsuite=trixie`)
	s.bridge(0, "run-all")
	equal(t, s.on("a", "cat /etc/app"), "marked-web trixie")

	s.setFacts("a", "role=db")
	s.write("bridge.yaml", s.eyamlConfig()+"puppet: {code: code, trusted_facts: [role, suite, kernel]}\n")
	contains(t, s.bridge(2, "run-all").output(), `role was "web", and is now "db"`)
	equal(t, s.traces("a", "marked-db"), nil)
}

// A fleet is a site whose hosts are servers, which a test edits in the cloud.
type fleet struct {
	*site
	api     *cloud.Cloud
	servers map[string]string // their IDs, by the lab's name
}

func newFleet(t *testing.T, names ...string) *fleet {
	s := newSite(t, names...)
	f := &fleet{s, s.cloud(), map[string]string{}}
	s.write("hosts", "")
	s.write("lab/known_hosts", "")
	s.write("clouds.yaml", "clouds:\n"+f.api.Entry("lab"))
	return f
}

func (f *fleet) configure(more string) {
	f.write("bridge.yaml", strings.NewReplacer(
		"sources: [hosts]", "sources: [hosts], openstack: {clouds_file: clouds.yaml, cache_ttl: 0s}", "ssh:\n", "ssh:\n  host_keys: accept-new\n",
	).Replace(f.eyamlConfig())+more+"\n")
}

func (f *fleet) list(host, name string, metadata map[string]string) {
	f.api.Remove(f.servers[host])
	f.servers[host] = f.api.Add(cloud.Server{ID: f.servers[host], Name: name, Address: f.Host(host).Address, Metadata: metadata})
}

func TestTrustedGrainsFollowTheirServer(t *testing.T) {
	s := newFleet(t, "old", "new")
	s.configure("salt: {file_roots: [states], pillar_roots: [pillar], trusted_grains: [tenant]}")
	s.tree(`
-- states/top.sls
base: {'*': [site]}
-- states/site.sls
/etc/seen: {file.managed: [{contents: "{{ pillar.key }}"}]}
-- pillar/top.sls
base: {'*': [common]}
-- pillar/common.sls
key: of-{{ grains.tenant }}`)
	s.setGrains("old", "tenant: acme")
	s.setGrains("new", "tenant: globex")
	s.list("old", "web1", nil)
	s.bridge(0, "run-all")

	s.list("old", "retired", nil)
	s.list("new", "web1", nil)
	s.tool("sed -i /^web1/d lab/known_hosts")
	s.bridge(0, "kick", "web1")
	equal(t, s.on("new", "cat /etc/seen"), "of-globex")
	contains(t, s.bridge(0, "accept", "all", "--noop").output(), "nothing waits")
	s.setGrains("old", "tenant: globex")
	contains(t, s.bridge(2, "kick", "retired").output(), `tenant was "acme"`)

	s.list("old", "web1", nil) // both now go by their IDs
	contains(t, s.bridge(2, "kick", s.servers["old"]).output(), `tenant was "acme"`)

	s.write("pillar/common.sls", "{{ broken }}")
	s.list("old", "web1", map[string]string{"groups": "db"})
	contains(t, s.bridge(2, "kick", s.servers["old"]).output(), "secrets that cannot be compared", "bridge accept")
}

func TestAServersClaimsWaitWhateverIsLost(t *testing.T) {
	s := newFleet(t, "a", "b")
	s.configure("playbooks: [site.yaml]")
	s.write("site.yaml", `[{hosts: all, certificate: {ca: internal, key: /etc/k.pem, cert: /etc/c.pem, names: ["{{ openstack.metadata.alias }}"]}}]`)
	s.write("secrets/group_vars/db.yaml", "password: "+mark)
	s.bridge(0, "ca", "init", "internal")
	alias := func(name, groups string) map[string]string { return map[string]string{"alias": name, "groups": groups} }
	s.list("a", "a", alias("a.test", "web"))
	s.list("b", "b", alias("b.test", "web"))
	s.bridge(0, "run-all")

	failure := func() string {
		run := s.bridge(2, "run-all", "--json")
		run.statusSet("a failed", "b unchanged")
		return run.record().Groups[0].Reason
	}
	for _, file := range []string{"state/machines/hosts/a.json", "state/machines/servers/" + s.servers["a"] + ".json"} {
		s.write(file, "{")
		contains(t, failure(), file+" is damaged", "move it away")
		s.tool("rm " + file)
		s.bridge(0, "run-all")
	}
	s.list("a", "a", alias("bank.test", "web"))
	contains(t, failure(), "would now get a certificate for bank.test")

	s.list("a", "a", alias("a.test", "db"))
	s.write("hosts", "[backend:children]\ndb\n") // which does not load with the old claims
	contains(t, failure(), "group_vars/db.yaml", "all of its secrets count")
	s.bridge(0, "accept", "a")
	s.bridge(0, "run-all")
}

func TestAServersClaimsToHieraWait(t *testing.T) {
	for place, value := range map[string]string{"host": "marked", "bastion": "ENCRYPT[marked]"} {
		t.Run(place, func(t *testing.T) {
			s := newFleet(t, "web1")
			backend := map[string]string{"host": "data_hash: yaml_data", "bastion": "lookup_key: eyaml_lookup_key"}[place]
			s.writeAll(map[string]string{
				"code/hiera.yaml": "{version: 5, defaults: {" + backend + "}, hierarchy: [{name: nodes, path: 'nodes/%{facts.networking.hostname}.yaml'}, " +
					"{name: groups, mapped_paths: [facts.bridge.groups, group, 'groups/%{group}.yaml']}, {name: suites, path: 'suites/%{facts.suite}.yaml'}]}",
				"code/data/nodes/db1.yaml":       "password: " + value,
				"code/data/groups/db.yaml":       "password: " + value,
				"code/data/suites/bookworm.yaml": "repo: old",
				"code/data/suites/trixie.yaml":   "repo: new",
				"code/manifests/site.pp":         `file { '/etc/app': content => "${lookup('repo')} ${lookup('password', String, 'first', 'none')}" }`,
			})
			exports := map[string]string{"bastion": ", exports: {File: {from: all, to: 'lb*'}}"}[place]
			s.configure("puppet: {code: code, compile: " + place + ", trusted_facts: [suite]" + exports + "}")
			s.setFacts("web1", "suite=bookworm")
			s.list("web1", "web1", nil)
			s.bridge(0, "run-all")

			s.list("web1", "db1", nil)
			contains(t, s.bridge(2, "run-all").output(), "would now get", "nodes/db1.yaml")
			s.list("web1", "web1", map[string]string{"groups": "db"})
			contains(t, s.bridge(2, "run-all").output(), "would now get", "groups/db.yaml")
			if exports != "" {
				s.list("web1", "lb1", nil)
				contains(t, s.bridge(2, "run-all").output(), "would now get the exported File resources")
			}

			s.list("web1", "web1", map[string]string{"groups": "harmless"})
			s.setFacts("web1", "suite=trixie")
			contains(t, s.bridge(2, "run-all").output(), `suite was "bookworm", and is now "trixie"`)
			equal(t, s.on("web1", "cat /etc/app"), "old none")

			s.tool(": >lab/known_hosts") // it was rebuilt
			s.bridge(0, "run-all", "--changed")
			equal(t, s.on("web1", "cat /etc/app"), "new none")
		})
	}
}

func TestANewClaimOpensNothingInTheMine(t *testing.T) {
	s := newFleet(t, "a")
	s.list("a", "a", nil)
	s.configure("salt: {file_roots: [states], pillar_roots: [pillar], trusted_grains: [role]}")
	s.tree(`
-- states/top.sls
base: {'*': [site]}
-- states/site.sls
nop: test.nop
-- pillar/top.sls
base: {'*': [common]}
-- pillar/common.sls
mine_functions: {test.echo: {text: for-db, allow_tgt: 'role:db', allow_tgt_type: grain}, test.ping: {allow_tgt: 'db*'}}`)
	s.setGrains("a", "role: web")
	s.bridge(0, "run-all")
	s.setGrains("a", "role: db")
	contains(t, s.bridge(0, "run-all").output(), `role was "web", and is now "db"`, "bridge accept a")
	s.list("a", "db1", nil)
	contains(t, s.bridge(2, "run-all").output(), "would now get the mine's entries for db*")
}

func TestALaunchReplacesAServer(t *testing.T) {
	s, stand := launchSite(t, "", nil)
	s.bridge(0, launchArgs()...)
	first := stand.Servers("east")[0]
	stand.Remove(first.ID)
	s.tool(": >lab/known_hosts")
	s.bridge(0, launchArgs()...)
	s.bridge(0, "run-all")
	s.bridge(0, "status", "--check")
	equal(t, s.tool("find state -name '"+first.ID+"*'"), "")
}

func TestExportsOutliveAKey(t *testing.T) {
	s := newSite(t, "web", "lb")
	s.configure("  host_keys: accept-new\npuppet: {code: code, compile: bastion, exports: {File: {from: web, to: lb}}}")
	s.write("code/manifests/site.pp", `node web { @@file { '/etc/backend': content => 'web' } } node lb { File <<| |>> }`)
	s.bridge(0, "kick", "web")
	s.write("lab/known_hosts", "")
	s.Host("web").Stop()
	s.bridge(2, "kick", "web")
	equal(t, s.tool("find state/machines state/accepted -name web.json"), "")
	s.bridge(0, "kick", "lb")
	equal(t, s.on("lb", "cat /etc/backend"), "web")
}
