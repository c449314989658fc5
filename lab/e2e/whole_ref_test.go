//go:build lab

package e2e

import (
	"os"
	"strings"
	"testing"
)

// onBranch commits what a script does to a new branch of a repository.
func (s *site) onBranch(repository, branch, script string) {
	s.t.Helper()
	s.tool("cd " + repository + "; git checkout -qb " + branch + "; " + script + "; " + commitAll + "; git checkout -q -")
}

func TestPuppetReadsTheWholeRef(t *testing.T) {
	s := newSite(t, "a")
	s.tree(`
-- bridge.yaml
` + baseConfig + `puppet: {code: repo/code, master_config: repo/puppet.conf, compile: bastion}
-- repo/puppet.conf
[server]
node_terminus = exec
external_nodes = ` + s.path("repo/enc") + `
-- repo/enc
#!/bin/sh
echo "parameters: {role: $(cat ` + s.path("repo/roles") + `/$1), note: $(cat ` + s.path("repo/ignored/note") + `)}"
-- repo/roles/a
web
-- repo/ignored/note
kept
-- repo/.gitignore
ignored
-- repo/beside
old
-- repo/code/hiera.yaml
{version: 5, hierarchy: [{name: own, datadir: ignored, path: common.yaml}]}
-- repo/code/ignored/common.yaml
hidden: secret
-- repo/code/manifests/site.pp
file { '/etc/seen': content => "${role} ${note} ${file('` + s.path("repo/beside") + `')}" }
lookup(hidden)`)
	must(t, os.Chmod(s.dir, 0o755)) // the master's ENC runs as its user
	s.tool("cd repo; chmod +x enc; chmod 700 code/ignored; git init -qb main; " + commitAll + "; git branch same")
	s.onBranch("repo", "role", "echo db >roles/a")
	s.onBranch("repo", "file", "echo new >beside")
	s.onBranch("repo", "config", "sed -i 's,^external_nodes.*,external_nodes = /usr/bin/false,' puppet.conf")
	s.bridge(0, "run-all")

	equal(t, s.reached("--ref", "same"), map[string]string{})
	contains(t, s.bridge(0, "plan", "--ref", "role", "--diff").output(), "+db kept old")
	contains(t, s.bridge(0, "plan", "--ref", "file", "--offline").output(), "+web kept new")
	contains(t, s.bridge(2, "plan", "--ref", "config", "--offline").output(), "the ENC failed")

	s.tool("cd repo; git tag good; git merge -q role; git merge -q --no-edit file")
	s.bridge(0, "run-all", "--changed")
	equal(t, s.on("a", "cat /etc/seen"), "db kept new")
	s.bridge(0, "pin", "all", "--ref", "good", "--reason", "back")
	s.bridge(0, "run-all", "--changed")
	equal(t, s.on("a", "cat /etc/seen"), "web kept old")
	equal(t, s.reached(), map[string]string{})
}

func TestSaltReadsTheWholeRef(t *testing.T) {
	s := newSite(t, "a")
	s.tree(`
-- bridge.yaml
` + strings.Replace(baseConfig, "dir: secrets", "dir: repo/secrets", 1) + `salt: {file_roots: [repo/states], pillar_roots: [pillar], master_config: repo/master, trusted_grains: []}
-- repo/secrets/group_vars/all.yaml
password: ` + mark + `
-- repo/master
extension_modules: ` + s.path("repo/ext") + `
ext_pillar: [{own: {}}]
nodegroups: {chosen: nobody}
-- repo/ext/pillar/own.py
def ext_pillar(minion_id, pillar):
    return {"plugin": "old"}
-- repo/beside
old
-- repo/states/top.sls
base: {'*': [site]}
-- repo/states/site.sls
/etc/seen: {file.managed: [{contents: "{{ pillar.plugin }} {{ pillar.read }} {{ pillar.get('group', 'old') }} {{ pillar.second }}"}]}
-- pillar/top.sls
base: {'*': [common, local], chosen: [{match: nodegroup}, group]}
-- pillar/.gitignore
local.sls
-- pillar/local.sls
ignored: kept
-- pillar/group.sls
group: new
-- pillar/common.sls
read: {{ salt['file.read']('` + s.path("repo/beside") + `') }}
second: old`)
	s.tool("for r in repo pillar; do (cd $r; git init -qb main; " + commitAll + "; git tag good); done")
	s.onBranch("repo", "topic", "sed -i s/old/new/ beside ext/pillar/own.py; sed -i s/nobody/a/ master")
	s.onBranch("pillar", "topic", "sed -i s/old/new/ common.sls")
	s.onBranch("repo", "secret", "echo 'password: another' >secrets/group_vars/all.yaml")
	s.onBranch("pillar", "broken", "echo '{{ nothing }}' >common.sls")
	s.bridge(0, "run-all")

	contains(t, s.reached("--ref", "broken")["a"], s.path("pillar/common.sls")+":1")
	contains(t, s.bridge(0, "plan", "--ref", "topic", "--diff").output(), "+new new new new", " in "+s.path("repo"), " in "+s.path("pillar"))
	contains(t, s.bridge(2, "plan", "--ref", "secret", "--markdown", "--fail-on-drift").stdout.String(),
		"**Its changes to 1 file are not planned.**", "secrets/group_vars/all.yaml` is not planned", "pillar` does not have the ref")

	s.tool("git -C repo merge -q topic; git -C pillar merge -q topic")
	s.bridge(0, "run-all", "--changed")
	equal(t, s.on("a", "cat /etc/seen"), "new new new new")
	s.bridge(0, "pin", "all", "--ref", "good", "--reason", "back")
	s.bridge(0, "run-all", "--changed")
	equal(t, s.on("a", "cat /etc/seen"), "old old old old")
}

