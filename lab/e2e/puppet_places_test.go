//go:build lab

package e2e

import (
	"os"
	"strings"
	"testing"

	"bridge/lab"
)

// inBothPlaces runs a test for a site that compiles on hosts, and for one that compiles on the
// bastion. Neither has chosen that. settings are those of puppet in bridge.yaml, for the folder code.
func inBothPlaces(t *testing.T, test func(t *testing.T, settings string)) {
	t.Parallel()
	t.Run("host", func(t *testing.T) { test(t, "code: code") })
	t.Run("bastion", func(t *testing.T) { test(t, "code: code, exports: {Unused: {from: localhost, to: localhost}}") })
}

func TestNoHostKeepsAnothersData(t *testing.T) {
	s := newSite(t, "web1", "db1")
	s.on("web1", "hostname web1.internal")
	s.writeAll(map[string]string{
		"code/hiera.yaml":                    "{version: 5, hierarchy: [{name: all, paths: ['private/%{trusted.certname}.yaml', 'nodes/%{facts.networking.fqdn}.yaml', common.yaml]}]}",
		"code/.gitignore":                    "private",
		"code/data/private/db1.yaml":         "token: marked-db-token",
		"code/data/nodes/db1.yaml":           "password: marked-db-password",
		"code/data/nodes/web1.internal.yaml": "password: marked-web-password",
		"code/data/common.yaml":              "{password: none, token: none}",
		"code/manifests/site.pp":             `file { '/etc/seen': content => "${lookup('password')} ${lookup('token')}" }`,
	})
	s.tool("cd code; git init -q; " + commitAll)
	s.configure("puppet: {code: code}")
	s.on("web1", "mkdir -p "+hostCode+"/data/nodes; echo marked-db-password >"+hostCode+"/data/nodes/db1.yaml") // A stale copy of another host's file must go.
	s.bridge(0, "run-all", "--json").statuses("web1 changed", "db1 changed")
	equal(t, s.on("web1", "cat /etc/seen")+", "+s.on("db1", "cat /etc/seen"), "marked-web-password none, marked-db-password marked-db-token")
	equal(t, append(s.traces("web1", "marked-db"), s.traces("db1", "marked-web")...), nil)
	equal(t, s.reached(), map[string]string{})
	s.write("code/data/private/db1.yaml", "token: another")
	equal(t, s.reached(), map[string]string{"db1": "token in data/private/db1.yaml changed"})

	// Neither another name nor code that rescues the error gets a host a default, or the file.
	s.on("web1", "hostname db1")
	s.write("code/manifests/site.pp", `file { '/etc/seen': content => lookup('password') }
		if $clientcert == db1 { $x = inline_template('<%= File.read(File.dirname(scope.environment.manifest) + "/data/nodes/web1.internal.yaml") rescue "default" %>') }`)
	hosts := s.bridge(2, "run-all", "--json").statuses("web1 failed", "db1 failed")
	contains(t, hosts[0].Reason, `networking.fqdn was "web1.internal", and is now "db1"`, "bridge accept web1")
	contains(t, hosts[1].Reason, s.path("code/data/nodes/web1.internal.yaml")+", which by the inventory is for other hosts")
	equal(t, s.on("web1", "cat /etc/seen"), "marked-web-password none")
}

