//go:build lab

package e2e

import (
	"os"
	"strings"
	"testing"

	"bridge/runner"
)

func (s *site) writeAll(files map[string]string) {
	s.t.Helper()
	for name, text := range files {
		s.writeEncrypted(name, text+"\n")
	}
}

const commitAll = "git add -A; git -c user.name=lab -c user.email=lab@lab.test commit -qm change"

func TestPuppetOnAHostThatHadAnAgent(t *testing.T) {
	s := newSite(t, "a")
	s.writeAll(map[string]string{
		"code/environment.conf":              "config_version = /usr/bin/git --git-dir $environmentpath/$environment/.git rev-parse HEAD",
		"code/modules/m/lib/facter/tier.rb":  `Facter.add(:tier) { setcode { "#{Facter.value(:role)}-tier" } }`,
		"code/modules/m/templates/version":   "<%= scope.catalog.version %>",
		"code/modules/m/manifests/broken.pp": `class m::broken { exec { 'build': command => '/bin/sh -c "echo first; echo no space left; exit 3"' } -> file { '/tmp/after': ensure => file } }`,
		"code/manifests/site.pp": `file { '/tmp/seen': tag => 'motd', content => "${facts['role']} ${role} ${tier} ${facts['bridge']['name']} [${facts['retired']}] ${template('m/version')}" }
			file { '/tmp/untagged': ensure => file }
			notice($undefined)
			if $server_facts['serverversion'] != $facts['puppetversion'] { fail('no serverversion') }
			if $facts['broken'] { include m::broken }`,
	})
	commit := strings.TrimSpace(s.tool("cd code; git init -q; " + commitAll + "; git rev-parse HEAD"))
	s.play("- {hosts: all, puppet: {facts: {role: db}}}", "puppet: {code: code}")
	s.on("a", `mkdir -p /etc/facter/facts.d /var/cache/puppet/lib/facter
		printf 'role=old\nbridge=forged\n' >/etc/facter/facts.d/zz.txt
		echo 'Facter.add(:retired) { setcode { "stale" } }' >/var/cache/puppet/lib/facter/retired.rb
		printf '[main]\r\nlogdest = syslog\r\n[agent]\r\n  noop=True\r\npostrun_command = /bin/true\nskip_tags = file\nuse_cached_catalog = false\nenvironment = testing' >/etc/puppet/puppet.conf
		echo 'apply: {facts: {terminus: facter}}' >/etc/puppet/routes.yaml
		mkdir -p /var/lib/puppet/ssl/certs; touch /var/lib/puppet/ssl/certs/ca.pem /var/lib/puppet/ssl/certs/a.example.org.pem`)

	h := s.bridge(0, "run-all", "--json").statuses("a would-change")[0]
	equal(t, h.Reason, "a dry run, since its puppet.conf sets noop")
	equal(t, s.exists("a", "/tmp/seen"), false)
	contains(t, strings.Join(h.Warnings, "\n"), "asks for the environment testing", "postrun_command", "skip_tags in its puppet.conf is ignored", "its agent had the certname a.example.org,",
		"Unknown variable: 'undefined'. (file: "+s.path("code/manifests/site.pp")+", line: 3")
	equal(t, strings.Contains(strings.Join(h.Warnings, "\n"), "use_cached_catalog"), false)
	status := s.start("status")
	_ = status.Wait()
	contains(t, status.output(), "its puppet.conf sets noop")

	s.on("a", "sed -i '/noop/d' /etc/puppet/puppet.conf")
	h = s.bridge(0, "kick", "a", "--tags", "motd,mtod", "--debug", "--json").statuses("a changed")[0]
	equal(t, s.on("a", "cat /tmp/seen"), "db db db-tier a [] "+commit)
	equal(t, [2]bool{h.Partial, s.exists("a", "/tmp/untagged")}, [2]bool{true, false})
	contains(t, strings.Join(h.Warnings, "\n"), "no resource has the tag mtod")
	log := s.read("logs/" + s.lastRun() + "/hosts/a.log")
	contains(t, log, "Debug: ", s.path("code/modules/m/lib/facter"))
	equal(t, strings.Contains(log, "/var/cache/bridge/puppet/tree/code/"), false)

	s.on("a", "echo broken=yes >>/etc/facter/facts.d/zz.txt")
	h = s.bridge(2, "kick", "a", "--skip-tags", "motd", "--json").statuses("a failed")[0]
	equal(t, [3]int{h.Changed, h.Failed, h.Skipped}, [3]int{1, 1, 1})
	equal(t, h.SkippedResources, []string{"File[/tmp/after]"})
	for _, r := range h.Resources {
		if r.Status == runner.Failed {
			equal(t, r.Output, "first\nno space left")
		}
	}
	equal(t, strings.Contains(strings.Join(h.Warnings, "\n"), "Skipping"), false)
}

