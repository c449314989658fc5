//go:build lab

package e2e

import (
	"strings"
	"testing"
)

const exportingSite = `
node 'web' {
  @@file { '/etc/out/backend': content => "port ${lookup('port')}\n" }
  @@credential { 'known': value => lookup('password') }
  @@credential { 'address': value => $facts['networking']['ip'] } # Ruby marks it as binary
  @@credential { 'generated': value => { 'inner' => Sensitive('made-on-the-host') } }
}
node 'stray' { @@file { '/etc/out/planted': content => "x\n" } }
node 'lb' {
  include balancer
  file { '/etc/out': ensure => directory, recurse => true, purge => true }
  File <<| |>>
  Credential <<| |>> { mode => '0600' }
}
class balancer {}
define credential ($value, $mode = '0644') {
  $text = $value ? { Hash => $value['inner'].unwrap, default => $value }
  notice("installing ${text}")
  file { "/etc/${title}": content => $text, mode => $mode }
}`

func TestExportsReachOnlyWhereTheyAreGranted(t *testing.T) {
	s := newSite(t, "lb", "web", "stray")
	s.write("code/manifests/site.pp", exportingSite)
	s.write("code/hiera.yaml", "version: 5")
	s.write("code/data/common.yaml", "port: 80")
	s.write("secrets/host_vars/web.yaml", "password: "+mark)
	s.on("lb", "mkdir /etc/out; echo 'port 80' >/etc/out/backend") // as the master left it
	s.write("site.yaml", "- {hosts: lb, puppet: {}}\n- {hosts: 'web,stray', puppet: {}}")
	configure := func(exports string) { s.configure("playbooks: [site.yaml]\npuppet: {code: code" + exports + "}") }

	configure("")
	contains(t, s.bridge(0, "check").output(), "collects File (refused)", "site.pp:12 collects exported File resources")
	contains(t, s.bridge(2, "kick", "lb", "--json").statuses("lb failed")[0].Reason, "it collects exported File resources, which needs a compile on the bastion")
	equal(t, s.on("lb", "cat /etc/out/backend"), "port 80")

	// The collector comes first, and finds its backend all the same.
	configure(", exports: {File: {from: web, to: lb}, Credential: {from: web, to: lb}}")
	run := s.bridge(0, "run-all", "--json")
	hosts := run.statuses("web unchanged", "lb changed", "web unchanged", "stray unchanged")
	equal(t, hosts[0].Play, "web,stray, gathering")
	contains(t, run.output(), "stray exports File resources, which are dropped")
	equal(t, s.on("lb", "ls /etc/out; cat /etc/known /etc/generated; echo; stat -c %a /etc/known"), "backend\n"+mark+"made-on-the-host\n600")
	equal(t, s.on("lb", "cat /etc/address"), s.Host("web").Address)
	contains(t, s.read("logs/latest/hosts/lb.log"), "installing ********")
	for _, secret := range []string{mark, "made-on-the-host"} {
		equal(t, holding(secret, s.path("logs")), nil)
		equal(t, holding(secret, s.path("state/reports"), s.path("state/facts")), nil)
	}
	equal(t, s.traces("stray", mark), nil)

	contains(t, s.bridge(0, "facts", "all", "kernel", "networking.hostname").output(), "Linux   stray")
	equal(t, s.bridge(0, "hosts", "--where", "'balancer' in classes and facts.kernel == 'Linux'").stdout.String(), "lb\n")
	shared := strings.Join(strings.Fields(s.bridge(0, "facts", "--shared").output()), " ")
	contains(t, shared, "file /etc/out/backend lb", "file /etc/out/planted nobody")

	s.write("code/data/common.yaml", "port: 8080")
	s.bridge(0, "kick", "lb,web", "--json").statuses("lb unchanged", "web unchanged", "lb changed")
	equal(t, s.on("lb", "cat /etc/out/backend"), "port 8080")

	configure(", exports: ignore")
	s.bridge(0, "kick", "lb", "--json").statuses("lb changed")
	equal(t, s.on("lb", "ls /etc/out"), "")
}

func TestRefreshingFactsChangesNothing(t *testing.T) {
	s := newSite(t, "a")
	s.manifest("file { '/etc/applied': content => 'x', noop => false }")
	s.write("code/modules/odd/lib/facter/odd.rb", `Facter.add(:odd) { setcode { { 'big' => 2**70, 'escape' => "\e[2J" } } }`)
	contains(t, s.bridge(0, "facts", "a", "kernel").output(), "never")
	contains(t, s.bridge(0, "facts", "a", "kernel", "odd.escape", "--refresh").stdout.String(), "Linux", `\x1b[2J`)
	equal(t, s.exists("a", "/etc/applied"), false)
	contains(t, s.bridge(0, "status").output(), "never")
}
