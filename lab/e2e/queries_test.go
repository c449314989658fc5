//go:build lab

package e2e

import (
	"os"
	"testing"
)

const queryingSite = `
class backend ($port, $password) {}
node 'web' { class { 'backend': port => lookup('port'), password => "user:${lookup('password')}" } }
node 'lb' {
  $backend = puppetdb_query('resources { type = "Class" and title = "Backend" }')[0]['parameters']
  $hosts = puppetdb_query('inventory {}').map |$row| { $row['facts']['networking']['hostname'] } # with its own uptime
  notice("using ${backend['password']}")
  file { '/etc/backend': content => "${hosts} ${backend['port']} ${backend['password']}" }
}`

func TestQueriesFollowChanges(t *testing.T) {
	s := newSite(t, "lb", "web")
	s.writeAll(map[string]string{
		"code/manifests/site.pp": queryingSite, "code/hiera.yaml": "version: 5", "code/data/common.yaml": "port: 80",
		"secrets/host_vars/web.yaml": "password: " + mark, "site.yaml": "- {hosts: lb, puppet: {}}\n- {hosts: web, puppet: {}}",
	})
	s.configure("playbooks: [site.yaml]\npuppet: {code: code, compile: bastion}")
	contains(t, s.bridge(0, "check").output(), "queries the stored catalogs: "+s.path("code/manifests/site.pp:5"))

	// The first compile of lb finds no backend. Facts that always change, such as uptime, cause no further turn.
	s.bridge(0, "run-all", "--json").statuses("lb skipped", "web unchanged", "lb unchanged", "lb changed", "web unchanged")
	equal(t, s.on("lb", "cat /etc/backend"), "[lb, web] 80 user:"+mark)
	s.bridge(0, "run-all", "--changed", "--json").statuses("lb skipped", "web skipped")

	s.write("code/data/common.yaml", "port: 8080")
	contains(t, s.bridge(0, "plan", "--list").output(), "may also reach lb through puppetdb_query")
	contains(t, s.bridge(0, "plan", "--offline").output(), "8080", "File[/etc/backend]")
	s.bridge(0, "run-all", "--changed", "--json").statuses("lb skipped", "web unchanged", "lb changed")
	equal(t, s.on("lb", "cat /etc/backend"), "[lb, web] 8080 user:"+mark)
	contains(t, s.read("logs/latest/hosts/lb.log"), "using user:********")
	contains(t, s.bridge(0, "query", `resources[parameters] { title = "Backend" }`).output(), `"user:********"`, "8080")
	equal(t, holding(mark, s.path("logs"), s.path("state")), nil)

	// A catalog that was gathered from other code does not outlast that code.
	s.write("code/data/common.yaml", "port: 9090")
	s.bridge(0, "facts", "--refresh", "web")
	s.write("code/data/common.yaml", "port: 8080")
	s.bridge(0, "run-all", "--changed")
	equal(t, s.on("lb", "cat /etc/backend"), "[lb, web] 8080 user:"+mark)

	// A host that reported to an earlier version has no catalog.
	must(t, os.RemoveAll(s.path("state/catalogs/puppet/web.d")))
	contains(t, s.bridge(0, "query", "nodes {}").output(), "no catalog is stored for web")
	s.bridge(0, "kick", "lb", "--json").statuses("web unchanged", "lb unchanged")

	for manifest, want := range map[string]string{
		`inline_template('<%= scope.call_function("puppetdb_query", ["reports {}"]) rescue [] %>')`: `cannot query the entity "reports"`,
		`inline_template('<%= Puppet::Util::Puppetdb::Http rescue [] %>')`:                          "no PuppetDB server for Puppet::Util::Puppetdb::Http",
		`query_nodes('Class[backend] and kernel=Linux')`:                                            `write puppetdb_query('inventory[certname] { resources { type = "Class" and title = "Backend" } and facts.kernel = "Linux" }')`,
	} {
		s.write("code/manifests/site.pp", manifest)
		contains(t, s.bridge(2, "plan", "--offline", "--limit", "lb", "--json").record().Hosts[0].Reason, want)
	}
}

func TestQueriesAreRefusedOnTheHost(t *testing.T) {
	s := newSite(t, "a")
	for settings, manifest := range map[string]string{
		"":                `inline_template('<%= scope.call_function("puppetdb_query", ["nodes {}"]) rescue [] %>')`,
		", compile: host": "puppetdb_query('nodes {}')",
	} {
		s.write("code/manifests/site.pp", manifest)
		s.play("- {hosts: all, puppet: {}}", "puppet: {code: code"+settings+"}")
		contains(t, s.bridge(0, "check").output(), "site.pp:1 calls puppetdb_query, and a host that evaluates it fails")
		contains(t, s.bridge(2, "run-all", "--json").statuses("a failed")[0].Reason, "puppetdb_query needs PuppetDB", "set puppet.compile: bastion")
	}
}