// lastRun returns the name of the folder of the newest run's logs.
func (s *site) lastRun() string {
	s.t.Helper()
	target, err := os.Readlink(s.path("logs/latest"))
	must(s.t, err)
	return target
}

const eyamlHierarchy = `version: 5
defaults: {lookup_key: eyaml_lookup_key, options: {pkcs7_private_key: /etc/puppet/eyaml/private_key.pkcs7.pem}}
hierarchy:
  - {name: Nodes, path: "nodes/%{trusted.certname}.yaml"}
  - {name: Roles, path: "roles/%{facts.role}.yaml"}
  - {name: Groups, path: "groups/%{group}.yaml", data_hash: yaml_data, options: {}}
  - {name: Common, path: common.yaml}`

func TestEncryptedValuesStayWithTheirHosts(t *testing.T) {
	s := newSite(t, "web1")
	s.writeAll(map[string]string{
		"code/hiera.yaml":            eyamlHierarchy,
		"code/data/nodes/web1.yaml":  "app: {pin: 'ENCRYPT[4711]', port: 80}\napi_token: of-staging",
		"code/data/nodes/db1.yaml":   "app: {pin: 'ENCRYPT[marked-other-node]'}",
		"code/data/roles/web.yaml":   "password: ENCRYPT[marked-wéb for %{trusted.certname}]",
		"code/data/roles/db.yaml":    "password: >\n  ENCRYPT[marked-other-role]",
		"code/data/groups/blue.yaml": "app: {colour: blue}",
		"secrets/common.yaml":        "api_token: of-production",
		"code/manifests/site.pp": `node default {
			$group = 'blue'
			file { '/etc/app': content => lookup('password') }
			exec { 'copy what was sent': command => '/bin/cp -r /run/bridge/secrets /tmp/sent' }
			if $facts['broken'] { fail('on purpose') }
		}`,
	})
	s.on("web1", "mkdir -p /etc/facter/facts.d; echo role=web >/etc/facter/facts.d/role.txt; rm -r /usr/share/rubygems-integration/all/*/hiera-eyaml*")
	hidden := s.path("code/data/nodes/web1.yaml") + ":2: api_token is hidden by the same key in " + s.path("secrets/common.yaml")
	s.write("bridge.yaml", s.eyamlConfig()+"puppet: {code: code}\n")
	contains(t, s.bridge(1, "check").output(), `hiera.yaml:5: the level "Roles" depends on the fact role`, "add role to puppet.trusted_facts", hidden)

	s.write("bridge.yaml", s.eyamlConfig()+"puppet: {code: code, trusted_facts: [role]}\n")
	s.bridge(0, "check")
	run := s.bridge(0, "run-all", "--json")
	contains(t, run.stderr.String(), hidden)
	equal(t, run.statuses("web1 changed")[0].Secrets, []string{"common.yaml", s.path("code/data/nodes/web1.yaml"), s.path("code/data/roles/web.yaml")})
	equal(t, s.on("web1", "cat /etc/app"), "marked-wéb for web1")
	sent := `ruby -rjson -e 'puts JSON.load_file("/tmp/sent/eyaml.json")["values"].values.map { _1.unpack1("m") }.sort'`
	equal(t, s.on("web1", sent), "4711\nmarked-wéb for %{trusted.certname}")
	equal(t, s.traces("web1", strings.Split(s.read("keys/private_key.pkcs7.pem"), "\n")[3]), nil)

	contains(t, s.bridge(0, "secrets").output(), "code/data/roles/web.yaml")
	equal(t, s.bridge(0, "secrets", "who", "app.pin").stdout.String(), "web1  "+s.path("code/data/nodes/web1.yaml")+":1\n")
	contains(t, s.bridge(0, "exec", "web1", "--", "echo marked-other-role; cat /etc/app").output(), "web1: ********\nweb1: ******** web1\n")

	// A host that is taken over cannot choose another role's values.
	s.on("web1", "echo role=db >/etc/facter/facts.d/role.txt")
	h := s.bridge(2, "run-all", "--json").statuses("web1 failed")[0]
	contains(t, h.Reason, "error decrypting a value when looking up password in "+s.path("code/data/roles/db.yaml"), "the value was not sent", "--refresh-facts")
	contains(t, strings.Join(h.Warnings, "\n"), "its fact role is no longer")

	s.on("web1", "echo broken=yes >>/etc/facter/facts.d/role.txt")
	equal(t, s.bridge(0, "lookup", "web1", "password", "--refresh-facts", "--reveal").stdout.String(), "marked-other-role\n")
	explained := s.bridge(0, "lookup", "web1", "app", "--explain", "--merge", "deep", "--json").output()
	contains(t, explained, `"pin": "********"`, `"port": 80`, `"colour": "blue"`, s.path("code/data/groups/blue.yaml"), s.path("secrets/common.yaml"), "on purpose")
	equal(t, strings.Contains(explained, "4711") || strings.Contains(explained, "/run/bridge"), false)
	equal(t, holding("marked-", s.path("logs"), s.path("state")), nil)
}

