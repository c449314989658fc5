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
		printf '[main]\r\nlogdest = syslog\r\n[agent]\r\n  noop=True\r\npostrun_command = /bin/touch /tmp/postrun\nskip_tags = file\nuse_cached_catalog = false\nenvironment = testing' >/etc/puppet/puppet.conf
		echo 'apply: {facts: {terminus: facter}}' >/etc/puppet/routes.yaml
		mkdir -p /var/lib/puppet/ssl/certs; touch /var/lib/puppet/ssl/certs/ca.pem /var/lib/puppet/ssl/certs/a.example.org.pem`)

	h := s.bridge(0, "run-all", "--json").statuses("a would-change")[0]
	equal(t, h.Reason, "a dry run, since its puppet.conf sets noop")
	equal(t, [2]bool{s.exists("a", "/tmp/seen"), s.exists("a", "/tmp/postrun")}, [2]bool{false, true})
	contains(t, strings.Join(h.Warnings, "\n"), "asks for the environment testing", "skip_tags in its puppet.conf is ignored", "its agent had the certname a.example.org,",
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
		"master/puppet.conf":       "[server]\nnode_terminus = exec\nexternal_nodes = " + s.path("master/enc"),
		"control/environment.conf": "modulepath = site:modules:$basemodulepath",
	})
	s.tool(`mv keys master/eyaml; cd motd; git init -qb main; ` + commitAll + `; cd ../control; git init -qb production; ` + commitAll + `
		git checkout -qb new-motd; sed -i s/plain/newer/ data/os/Debian.yaml; ` + commitAll)
	for _, host := range []string{"web1.example.org", "lb1.example.org"} {
		s.on(host, `printf '[agent]\nserver = puppet\n' >/etc/puppet/puppet.conf`)
	}
	s.on("lb1.example.org", "echo environment = new_motd >>/etc/puppet/puppet.conf")

	must(t, os.Chmod(s.dir, 0o755)) // the master's ENC runs as its user
	s.bridge(0, "check")            // the code is not there yet
	s.bridge(0, "run", "deploy.yaml")
	contains(t, s.bridge(0, "check").output(), "compiles on the bastion, with Puppet 7", "pp_role is used here, and is not set for lb1.example.org", "collects Haproxy::Balancermember (from all to all)")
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

func TestPuppetKeepsSchedulesAndAudits(t *testing.T) {
	s := newSite(t, "a")
	s.manifest(`file { '/tmp/deferred': content => Deferred('file', ['/tmp/always-here']) }
		file { '/tmp/watched': audit => mode }
		['new', 'old', 'overdue'].each |$name| { exec { "marked-${name}": command => "/bin/sh -c 'echo ${name} >>/tmp/ran'", schedule => daily } }`)
	s.on("a", `touch /tmp/always-here; mkdir -p /var/cache/puppet/state
		checked() { printf 'Exec[marked-%s]:\n  :checked: %s\n' "$1" "$(date -d "$2" '+%F %T.%N %:z')"; }
		echo x >/tmp/watched; chmod 600 /tmp/watched; puppet config set --section agent statefile '$vardir/own.yaml'
		{ checked old '1 hour ago'; checked overdue '25 hours ago'; checked watched '1 hour ago' | sed 's,Exec.marked-,File[/tmp/,'; echo '  :mode: "0644"'; } >/var/cache/puppet/own.yaml`)

	s.bridge(0, "run-all", "--noop", "--json").statuses("a would-change") // which uses up no schedule
	h := s.bridge(0, "run-all", "--json").statuses("a changed")[0]
	equal(t, h.Warnings, nil)
	contains(t, s.bridge(0, "logs", "a").output(), "previously recorded value '0644' has been changed to '0600'")
	equal(t, s.on("a", "cat /tmp/ran"), "new\noverdue")

	s.on("a", "rm /run/bridge/puppet-state.yaml /var/cache/puppet/own.yaml; chmod 640 /tmp/watched") // a reboot, and the agent's removal
	s.bridge(0, "run-all")
	contains(t, s.bridge(0, "logs", "a").output(), "previously recorded value '0600' has been changed to '0640'")
	equal(t, s.on("a", "cat /tmp/ran"), "new\noverdue")
	equal(t, s.traces("a", "marked-overdue"), []string{s.Host("a").Path("/run/bridge/puppet-state.yaml")})
}