func TestRefsOfAnR10kSite(t *testing.T) {
	s := newSite(t, "a")
	s.tree(`
-- bridge.yaml
` + baseConfig + `puppet: {environments: environments, enc: enc}
-- enc
#!/bin/sh
echo '{environment: production, parameters: {role: web}}'
-- r10k.yaml
{cachedir: ` + s.path("cache") + `, sources: {main: {remote: ` + s.path("control") + `, basedir: ` + s.path("environments") + `}}}
-- motd/files/text
main
-- control/r10k.yaml
{cachedir: ` + s.path("cache") + `}
-- control/Puppetfile
mod 'motd', git: '` + s.path("motd") + `', branch: :control_branch, default_branch: 'main'
-- control/manifests/site.pp
file { '/etc/seen': content => "one ${role} ${environment} ${file('motd/text')}" }`)
	const deploy = "r10k deploy environment --modules --config r10k.yaml"
	s.tool("chmod +x enc; cd motd; git init -qb main; " + commitAll + "; cd ../control; git init -qb production; " + commitAll + "; cd ..; " + deploy)
	s.bridge(0, "run-all")
	s.onBranch("control", "new-motd", "sed -i s/one/two/ manifests/site.pp")
	s.onBranch("motd", "new-motd", "echo branch >files/text")
	contains(t, s.bridge(1, "plan", "--ref", "new-motd").output(), "run r10k deploy to fetch it")
	s.tool(deploy)

	contains(t, s.bridge(0, "plan", "--ref", "new-motd", "--offline").output(), "+two web production branch")
	contains(t, s.bridge(1, "plan", "--environment", "new-motd").output(), "has no environment new-motd", "new_motd")
	s.bridge(0, "kick", "a", "--environment", "new_motd")
	equal(t, s.on("a", "cat /etc/seen"), "two web new_motd branch")

	s.bridge(0, "pin", "a", "--ref", "new-motd", "--reason", "trial")
	s.tool("cd motd; git checkout -q new-motd; echo moved >files/text; " + commitAll)
	s.bridge(0, "run-all", "--changed")
	equal(t, s.on("a", "cat /etc/seen"), "two web production moved")
	contains(t, s.bridge(2, "kick", "a", "--environment", "new_motd").output(), "it is pinned to new-motd")

	s.tool("git -C control merge -q new-motd; " + deploy)
	s.bridge(0, "pin", "a", "--ref", "HEAD~1", "--reason", "back")
	s.bridge(0, "run-all", "--changed")
	equal(t, s.on("a", "cat /etc/seen"), "one web production main")
}

func TestRefsOfOtherUsers(t *testing.T) {
	s := newBranchesSite(t, "a")
	as := func(prefix, command string) string {
		return s.tool(prefix + " " + s.path("bridge") + " --config bridge.yaml " + command + " 2>&1")
	}
	const pin = "pin a --ref trial --reason test"
	s.tool("cp " + s.binary + " bridge; chown -R 4001 code; git config --file trusting safe.directory $PWD/code")
	contains(t, as("! SUDO_UID=4001", pin), "dubious ownership", "git config --system --add safe.directory")
	contains(t, as("GIT_CONFIG_SYSTEM=$PWD/trusting", pin), "pinned a")
	as("GIT_CONFIG_SYSTEM=$PWD/trusting", "run-all")
	s.seen("trial1 live")

	// The second operator cannot open the first one's checkout, and has no root for the ENC's view.
	s.write("code/enc", "#!/bin/sh\necho \"cannot classify $(cat "+s.path("code/version")+")\" >&2; exit 1\n")
	s.configure("puppet: {code: code, enc: code/enc, compile: host}")
	s.tool("chmod +x code/enc; echo enc >>code/.git/info/exclude; chmod 755 .; chown -R 4001 logs secrets lab/key state; chown root state/refs/*")
	const operator = "HOME=$PWD setpriv --reuid 4001 --regid 4001 --clear-groups"
	contains(t, as(operator, pin), "pinned a")
	contains(t, as("! "+operator, "lookup a anything"), "cannot classify trial1")
}

func TestARefShipsNothingPrivate(t *testing.T) {
	s := newSite(t, "a", "b")
	s.tree(`
-- bridge.yaml
` + strings.Replace(baseConfig, "dir: secrets", "dir: code/secrets", 1) + `puppet: {code: code, compile: host}
-- code/.gitignore
/data/nodes/b.yaml
/local
/secrets/host_vars
-- code/secrets/group_vars/db.yaml
password: marked-tracked
-- code/secrets/host_vars/b.yaml
password: marked-ignored
-- code/local/notes
marked-restricted
-- code/hiera.yaml
{version: 5, hierarchy: [{name: nodes, path: 'nodes/%{trusted.certname}.yaml'}]}
-- code/data/nodes/a.yaml
token: of-a
-- code/data/nodes/b.yaml
token: marked-of-b
-- code/manifests/site.pp
file { '/etc/seen': content => "shipped-code ${lookup('token')}" }`)
	s.tool("cd code; chmod 700 local; git init -qb main; " + commitAll)
	s.bridge(0, "pin", "all", "--ref", "HEAD", "--reason", "test")
	s.bridge(0, "run-all")
	equal(t, s.on("b", "cat /etc/seen"), "shipped-code marked-of-b")
	equal(t, len(s.traces("a", "shipped-code ${")), 1)
	equal(t, s.traces("a", "marked-"), nil)
}