func TestThePlaceMustMakeNoDifference(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, settings string) {
		s := newSite(t, "a")
		s.writeAll(map[string]string{
			"code/modules/m/lib/puppet/functions/m/keygen.rb": `Puppet::Functions.create_function(:'m::keygen') { def keygen = (File.write('/tmp/bridge-half-a-key', '') rescue nil) }`,
			"code/modules/m/templates/ask.erb":                `<%= TCPSocket.new('127.0.0.1', 9) rescue 'default' %>`,
			"code/manifests/site.pp":                          "",
		})
		s.configure("puppet: {" + settings + "}")
		s.bridge(0, "facts", "a", "--refresh")
		const changes = "\nfile { '/etc/applied': content => '' }"
		s.write("code/manifests/site.pp", "file { '/x' content => 1 }")
		contains(t, s.bridge(2, "lookup", "a", "key").stderr.String(), "Syntax error at 'content'")
		// A lookup compiles too, and is quicker than a run.
		refusal := func(manifest string) string {
			s.write("code/manifests/site.pp", manifest+changes)
			return s.bridge(1, "lookup", "a", "key").stderr.String()
		}
		for manifest, want := range map[string]string{
			"generate('/bin/true')":                            "the function generate starts a program",
			"template('m/ask.erb')":                            "the function template uses the network",
			"find_file('/srv/master/ca.pem')":                  "the function find_file reads /srv/master/ca.pem outside the code",
			"notice($servername)":                              "$servername describes a master",
			"notice($::servername)":                            "$servername describes a master",
			"notice(defined('$serverip'))":                     "$serverip describes a master",
			"inline_template('<%= Puppet[:certname] %>')":      "reads Puppet's setting certname of the machine that compiles",
			`inline_template('<%= ENV["PATH"] %>')`:            "reads the variable PATH of the machine that compiles",
			"inline_template('<%= Etc.getpwuid(0) %>')":        "reads the accounts",
			"notice($server_facts['serverip'])":                "$server_facts['serverip'] describes a master",
			"notice($settings::ssldir)":                        "$settings::ssldir is a setting of the Puppet that compiles",
			"file { '/k': source => 'puppet:///private/key' }": "File[/k] takes puppet:///private/key from a master's file server",
		} {
			contains(t, refusal(manifest), want, "puppet.compile: bastion", "puppet.compile: host")
		}
		contains(t, refusal("class c {\n$u = $settings::user }\ninclude c"), "$settings::user is a setting", "site.pp, line: 2")

		s.write("code/manifests/site.pp", "m::keygen()"+changes)
		contains(t, s.bridge(2, "run-all", "--json").statuses("a failed")[0].Reason, "the function m::keygen writes /tmp/bridge-half-a-key", "site.pp, line: 1")
		_, err := os.Stat("/tmp/bridge-half-a-key")
		equal(t, err == nil || s.exists("a", "/tmp/bridge-half-a-key") || s.exists("a", "/etc/applied"), false)
	})
}

func TestCommonModulesMakeNoDifference(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, settings string) {
		s := newSite(t, "a")
		modules, err := os.ReadDir(lab.Modules)
		must(t, err)
		for _, module := range modules {
			s.puppetModule("code/modules", module.Name())
		}
		s.write("code/manifests/site.pp", `class { 'postgresql::globals': version => '15' }
			include stdlib, ntp, apt, apache, postgresql::server, haproxy
			apache::vhost { 'a.test': port => 80, docroot => '/srv/a' }
			postgresql::server::db { 'a': user => 'a', password => postgresql::postgresql_password('a', 'secret') }
			haproxy::listen { 'a': ports => '81', ipaddress => '127.0.0.1', collect_exported => false }
			sshkey { 'a': type => 'ssh-rsa', key => 'AAAA' }
			notice(fqdn_rand(60), fqdn_rand_string(8), seeded_rand(9, 'a'), to_yaml(load_module_metadata('ntp')['name']), Timestamp.new.strftime('%Y'), sha256('a'))`)
		s.configure("puppet: {" + settings + "}")
		s.bridge(0, "facts", "a", "--refresh")
		equal(t, s.bridge(0, "hosts", "--where", "'postgresql::server' in classes").stdout.String(), "a\n")
	})
}

