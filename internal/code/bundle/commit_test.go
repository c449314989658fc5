package bundle

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"bridge/internal/code/checkout"
)

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", `git() { command git -c user.name=t -c user.email=t@localhost "$@"; }; `+script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// wrapGit puts a script before the real git, which the script finds as $git.
func wrapGit(t *testing.T, script string) {
	git, err := exec.LookPath("git")
	must(t, err)
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/git", []byte("#!/bin/sh\ngit="+git+"\n"+script+"\nexec $git \"$@\"\n"), 0o755))
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
}

func TestTheRevisionMarksEditsThatShip(t *testing.T) {
	dir, opts := site(t, map[string]string{
		"code/a": "a", "code/b": "b", "code/secrets/s": "s", "code/data": "-> ../data", "data/d": "d", "README": "r", ".gitignore": "modules\n",
	})
	opts.Private = []string{dir + "/code/secrets", dir + "/code/logs"}
	equal(t, len(take(t, opts).Revision), 8)
	shell(t, dir, "git init -q; git add README; git commit -qm readme")
	equal(t, take(t, opts).Commit, "") // it lies in a checkout that does not hold it
	commit := shell(t, dir, "git add .; git commit -qm all; git rev-parse HEAD")
	t.Setenv("GIT_DIR", ".") // as in a hook
	for edit, mark := range map[string]string{
		"echo x >README": "", "mkdir code/modules code/logs; echo x | tee code/modules/m code/logs/l code/secrets/s": "",
		"echo x >code/a": "-dirty", "rm code/b": "-dirty", "echo x >code/new": "-dirty", "echo x >data/d": "-dirty",
	} {
		shell(t, dir, "unset GIT_DIR; git reset -q --hard; git clean -qfdx; "+edit)
		s := take(t, opts)
		equal(t, edit+": "+s.Revision, edit+": "+commit[:10]+mark+"/"+s.Hash[:8])
		equal(t, s.Commit, commit)
	}
}

func TestACheckoutThatLandsDuringASnapshot(t *testing.T) {
	for _, moment := range []string{"rev-parse", "ls-files", "status"} {
		t.Run(moment, func(t *testing.T) {
			dir, opts := site(t, map[string]string{"code/v": "A"})
			b := shell(t, dir, "git init -q; git add .; git commit -qm A; printf B >code/v; git commit -qam B; git tag B; git rev-parse B; git checkout -q HEAD~")
			wrapGit(t, `case "$*" in *`+moment+`*) mkdir `+dir+`/.git/once 2>/dev/null && { $git "$@"; exec $git -C `+dir+` checkout -q B; } ;; esac`)
			s := take(t, opts)
			equal(t, []any{read(t, s, "code/v"), s.Commit, s.Dirty}, []any{"B", b, false})
		})
	}
}

func TestALockedCheckoutIsRefused(t *testing.T) {
	defer func(wait time.Duration) { checkout.LockWait = wait }(checkout.LockWait)
	checkout.LockWait = 0
	for _, lock := range []string{".git/index.lock", "code/modules/m/.git/index.lock", "stdlib/.git/index.lock"} {
		_, opts := site(t, map[string]string{lock: "", "code/modules/stdlib": "-> ../../stdlib", "stdlib/a": ""})
		refused(t, opts, lock+" was still there")
	}
}

func TestAnUnchangedTreeAsksGitOnlyForHead(t *testing.T) {
	dir, opts := site(t, map[string]string{"code/a": "a", "code/id.bak": "old", "code/key": pem("A"), ".gitignore": "key\n"})
	opts.Private = []string{dir + "/code/id"}
	shell(t, dir, "git init -q; git add .; git commit -qm all")
	time.Sleep(clockTick + 100*time.Millisecond) // so that the files' stat can be trusted
	first := take(t, opts)
	wrapGit(t, `echo "$6" >>`+dir+"/asked")
	second := take(t, opts)
	equal(t, shell(t, dir, "cat asked"), "rev-parse")
	equal(t, []any{second.Revision, second.Warnings, len(second.Warnings)}, []any{first.Revision, first.Warnings, 2})

	commit := shell(t, dir, `git update-ref HEAD $(git commit-tree -m other HEAD^{tree}); git rev-parse HEAD`)
	equal(t, take(t, opts).Commit, commit)
	write(t, dir, map[string]string{"code/id": pem("A")}) // and now the key is private
	equal(t, files(t, take(t, opts)), "a")
}
