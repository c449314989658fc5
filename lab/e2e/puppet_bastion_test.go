//go:build lab

package e2e

import (
	"crypto/rand"
	"os"
	"strconv"
	"strings"
	"testing"

	"bridge/runner"
)

// bytesReceived returns how many bytes the first host has been sent since it started.
func (s *site) bytesReceived() int {
	bytes, err := strconv.Atoi(s.on(s.Hosts()[0].Name, "cat /sys/class/net/eth0/statistics/rx_bytes"))
	must(s.t, err)
	return bytes
}

func (s *site) writeRandom(name string, size int) {
	data := make([]byte, size)
	rand.Read(data)
	s.write(name, string(data))
}

func TestAHostGetsOnlyItsCatalogAndTheFilesThatItNeeds(t *testing.T) {
	s := newSite(t, "web1")
	s.puppetModule("code/modules", "puppetlabs-concat")
	s.puppetModule("code/modules", "puppetlabs-stdlib")
	s.writeRandom("code/modules/m/files/unused", 32<<20)
	s.writeRandom("code/modules/m/files/large", 10<<20)
	s.writeRandom("code/modules/m/files/fragment", 1<<20)
	s.writeAll(map[string]string{
		"code/hiera.yaml":                                "{version: 5, hierarchy: [{name: nodes, path: 'nodes/%{facts.os.family}.yaml'}]}",
		"code/data/nodes/RedHat.yaml":                    "password: marked-data",
		"code/modules/m/templates/other.erb":             "marked-template",
		"code/modules/m/templates/late.epp":              "<%= m::shout($word) %>",
		"code/modules/m/lib/puppet/functions/m/shout.rb": `Puppet::Functions.create_function(:'m::shout') { dispatch(:shout) { param 'M::Word', :word }; def shout(word) = word.upcase }`,
		"code/modules/m/types/word.pp":                   "type M::Word = String[1]",
		"code/modules/m/files/tree/deep/leaf":            "leaf",
		"code/modules/m/files/tree/old.bak":              "ignored",
		"code/modules/m/files/late":                      "late",
		"secrets/host_vars/web1.yaml":                    "own: marked-own-secret",
		"code/manifests/site.pp": `# marked-manifest
			file { '/etc/large': source => ['puppet:///modules/m/absent', 'puppet://puppet/modules/m/large'] }
			file { '/etc/tree': source => 'puppet:///modules/m/tree', recurse => true, ignore => '*.bak' }
			file { '/etc/late': source => Deferred('join', [['puppet:///modules/m', 'late'], '/']) }
			file { '/etc/deferred': content => Deferred('epp', ['m/late.epp', { 'word' => 'hi' }]) }
			file { '/etc/binary': content => file('m/fragment')[0, 9] }
			concat { '/etc/joined': } concat::fragment { 'a': target => '/etc/joined', source => 'puppet:///modules/m/fragment' }
			exec { 'count': command => '/bin/sh -c "pgrep -c puppet >/etc/count"', environment => ["OWN=${lookup('own')}"], creates => '/etc/count' }`,
	})
	s.configure("puppet: {code: code, compile: host}")
	s.bridge(0, "facts", "web1", "--refresh")
	equal(t, len(s.traces("web1", "marked-data")), 1)

	s.configure("puppet: {code: code, compile: bastion}")
	before := s.bytesReceived()
	h := s.bridge(0, "run-all", "--json").statuses("web1 changed")[0]
	equal(t, h.Secrets, []string{"host_vars/web1.yaml"})
	equal(t, s.on("web1", "cat /etc/deferred /etc/late /etc/count; find /etc/tree -type f; cat /etc/large /etc/joined | md5sum"),
		"HI\nlate\n1\n/etc/tree/deep/leaf\n"+strings.TrimSpace(s.tool("cd code/modules/m/files; cat large fragment | md5sum")))
	equal(t, s.traces("web1", "marked-"), nil)
	equal(t, s.on("web1", "find /var/cache/bridge -name '*.pp' -o -name '*.e[rp][bp]' -o -name 'hiera.yaml' -o -size +2M"), "")
	if sent := s.bytesReceived() - before; sent > 20<<20 {
		t.Errorf("the host was sent %d bytes, for 11 MiB of files", sent)
	}

	before = s.bytesReceived()
	s.bridge(0, "run-all", "--json").statuses("web1 unchanged")
	if sent := s.bytesReceived() - before; sent > 200<<10 {
		t.Errorf("a run that changed nothing sent %d bytes", sent)
	}
}

