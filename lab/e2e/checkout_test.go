//go:build lab

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// shell runs a script on the bastion, in the site's folder.
func (s *site) shell(script string) string {
	s.t.Helper()
	cmd := exec.Command("sh", "-ec", `git() { command git -c user.name=t -c user.email=t@localhost "$@"; }; `+script)
	cmd.Dir = s.dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func TestARunRefusesACheckoutThatGitHolds(t *testing.T) {
	s := newSite(t, "a")
	s.scripted("touch /tmp/applied")
	s.shell("git init -q code; touch code/.git/index.lock")
	check := s.start("check")
	run := s.start("run-all")
	s.bridge(0, "exec", "a", "--", "true") // it reads no code
	contains(t, check.exits(1).output(), "code/.git/index.lock")
	contains(t, run.exits(1).output(), "code/.git/index.lock")
	equal(t, s.exists("a", "/tmp/applied"), false)
}

func TestACheckoutThatLandsWhileAGenerationIsReadGivesNoMix(t *testing.T) {
	s := newSite(t, "a")
	s.scripted("cat version /run/bridge/secrets/group_vars/all.yaml >/tmp/seen")
	b := s.shell(`git init -q; for v in A B; do echo $v >code/version; echo "k: $v" >secrets/group_vars/all.yaml; git add code secrets; git commit -qm $v; done
		git tag B; git checkout -q HEAD~; git rev-parse B`)
	// The secrets have been read by the time that bridge first asks git for the commit.
	s.write("bin/git", "#!/bin/sh\nmkdir "+s.path("once")+" 2>/dev/null && /usr/bin/git -C "+s.dir+" checkout -q B\nexec /usr/bin/git \"$@\"\n")
	must(t, os.Chmod(s.path("bin/git"), 0o755))
	s.env = []string{"PATH=" + s.path("bin") + ":/usr/bin:/bin"}
	revision := s.bridge(0, "run-all", "--json").statuses("a unchanged")[0].Revision
	equal(t, s.on("a", "cat /tmp/seen"), "B\nk: B")
	contains(t, revision, b[:10]+"/")

	s.write("code/version", "edited\n")
	contains(t, s.bridge(0, "run-all", "--json").statuses("a unchanged")[0].Revision, b[:10]+"-dirty/")
}

func TestCheckAndRunsNameWhatIsWithheldFromTheCode(t *testing.T) {
	s := newSite(t, "a")
	s.scripted("true")
	s.shell(`mkdir code/keys; echo keys >code/.gitignore; git -C code init -q; git -C code add .; git -C code commit -qm all
		cp lab/key code/keys/copy; cp secrets/group_vars/all.yaml code/notes; openssl genpkey -algorithm ed25519 >code/keys/other`)
	for _, command := range []string{"check", "run-all", "run-all"} {
		contains(t, s.bridge(0, command).output(), "code/keys/copy is a copy of", "code/notes is a copy of")
	}
	equal(t, s.on("a", "cd "+hostCode+"; find . -type f | sort"), "./.gitignore\n./manifests/site.pp")
}

func TestPuppetFindsDataAndModulesThroughLinks(t *testing.T) {
	s := newSite(t, "a")
	s.manifest("file { '/tmp/out': content => shared::shout(lookup('word', undef, undef, 'default')) }")
	s.write("code/hiera.yaml", "version: 5\nhierarchy: [{name: common, path: common.yaml}]\n")
	s.write("hieradata/common.yaml", "word: linked\n")
	s.write("shared/functions/shout.pp", `function shared::shout($word) { "${word}!" }`)
	s.shell("mkdir code/modules; ln -s ../hieradata code/data; ln -s $PWD/shared code/modules/shared")
	s.bridge(0, "run-all")
	equal(t, s.on("a", "cat /tmp/out"), "linked!")

	s.shell("ln -sfn ../secrets code/data")
	for _, command := range []string{"check", "run-all"} {
		contains(t, s.bridge(1, command).output(), "code/data links to "+s.path("secrets")+", which is private")
	}
}
