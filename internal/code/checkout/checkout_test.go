package checkout

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func shell(t *testing.T, dir, script string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", `git() { command git -c user.name=t -c user.email=t@localhost -c protocol.file.allow=always "$@"; }; `+script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// checkouts makes a repository with two commits and a submodule, a worktree of
// it, and a link to a release.
func checkouts(t *testing.T) string {
	dir := t.TempDir()
	shell(t, dir, `git init -q lib; cd lib; for v in a b; do echo $v >f; git add f; git commit -qm $v; done; cd ..
		git init -q site; cd site; mkdir pillar; git submodule -q add ../lib pillar/lib
		for v in a b; do echo $v >hosts; git add .; git commit -qm $v; done
		git worktree add -q --detach ../tree; cd ..; mkdir 1 2; ln -s 1 current`)
	return dir
}

func TestAWatchSeesWhatLandsWhileItsPathsAreRead(t *testing.T) {
	dir := checkouts(t)
	for _, c := range []struct{ path, change, want string }{
		{"site/hosts", "git -C lib checkout -q HEAD~", ""},
		{"site/hosts", "cd site; git checkout -q HEAD~; git checkout -q -", "site"},
		{"site/hosts", "git -C site/pillar/lib checkout -q HEAD~", ""},
		{"site/pillar", "git -C site/pillar/lib checkout -q -", "site/pillar/lib"},
		{"tree/hosts", "git -C tree reset -q --hard HEAD~", "tree"},
		{"current", "ln -sfn 2 current", "current"},
	} {
		w, err := Begin(t.Context(), []string{"", filepath.Join(dir, c.path)})
		if err != nil {
			t.Fatal(err)
		}
		shell(t, dir, c.change)
		if moved, err := w.Moved(t.Context()); err != nil || strings.TrimPrefix(moved, dir+"/") != c.want {
			t.Errorf("after %s: %q moved (%v), want %q", c.change, moved, err, c.want)
		}
	}
}

func TestALockIsWaitedForAndThenRefused(t *testing.T) {
	dir := checkouts(t)
	defer func(wait time.Duration) { LockWait = wait }(LockWait)
	for path, lock := range map[string]string{
		"site/hosts": "site/.git/index.lock", "tree": "site/.git/worktrees/tree/index.lock", "site/pillar": "site/.git/modules/pillar/lib/index.lock",
	} {
		paths := []string{filepath.Join(dir, path)}
		shell(t, dir, "touch "+lock)
		LockWait = 0
		if _, err := Begin(t.Context(), paths); err == nil || !strings.Contains(err.Error(), lock) {
			t.Errorf("%s gave %v", lock, err)
		}
		LockWait = time.Minute
		time.AfterFunc(30*time.Millisecond, func() { os.Remove(filepath.Join(dir, lock)) })
		_, err := Begin(t.Context(), paths)
		if _, statErr := os.Stat(filepath.Join(dir, lock)); err != nil || statErr == nil {
			t.Errorf("%s was not waited for: %v", lock, err)
		}
	}
}