func TestAnApplyOfTheBastionsCatalogOutlivesItsConnection(t *testing.T) {
	s := newSite(t, "a")
	s.write("code/modules/m/files/after", "fetched beforehand")
	s.write("code/modules/m/files/fragment", ", as is a fragment")
	s.puppetModule("code/modules", "puppetlabs-concat")
	s.puppetModule("code/modules", "puppetlabs-stdlib")
	s.write("code/manifests/site.pp", `exec { '/bin/sh -c "touch /tmp/started; until test -e /tmp/go; do sleep 0.1; done"': }
		-> file { '/etc/after': source => 'puppet:///modules/m/after' } -> concat { '/etc/joined': }
		concat::fragment { 'a': target => '/etc/joined', source => 'puppet:///modules/m/fragment' }`)
	s.configure("puppet: {code: code, compile: bastion}")
	run := s.start("run-all")
	s.awaitFile("a", "/tmp/started")
	must(t, run.Process.Kill())
	run.exits(-1)
	equal(t, s.on("a", "touch /tmp/go; flock -w 120 /run/bridge/lock cat /etc/after /etc/joined"), "fetched beforehand, as is a fragment")
}

func TestTheCompilerSeesTheCodeAndNoKey(t *testing.T) {
	s := newSite(t, "a")
	// The site is where every user can reach it, so only bridge's hiding keeps its keys from the compiler.
	must(t, os.Chmod(s.dir, 0o755))
	s.writeAll(map[string]string{
		"secrets/host_vars/a.yaml": "own: marked-own", "secrets/host_vars/b.yaml": "other: marked-other", "state/ca/key": "marked-ca", "logs/x": "marked-log",
		"closed/beside":           "marked-beside",
		"closed/code/data/common": "ENCRYPT[x]",
		"closed/code/probe": `#!/bin/sh
			id -un; cd "${0%/*}"; cat data/plain; touch new || echo read-only
			cat ../beside ../../secrets/*/* ../../state/ca/key ../../logs/x ../../lab/key ../../keys/private* /proc/*/root$PWD/../../lab/key 2>/dev/null
			cat /run/bridge/secrets/*/*; env | grep marked; exit 0`,
		"closed/code/data/plain":        "of the generation",
		"closed/code/manifests/site.pp": `file { '/etc/seen': content => generate('` + s.path("closed/code/probe") + `') }`,
	})
	s.tool("chmod -R a+rX secrets state logs keys; chmod a+r lab/key; chmod -R go= closed/code; chmod 700 closed")
	s.env = []string{"OS_PASSWORD=marked-environment"}
	s.write("bridge.yaml", s.eyamlConfig()+"puppet: {code: closed/code, compile: bastion, compile_user: nobody}\n")
	s.bridge(0, "run-all")
	seen := s.on("a", "grep -v touch: /etc/seen")
	equal(t, seen, "nobody\nof the generation\nread-only\nown: marked-own")
}

func TestABadCompileCostsOneHost(t *testing.T) {
	s := newSite(t, "hangs", "crashes", "grows", "first", "second")
	s.inventory("hangs puppet_timeout=40")
	s.write("code/manifests/site.pp", `$seen = inline_template('<%=
		case @trusted["certname"]
		when "hangs" then sleep
		when "crashes" then Process.kill(:KILL, Process.pid)
		when "grows" then Array.new(100) { "x" * (1 << 30) }
		end
		($nodes ||= []) << @trusted["certname"] %>')
		file { '/etc/seen': content => $seen }`)
	s.configure("puppet: {code: code, compile: bastion, compilers: 1}")
	hosts := s.bridge(2, "run-all", "--json").statuses("hangs failed", "crashes failed", "grows failed", "first changed", "second changed")
	for i, reason := range []string{"took longer than 40s", "killed by SIGKILL", "limit of 2 GiB"} {
		contains(t, hosts[i].Reason, reason)
	}
	equal(t, s.on("first", "cat /etc/seen")+s.on("second", "cat /etc/seen"), `["first"]["second"]`)
}