// This follows the example in docs/migrating.md, with that page's own files.
func TestMovingFromAPuppetmaster(t *testing.T) {
	s := newSite(t, "web1.example.org", "lb1.example.org")
	page, err := os.ReadFile("../../docs/migrating.md")
	must(t, err)
	for _, name := range []string{"bridge.yaml", "deploy.yaml", "site.yaml", "hosts"} {
		_, text, found := strings.Cut(string(page), "/etc/bridge/"+name+"\n")
		equal(t, found, true)
		text, _, _ = strings.Cut(text, "```")
		s.write(name, strings.ReplaceAll(text, "/etc/puppet/", s.path("master")+"/"))
	}
	s.write("bridge.yaml", s.read("bridge.yaml")+"state_dir: state\nlog_dir: logs\nssh: {identity_file: lab/key, known_hosts: lab/known_hosts}\n")
	for _, h := range s.Hosts() {
		s.write("host_vars/"+h.Name+".yaml", "ansible_host: "+h.Address+"\n")
	}
	s.writeAll(map[string]string{
		"motd/manifests/init.pp": `class motd (String $text) { file { '/etc/motd': content => "${text} in ${environment} at ${facts['datacenter']}${datacenter}" } }`,
		"master/enc":             "#!/bin/sh\necho '{classes: [motd], parameters: {datacenter: east}}'",
		"master/r10k.yaml":       "{cachedir: " + s.path("cache") + ", sources: {main: {remote: " + s.path("control") + ", basedir: " + s.path("master/code/environments") + "}}}",
		"control/Puppetfile":     "mod 'motd', git: '" + s.path("motd") + "', branch: 'main'",
		"control/hiera.yaml": `version: 5
defaults: {lookup_key: eyaml_lookup_key}
hierarchy: [{name: Roles, path: "roles/%{trusted.extensions.pp_role}.yaml"}, {name: Systems, path: "os/%{facts.os.family}.yaml"}]`,
		"control/data/roles/web.yaml": "motd::text: ENCRYPT[marked web]",
		"control/data/os/Debian.yaml": "motd::text: plain Debian",
		"control/manifests/site.pp": `node /^web/ { @@haproxy::balancermember { $trusted['certname']: } }
			node /^lb/ { Haproxy::Balancermember <<| |>> }`,
		"control/site/haproxy/manifests/balancermember.pp": `define haproxy::balancermember { file { "/etc/backend-${title}": ensure => file } }`,
		"control/site/haproxy/manifests/old.pp":            "class haproxy::old {\n  $all = puppetdb_query('nodes {}')\n}",
		"control/environment.conf":                         "modulepath = site:modules:$basemodulepath",
	})
	s.tool(`mv keys master/eyaml; cd motd; git init -qb main; ` + commitAll + `; cd ../control; git init -qb production; ` + commitAll + `
		git checkout -qb new-motd; sed -i s/plain/newer/ data/os/Debian.yaml; ` + commitAll)
	for _, host := range []string{"web1.example.org", "lb1.example.org"} {
		s.on(host, `printf '[agent]\nserver = puppet\n' >/etc/puppet/puppet.conf`)
	}
	s.on("lb1.example.org", "echo environment = new_motd >>/etc/puppet/puppet.conf")

	s.bridge(0, "check") // the code is not there yet
	s.bridge(0, "run", "deploy.yaml")
	contains(t, s.bridge(0, "check").output(), "old.pp:2: puppetdb_query needs PuppetDB", "pp_role is used here, and is not set for lb1.example.org", "collects Haproxy::Balancermember (from web to lb)")
	s.bridge(0, "run-all")
	equal(t, s.on("web1.example.org", "cat /etc/motd"), "marked web in production at east")
	equal(t, s.on("lb1.example.org", "cat /etc/motd; ls /etc/backend-*"), "newer Debian in new_motd at east/etc/backend-web1.example.org")
	equal(t, s.traces("web1.example.org", "newer Debian"), nil)
	equal(t, s.traces("lb1.example.org", "marked web"), nil)

	s.on("web1.example.org", "echo environment = new_motd >>/etc/puppet/puppet.conf")
	h := s.bridge(2, "kick", "web1.example.org", "--json").statuses("web1.example.org failed")[0]
	contains(t, h.Reason, "the host itself chose the environment new_motd", "set puppet_environment: new_motd")
	equal(t, h.Secrets, nil)
}