func TestADataSourceThatIsAbsentIsAnError(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, settings string) {
		s := newSite(t, "a")
		s.write("code/manifests/site.pp", `class app ($password = 'changeme') { file { '/etc/app': content => $password } } include app`)
		for config, want := range map[string]string{
			"{version: 5, hierarchy: [{name: a, datadir: /srv/absent, path: '%{trusted.certname}.yaml'}]}": "/srv/absent, which is not on",
			"{version: 5, hierarchy: [{name: a, path: '/srv/absent/%{trusted.certname}.yaml'}]}":           "/srv/absent, which is not on",
			"{version: 5, hierarchy: [{name: a, path: ../../absent.yaml}]}":                                "/absent.yaml, which is not on",
			":backends: [yaml]\n:hierarchy: [common]":                                                      "/production/hieradata, which is not on",
		} {
			file, more := "code/hiera.yaml", ""
			if strings.HasPrefix(config, ":") {
				file, more = "global.yaml", ", hiera_config: global.yaml"
			}
			s.write(file, config)
			s.configure("puppet: {" + settings + more + "}")
			contains(t, s.bridge(2, "run-all", "--json").statuses("a failed")[0].Reason, want)
			must(t, os.Remove(s.path(file)))
		}
		equal(t, s.exists("a", "/etc/app"), false)
	})
}

func TestAChangedFactDoesNotBringADefault(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, settings string) {
		s := newSite(t, "a")
		s.writeAll(map[string]string{
			"code/hiera.yaml":          "{version: 5, hierarchy: [{name: a, paths: ['roles/%{facts.role}.yaml', 'racks/%{facts.rack}.yaml', common.yaml]}]}",
			"code/data/roles/web.yaml": "password: real",
			"code/data/common.yaml":    "password: changeme",
			"code/manifests/site.pp":   `file { '/etc/app': content => lookup('password') }`,
		})
		s.configure("puppet: {trusted_facts: [role, rack], " + settings + "}")
		s.setFacts("a", `role=web\nrack=r1`)
		s.bridge(0, "run-all")
		s.setFacts("a", `role=web\nrack=r2`)
		s.bridge(0, "run-all")
		s.setFacts("a", "rack=r1")
		contains(t, s.bridge(2, "run-all", "--json").statuses("a failed")[0].Reason, "data/roles/web.yaml", `role was "web", and is now not set`, "bridge accept a")
		equal(t, s.on("a", "cat /etc/app"), "real")
	})
}

func TestAHostKeepsWhatItsAgentHad(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, settings string) {
		s := newSite(t, "a")
		s.writeAll(map[string]string{
			"code/modules/m/facts.d/rack.sh":   "#!/bin/sh\necho rack=r7",
			"code/modules/m/lib/facter/own.rb": `Facter.add(:own) { setcode { %i[ssldir http_proxy_host].map { |name| Puppet[name] }.join(' ') } }`,
			"code/manifests/site.pp": `class seen { file { '/etc/seen': content => "${facts['rack']} ${facts['own']} [${facts['osfamily']}]", schedule => never } }
				include seen
				file { $settings::libdir: ensure => directory, source => 'puppet:///plugins', recurse => true, purge => true, backup => false, noop => false }`,
		})
		s.configure("puppet: {" + settings + "}")
		s.on("a", `mkdir -p /var/cache/bridge; mount -t tmpfs -o noexec noexec /var/cache/bridge
			printf '[agent]\nvardir = /srv/agent\nssldir = $vardir/ssl\nhttp_proxy_host = proxy.test\nignoreschedules = true\ninclude_legacy_facts = false\n' >/etc/puppet/puppet.conf`)
		equal(t, s.bridge(0, "run-all", "--json").statuses("a changed")[0].Warnings, nil)
		equal(t, s.on("a", "cat /etc/seen"), "r7 /srv/agent/ssl proxy.test []")
		contains(t, s.on("a", "cat /srv/agent/state/classes.txt $(puppet config print --section agent lastrunfile)"), "seen", "last_run:")
		equal(t, s.exists("a", "/srv/agent/lib/facter/own.rb"), true)
		equal(t, s.overview().Hosts[0].Agent, "")

		s.on("a", "touch /srv/agent/state/state.yaml") // as its agent does, from cron
		s.bridge(0, "run-all", "--json").statuses("a unchanged")
		contains(t, s.bridge(0, "status").output(), "an agent still applies on: a\n", "puppet agent last ran at")
		s.bridge(0, "run-all")
		omits(t, s.bridge(0, "status").output(), "an agent still applies")
	})
}