func TestTheMastersConfigCounts(t *testing.T) {
	s := newSite(t, "a")
	dir, moved := s.masterFolder(map[string]string{
		"hiera.yaml":     ":backends: [yaml]\n:hierarchy: ['%{::clientcert}', common]\n:yaml:\n  :datadir: /srv/master/private",
		"private/a.yaml": "word: global\ntoken: global",
		"enc":            "#!/bin/sh\necho 'classes: [shared]'",
		"modules/shared/manifests/init.pp": `class shared { file { '/etc/seen': content => "${hiera('word')} ${lookup('token')} ${facts['plugin']} ${settings::vardir}" }
			notice(inline_template('<% scope.function_warning(["as older templates do"]) %>'))
			if $facts['careless'] { notice($undefined) } }`,
		"modules/shared/lib/facter/plugin.rb": "Facter.add(:plugin) { setcode { 'synced' } }",
		"modules/shared/lib/puppet/reports/tell.rb": `Puppet::Reports.register_report(:tell) do
			def process = File.write('/srv/master/told', "#{host} #{status} #{resource_statuses['File[/etc/seen]'].changed}")
		end`,
	})
	s.write("puppet.conf", moved(`[main]
		basemodulepath = /srv/master/modules
		reports = store,log,tell,gone
		[server]
		vardir = /srv/master/var
		hiera_config = /srv/master/hiera.yaml
		node_terminus = exec
		external_nodes = /srv/master/enc
		strict_variables = true
		storeconfigs = true
		storeconfigs_backend = puppetdb`))
	s.write("code/manifests/site.pp", "")
	s.write("secrets/common.yaml", "token: of-the-folder")
	s.configure("puppet: {code: code, compile: bastion, master_config: puppet.conf}")
	h := s.bridge(0, "run-all", "--json").statuses("a changed")[0]
	equal(t, s.on("a", "cat /etc/seen"), "global of-the-folder synced "+dir+"/var")
	equal(t, s.tool("cat "+dir+"/told"), "a changed true")
	contains(t, strings.Join(h.Warnings, "\n"), "the report processor gone failed", "as older templates do")

	equal(t, s.reached(), map[string]string{})
	s.tool("echo 'word: newer' >" + dir + "/private/a.yaml")
	equal(t, s.reached(), map[string]string{"a": dir + "/private/a.yaml changed"})
	logins := s.connections()
	equal(t, s.bridge(0, "lookup", "a", "word").stdout.String(), "newer\n")
	s.tool("chown root " + dir + "/private; chmod 700 " + dir + "/private")
	contains(t, s.bridge(2, "lookup", "a", "word").output(), dir+"/private", "the user puppet may not read")
	s.tool("chmod 755 " + dir + "/private")
	equal(t, s.connections(), logins)

	s.on("a", "mkdir -p /etc/facter/facts.d; echo careless=yes >/etc/facter/facts.d/a.txt")
	contains(t, s.bridge(2, "run-all", "--json").statuses("a failed")[0].Reason, "Unknown variable: 'undefined'", dir+"/modules/shared/manifests/init.pp")
	contains(t, s.on("a", "cat /etc/seen"), "global")
}

