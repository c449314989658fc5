//go:build lab

package e2e

import (
	"strings"
	"testing"
)

// On each of these sites web shares a port that lb reads, and both hosts have secrets in files and in values.
var commentSites = map[string]string{
	"puppet": `
-- bridge.yaml
` + baseConfig + `puppet: {code: code, exports: {File: {from: web, to: lb}}}
-- code/manifests/site.pp
node 'web' {
  @@file { '/etc/backend': content => "port 80\n" }
}
node 'lb' {
  File <<| |>> { mode => '0644' }
  file { '/etc/app': content => "name one\n${lookup('gone')}\n${lookup('password')}\n" }
  file { '/etc/quiet': content => 'name one', show_diff => false }
  file { '/etc/link': ensure => link, target => lookup('password') }
  user { 'app': ensure => present, shell => '/bin/sh' }
  #new group { 'added': ensure => present, gid => 4711 }
  #new exec { 'once': command => '/bin/echo once' }
  #new exec { 'hidden': command => Sensitive('/bin/echo not-shown') }
}`,
	"salt": `
-- bridge.yaml
` + baseConfig + `salt: {file_roots: [code], pillar_roots: [code/pillar], trusted_grains: []}
-- code/pillar/top.sls
base: {web: [web]}
-- code/pillar/web.sls
mine_functions: {port: {mine_function: test.echo, text: port 80}}
-- code/top.sls
base: {lb: [lb], web: [web]}
-- code/web.sls
nothing: test.nop
-- code/lb.sls
/etc/backend: {file.managed: [{contents: {{ salt['mine.get']('web', 'port').web }} }, {mode: '0644'}]}
/etc/app: {file.managed: [{contents: "name one\n{{ pillar.get('gone') }}\n{{ pillar.password }}\n"}]}
/etc/quiet: {file.managed: [{contents: name one}, {show_changes: false}]}
/etc/link: {file.symlink: [{target: {{ pillar.password }} }]}
app: {user.present: [{shell: /bin/sh}]}
#new added: {group.present: [{gid: 4711}]}
#new once: {cmd.run: [{name: /bin/echo once}]}`,
}

func TestACommentCanBeTrusted(t *testing.T) {
	t.Parallel()
	for engine, files := range commentSites {
		t.Run(engine, func(t *testing.T) {
			s := newSite(t, "lb", "web")
			s.tree(files)
			s.write("secrets/group_vars/all.yaml", "password: /former-password\ngone: former-token\n")
			s.shell("cd code; git init -qb main; git add -A; git commit -qm one")
			s.bridge(0, "run-all")

			// Only a reader would change.
			s.shell("cd code; grep -rl 'port 80' * | xargs sed -i 's/port 80/port 8080/'")
			out := s.bridge(2, "plan", "--diff", "--fail-on-drift").output()
			contains(t, out, "/etc/backend] would change on 1 host: lb\n  | @@ -1 +1 @@\n  | -port 80\n  | +port 8080\n")

			s.write("secrets/group_vars/all.yaml", "password: /"+mark+"\n")
			s.shell(`cd code; sed -i -e 's/0644/0640/; s/name one/name two/; s,/bin/sh,/bin/bash,; s/#new //' \
				-e "s/\${lookup('gone')}..//; s/{{ pillar.get('gone') }}..//" $(git ls-files)`)
			plan := s.bridge(0, "plan", "--diff", "--markdown")
			comment := plan.stdout.String()
			equal(t, strings.Count(comment, "/etc/backend]"), 1)
			contains(t, strings.ReplaceAll(comment, "'", ""), "-mode: 0644\n+mode: 0640\n@@ -1 +1 @@\n-port 80\n+port 8080\n", "-name one\n-********\n-********\n+name two\n+********\n",
				"-shell: /bin/sh\n+shell: /bin/bash\n", "-target: ********\n+target: ********\n", "+gid: 4711\n", "/bin/echo once")
			equal(t, strings.Count(comment, "name two"), 1)

			applied := s.bridge(0, "kick", "lb", "--diff").output()
			contains(t, strings.ReplaceAll(applied, "'", ""), "  | -mode: 0644\n  | +mode: 0640\n", "  | -shell: /bin/sh\n  | +shell: /bin/bash\n")
			omits(t, applied, "lb: ") // which would be a line of its log
			omits(t, plan.output()+applied, "former-", mark, "not-shown", "sha256")
			equal(t, holding("former-", s.path("logs"), s.path("state")), nil)
		})
	}
}