// Puppet changes the machine that it runs on, so here the bastion is a lab host.
func TestAnsiblePlayWithGitAndPuppetOnTheBastion(t *testing.T) {
	s := newSite(t, "bastion.lab.test")
	s.writeAll(map[string]string{
		"site/bridge.yaml": "{inventory: {sources: [hosts]}, secrets: {dir: secrets}, puppet: {code: code}, playbooks: [git.yaml]}",
		"site/hosts":       "",
		"site/git.yaml": `---
- hosts: "localhost:!disabled"
  gather_facts: true
  connection: local
  tasks:
    - git: repo=/site/code clone=no
      register: gitinfo
    - {git: {repo: /site/code, clone: no, version: v1}, register: release}
  roles:
    - role: puppet
      copy_hieradata: False
      copy_puppet: False
- hosts: localhost
  run: echo {{ hostvars.localhost.gitinfo.after }} {{ release.after | upper }} >/tmp/commits`,
		"site/secrets/fqdn/bastion.lab.test.yaml": "own: marked-bastion",
		"site/code/manifests/site.pp":             "node 'bastion.lab.test' { file { '/tmp/seen': content => lookup('own') } }\nnode default {}",
	})
	commits := s.tool(`cd site/code; git init -q; ` + commitAll + `; git -c user.name=lab -c user.email=lab@lab.test tag -am one v1
		touch more; ` + commitAll + `; echo $(git rev-parse HEAD) $(git rev-parse HEAD^ | tr a-f A-F)`)
	root := s.Host("bastion.lab.test").Path("/")
	s.tool("cp -r site " + root + "; cp " + os.Getenv("BRIDGE") + " " + root + "site/bridge")
	checked := s.on("bastion.lab.test", "cd /site; chmod -R o-rwx secrets; ./bridge --config bridge.yaml check")
	equal(t, strings.Contains(checked, "no host receives"), false)
	s.on("bastion.lab.test", "cd /site; ./bridge --config bridge.yaml run-all")
	equal(t, s.on("bastion.lab.test", "cat /tmp/commits /tmp/seen"), commits+"marked-bastion")

	s.write("git.yaml", "- {hosts: localhost, run: git ls-remote x, register: gitinfo}\n- {hosts: all, run: 'echo {{ hostvars.localhost.gitinfo.after }}'}\n")
	s.configure("playbooks: [git.yaml]")
	contains(t, s.bridge(1, "check").output(), "git.yaml:2: gitinfo has no field after", "write {{ gitinfo.stdout }}")
}

func TestPuppetNamesTheMastersFilesAndKeepsSchedules(t *testing.T) {
	s := newSite(t, "a")
	s.writeAll(map[string]string{
		"code/hiera.yaml":                "version: 5",
		"code/data/common.yaml":          "path: /tmp/from-hiera",
		"code/modules/m/templates/t.erb": "<%= @servername %> <%= @serverip %> <%= scope.call_function('find_file', [@given + '.old']) %>",
	})
	s.manifest(`[$serverip, $given] = [undef, lookup('path')]
		file { '/tmp/read': content => [file($given), template('m/t.erb'), file(find_template('m/t.erb'))].join }
		file { '/tmp/deferred': content => Deferred('file', ['/tmp/always-here']) }
		['new', 'old', 'overdue'].each |$name| { exec { "marked-${name}": command => "/bin/sh -c 'echo ${name} >>/tmp/ran'", schedule => daily } }`)
	s.on("a", `touch /tmp/from-hiera /tmp/always-here; mkdir -p /var/cache/puppet/state
		checked() { printf 'Exec[marked-%s]:\n  :checked: %s\n' "$1" "$(date -d "$2" '+%F %T.%N %:z')"; }
		{ checked old '1 hour ago'; checked overdue '25 hours ago'; } >/var/cache/puppet/state/state.yaml`)

	s.bridge(0, "run-all", "--noop", "--json").statuses("a would-change") // which uses up no schedule
	h := s.bridge(0, "run-all", "--json").statuses("a changed")[0]
	equal(t, len(h.Warnings), 3)
	contains(t, strings.Join(h.Warnings, "\n"), "file read /tmp/from-hiera on the master", s.path("code/manifests/site.pp")+", line: 2",
		s.path("code/modules/m/templates/t.erb")+": servername described the master", "find_file read /tmp/from-hiera.old")
	equal(t, s.on("a", "cat /tmp/ran"), "new\noverdue")

	s.on("a", "rm /run/bridge/puppet-state.yaml /var/cache/puppet/state/state.yaml") // a reboot, and the agent's removal
	s.bridge(0, "run-all", "--json").statuses("a unchanged")
	equal(t, s.traces("a", "marked-overdue"), []string{s.Host("a").Path("/run/bridge/puppet-state.yaml")})
}
