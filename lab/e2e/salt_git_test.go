//go:build lab

package e2e

import (
	"os"
	"strings"
	"testing"
)

// commitAll makes a folder a git repository if it is none, and commits its files to a branch.
func (s *site) commitAll(dir, branch string) {
	s.t.Helper()
	s.shell("cd " + dir + " && git init -q && git checkout -qB " + branch + " && git add -A && git commit -qm next")
}

func TestSaltGitRemotes(t *testing.T) {
	s := newSite(t, "web")
	s.configure("salt: {file_roots: [local], master_config: master, trusted_grains: []}")
	s.write("master", strings.ReplaceAll(`fileserver_backend: [git, roots]
gitfs_base: main
gitfs_remotes:
  - URL/site/.git
  - URL/formula: [{root: files}, {mountpoint: 'salt://nginx'}, {base: v1}]
ext_pillar:
  - git:
      - __env__ URL/site: [{root: pillar}, {base: main}]
`, "URL", "file://"+s.dir))
	s.write("outside", "marked-outside")
	s.tree(`
-- local/nginx/port
hidden by gitfs
-- local/own
own
-- site/top.sls
base: {'*': [nginx]}
-- site/pillar/top.sls
{{ saltenv }}: {'*': [p]}
-- site/pillar/p.sls
{word: one, other: {{ 'marked-db' if grains.id == 'db' else 0 }} }
-- formula/files/init.sls
/etc/out: {file.recurse: [{source: 'salt://nginx'}, {exclude_pat: init.sls}]}
/etc/out/own: {file.managed: [{source: 'salt://own'}]}
/etc/out/word: {file.managed: [{contents_pillar: word}]}
-- formula/files/port
80
-- formula/above
above`)
	s.shell("ln -s ../above formula/files/link && ln -s " + s.path("outside") + " formula/files/out")
	s.commitAll("formula", "master")
	s.shell("git -C formula tag v1 && git -C formula tag v0 && echo 81 >formula/files/port")
	s.commitAll("formula", "master")
	s.commitAll("site", "main")
	s.write("site/pillar/p.sls", "word: [{{ nothing }}]\n")
	s.shell("rm site/top.sls")
	s.commitAll("site", "dev")
	s.shell("git -C site checkout -q main")

	s.bridge(0, "run-all")
	equal(t, s.saltFiles("web", "/etc/out"), map[string]any{"/etc/out/port": "80\n", "/etc/out/link": "above\n", "/etc/out/own": "own\n", "/etc/out/word": "one\n"})
	equal(t, append(s.traces("web", "marked-db"), s.traces("web", "marked-outside")...), nil)
	contains(t, s.bridge(1, "pillar", "web", "--pillarenv", "dev").output(), s.path("site")+" dev:pillar/p.sls:1: the variable nothing is undefined")
	contains(t, s.bridge(1, "pillar", "web", "--saltenv", "v0").output(), "its saltenv v0 is not an environment")

	s.write("site/pillar/p.sls", "word: two\n")
	s.commitAll("site", "main")
	must(t, os.Rename(s.path("formula"), s.path("gone")))
	contains(t, s.bridge(0, "pillar", "web", "--reveal").output(), "word: two", "cannot fetch the gitfs remote file://"+s.path("formula"), "hosts get it as it was at")
	s.write("master.d/path.conf", "gitfs_remotes: [/srv/formula]\n")
	contains(t, s.bridge(1, "check").output(), "Salt passes over the remote /srv/formula")
	s.shell("rm -r master.d; touch -d '2 days ago' state/salt-git/cache/gitfs/*/_/.git/fetched-*")
	contains(t, s.bridge(1, "run-all").output(), "cannot fetch the gitfs remote", "not been fetched in the last day")
}

func TestSaltGitClonesAndLoginsStayOnTheBastion(t *testing.T) {
	s := newSite(t, "web")
	s.play("- {hosts: all, salt: {states: [site]}}", "salt: {file_roots: [.], master_config: master, trusted_grains: []}")
	remote := t.TempDir()
	s.shell("cd " + remote + ` && echo 'base: {db: [db]}' >top.sls && echo 'word: marked-db' >db.sls`)
	s.commitAll(remote, "main")
	s.write("master", "ext_pillar: [git: ['main file://"+remote+"': [env: base]]]\n")
	s.write("site.sls", "nothing: test.nop\n")
	s.bridge(0, "run-all")
	equal(t, s.traces("web", "marked-db"), nil)

	for remotes, want := range map[string]string{
		"gitfs_remotes: ['http://ci:mar/ked@127.0.0.1:1/a']":                    "remote http://127.0.0.1:1/a: ",
		"gitfs_remotes: ['http://127.0.0.1:1/a': [user: ci, password: marked]]": "needs pygit2",
		"ext_pillar: [git: ['main http://marked@127.0.0.1:1/a']]":               "it has never been fetched",
	} {
		s.write("master", "fileserver_backend: [gitfs]\n"+remotes)
		found := s.bridge(1, "run-all").output()
		contains(t, found, want)
		omits(t, found, "marked", "ked@", "ci:")
	}
}

func TestSaltGrainThatPicksAnotherBranchsPillarWaits(t *testing.T) {
	s := newSite(t, "web")
	s.play("- {hosts: all, salt: {states: [site], pillarenv: base}}", "salt: {file_roots: [salt], master_config: master, trusted_grains: [role]}")
	s.write("master", strings.ReplaceAll("ext_pillar: [git: ['main URL': [env: base], 'prod URL']]\n", "URL", "file://"+s.path("pillar")))
	s.write("salt/site.sls", "nothing: test.nop\n")
	s.write("pillar/top.sls", "base: {}\n")
	s.commitAll("pillar", "main")
	s.write("pillar/top.sls", "prod: {'G@role:db': [db]}\n")
	s.write("pillar/db.sls", "password: marked-db\n")
	s.commitAll("pillar", "prod")
	s.bridge(0, "run-all")
	s.on("web", "echo 'role: db' >/etc/salt/grains")
	contains(t, s.bridge(0, "run-all").output(), "run bridge accept web")
	omits(t, s.bridge(0, "pillar", "web", "--pillarenv", "prod", "--reveal").output(), "marked-db")
}