func TestAPinOnTheBastionIsTheRefAtItsOwnPath(t *testing.T) {
	s := newSite(t, "live", "pinned")
	s.writeAll(map[string]string{
		"global.yaml":            "{version: 5, hierarchy: [{name: a, datadir: /run/bridge/secrets, path: common.yaml}, {name: b, datadir: " + s.path("code/data") + ", path: common.yaml}]}",
		"secrets/common.yaml":    "token: of-the-folder",
		"code/data/common.yaml":  "word: old",
		"code/manifests/site.pp": `file { '/etc/seen': content => "${lookup('word')} ${lookup('token')}", tag => seen } file { '/etc/other': content => '' }`,
	})
	s.configure("puppet: {code: code, compile: bastion, hiera_config: global.yaml}")
	s.tool("cd code; git init -q; " + commitAll + "; git tag good; echo 'word: new' >data/common.yaml; " + commitAll)
	s.bridge(0, "pin", "pinned", "--ref", "good", "--reason", "test")
	s.bridge(0, "kick", "all", "--tags", "seen")
	equal(t, s.on("live", "cat /etc/seen")+", "+s.on("pinned", "cat /etc/seen"), "new of-the-folder, old of-the-folder")
	equal(t, s.exists("live", "/etc/other"), false)
}

func TestPuppetsThatCannotWorkTogether(t *testing.T) {
	s := newSite(t, "old", "renamed")
	s.write("code/manifests/site.pp", `file { '/etc/applied': content => '' }`)
	s.configure("puppet: {code: code, compile: bastion}")
	s.env = []string{"PATH=/nonexistent"}
	contains(t, s.bridge(1, "run-all").output(), "since puppet.compile says so, but it has no Puppet; install puppet-agent")
	equal(t, s.connections(), 0)

	s.env = nil
	s.on("old", `sed -i "s/PUPPETVERSION = .*/PUPPETVERSION = '5.5.22'/" /usr/lib/ruby/vendor_ruby/puppet/version.rb`)
	s.on("renamed", `sed -i s/call_data_hash_function/call_function/ /usr/lib/ruby/vendor_ruby/puppet/pops/lookup/data_hash_function_provider.rb`)
	hosts := s.bridge(2, "run-all", "--json").statuses("old failed", "renamed failed")
	contains(t, hosts[0].Reason, "the host has Puppet 5.5.22, and the bastion compiles with 7.")
	contains(t, hosts[1].Reason, "has no method call_data_hash_function")
	equal(t, s.exists("old", "/etc/applied") || s.exists("renamed", "/etc/applied"), false)
}

// The bastion is a lab host here, so that it can have another user.
func TestCompilingWithoutRoot(t *testing.T) {
	s := newSite(t, "bastion", "a")
	s.write("site/hosts", "a ansible_host="+s.Host("a").Address)
	s.write("site/bridge.yaml", "{inventory: {sources: [hosts]}, secrets: {dir: secrets}, state_dir: state, log_dir: logs, "+
		"ssh: {identity_file: key, known_hosts: known_hosts}, puppet: {code: code, compile: bastion}}")
	s.write("site/secrets/host_vars/a.yaml", "own: its-own-secret")
	s.write("site/code/manifests/site.pp", `file { '/etc/seen': content => inline_template('<%= Process.uid %> <%= File.readable?("/site/key") && File.size("/site/key") %> ') }
		file { '/etc/own': content => lookup('own') }`)
	s.tool("cp lab/key lab/known_hosts " + s.binary + " site; cp -r site " + s.Host("bastion").Path("/"))
	const asDaemon = "setpriv --reuid 1 --regid 1 --clear-groups env HOME=/site ./bridge --config bridge.yaml"
	out := s.on("bastion", "chown -R daemon /site; cd /site; mv bridge-race bridge 2>/dev/null; "+asDaemon+" run-all")
	contains(t, out, string(runner.Changed))
	equal(t, s.on("a", "cat /etc/seen /etc/own"), "1 0 its-own-secret")

	s.on("bastion", `echo "file { '/etc/kept': content => generate('/bin/sh', '-c', 'echo written | tee /site/own >/tmp/any; cat /site/own /tmp/any') }" >>/site/code/manifests/site.pp`)
	contains(t, s.on("bastion", "cd /site; "+asDaemon+" plan --offline"), "+written\n  | +written")
	equal(t, s.exists("bastion", "/site/own") || s.exists("bastion", "/tmp/any"), false)
}
