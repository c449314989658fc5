//go:build lab

package e2e

import (
	"os"
	"testing"
)

func TestWhatTheCompilerMayNotReadIsNotAbsent(t *testing.T) {
	s := newSite(t, "a")
	dir, moved := s.masterFolder(map[string]string{"closed/a/word.yaml": "word: real", "closed/key": "real"})
	s.write("puppet.conf", "[main]")
	s.write("fileserver.conf", moved("[extra]\npath /srv/master/closed\n"))
	s.write("code/modules/m/files/default", "default")
	s.write("code/data/common.yaml", "word: default")
	s.write("code/manifests/site.pp", "")
	s.tool("chown -R root " + dir + "/closed; chmod 700 " + dir + "/closed")
	must(t, os.Symlink(dir+"/closed/a/word.yaml", s.path("code/data/linked.yaml")))
	s.configure("puppet: {code: code, compile: bastion, master_config: puppet.conf}")
	s.bridge(0, "facts", "a", "--refresh")

	s.write("code/manifests/site.pp", moved(`notice(file('/srv/master/closed/key', 'm/default'))`))
	contains(t, s.bridge(1, "lookup", "a", "word").output(), dir+"/closed/key, which the user puppet may not read")
	s.write("code/manifests/site.pp", `file { '/etc/key': source => ['puppet:///extra/key', 'puppet:///modules/m/default'] }`)
	contains(t, s.bridge(2, "run-all", "--json").statuses("a failed")[0].Reason, "the mount extra is out of reach for the user puppet")
	for _, level := range []string{"datadir: /srv/master, glob: 'closed/%{trusted.certname}/*.yaml'", "datadir: /srv/master, glob: '**/word.yaml'", "path: linked.yaml"} {
		s.write("code/hiera.yaml", moved("{version: 5, hierarchy: [{name: a, "+level+"}, {name: b, path: common.yaml}]}"))
		contains(t, s.bridge(2, "lookup", "a", "word").output(), "which the user puppet may not read")
	}

	// A link to what only the master's user may read is followed with that user's rights.
	s.tool("chown -R puppet " + dir + "/closed")
	s.write("code/manifests/site.pp", `file { '/etc/key': content => lookup('word') }`)
	s.bridge(0, "run-all")
	equal(t, s.on("a", "cat /etc/key"), "real")
	s.tool("echo 'word: newer' >" + dir + "/closed/a/word.yaml")
	equal(t, s.reached(), map[string]string{"a": s.path("code/data/linked.yaml") + " changed"})
}

func TestAHostUsesOnlyTheMountsThatItsCatalogNames(t *testing.T) {
	s := newSite(t, "a")
	dir, _ := s.masterFolder(map[string]string{"token": "marked-token"})
	s.write("puppet.conf", "[main]")
	// The first mount lies in an environment that no host uses.
	s.write("fileserver.conf", "[shared]\npath "+s.path("environments/production/shared")+"\n[onlydb]\npath "+dir)
	s.inventory("a puppet_environment=staging")
	s.writeAll(map[string]string{
		"environments/production/shared/motd":          "real",
		"environments/production/manifests/site.pp":    "",
		"environments/staging/modules/m/files/default": "default",
		"environments/staging/manifests/site.pp": `file { '/etc/motd': source => ['puppet:///shared/motd', 'puppet:///modules/m/default'] }
			file { '/etc/token': source => Deferred('sprintf', ['%s:///onlydb/token', 'puppet']) }`,
	})
	s.configure("puppet: {environments: environments, compile: bastion, master_config: puppet.conf}")
	contains(t, s.bridge(2, "run-all", "--json").statuses("a failed")[0].Reason, "its catalog names no source in the mount onlydb")
	equal(t, s.on("a", "cat /etc/motd"), "real")
	equal(t, s.exists("a", "/etc/token"), false)
}

func TestAManifestsVariableDoesNotLeadToAnothersFile(t *testing.T) {
	s := newSite(t, "web1")
	s.writeAll(map[string]string{
		"code/hiera.yaml":          "{version: 5, hierarchy: [{name: a, paths: ['nodes/%{trusted.certname}.yaml', 'roles/%{app_role}.yaml']}]}",
		"code/data/nodes/db1.yaml": "password: marked-db-password",
		"code/data/roles/web.yaml": "password: web",
		"code/manifests/site.pp":   `$app_role = $facts['role'] file { '/etc/seen': content => lookup('password') }`,
	})
	s.configure("puppet: {code: code, compile: bastion}")
	s.setFacts("web1", "role=../nodes/db1")
	contains(t, s.bridge(2, "run-all", "--json").statuses("web1 failed")[0].Reason, "the variable $app_role holds a slash, two dots")
	equal(t, s.exists("web1", "/etc/seen"), false)
}

func TestAFactThatHoldsASecretIsStoredMasked(t *testing.T) {
	s := newSite(t, "web1")
	s.writeAll(map[string]string{
		"code/hiera.yaml":        eyamlHierarchy,
		"code/data/common.yaml":  "password: ENCRYPT[marked-password]",
		"code/manifests/site.pp": `file { '/etc/app': content => lookup('password') }`,
	})
	s.setFacts("web1", "dsn=marked-password")
	s.write("bridge.yaml", s.eyamlConfig()+"puppet: {code: code}\n")
	s.bridge(0, "run-all")
	equal(t, holding("marked-password", s.path("state"), s.path("logs")), nil)
}
