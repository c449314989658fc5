// Package checkout tells whether git is changing a folder, and which commit the
// folder holds.
package checkout

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// LockWait is how long git may take to finish with a checkout.
var LockWait = 5 * time.Second

// A Checkout is a git working tree, as it was when it was found.
type Checkout struct {
	Top    string // with no symlink in it
	gitDir string
	index  version
}

// A version identifies one state of git's index. git writes the index after it has changed the
// working tree's files.
type version struct {
	inode   uint64
	changed int64
}

// At returns the checkout whose top is a folder, if there is one.
func At(top string) (Checkout, bool) {
	c := Checkout{Top: top, gitDir: filepath.Join(top, ".git")}
	info, err := os.Stat(c.gitDir)
	if err != nil {
		return Checkout{}, false
	}
	if info.Mode().IsRegular() { // in a submodule or a worktree, it names the real folder
		text, _ := os.ReadFile(c.gitDir)
		dir, ok := strings.CutPrefix(strings.TrimSpace(string(text)), "gitdir: ")
		if !ok {
			return Checkout{}, false
		}
		c.gitDir = dir
		if !filepath.IsAbs(dir) {
			c.gitDir = filepath.Join(top, dir)
		}
	}
	var st unix.Stat_t
	if unix.Stat(filepath.Join(c.gitDir, "index"), &st) == nil {
		c.index = version{st.Ino, st.Ctim.Nano()}
	}
	return c, true
}

// Holding returns the innermost checkout that holds a path with no symlink in it.
func Holding(path string) (Checkout, bool) {
	for {
		c, ok := At(path)
		if ok || path == filepath.Dir(path) {
			return c, ok
		}
		path = filepath.Dir(path)
	}
}

// String returns the checkout's folder and the version of its index, so it changes whenever git
// changes the checkout.
func (c Checkout) String() string { return fmt.Sprint(c.Top, c.index) }

// Await waits until git has finished with the checkout, for LockWait at most.
// It reports whether it had to wait.
func (c Checkout) Await(ctx context.Context) (waited bool, err error) {
	lock, deadline := filepath.Join(c.gitDir, "index.lock"), time.Now().Add(LockWait)
	for {
		if _, err := os.Lstat(lock); err != nil {
			return waited, nil
		}
		if time.Now().After(deadline) {
			return true, fmt.Errorf("git is changing %s, which may hold parts of two commits: %s was still there after %s; run again when git has finished, or if no git is running, remove that file and look at git status", c.Top, lock, LockWait)
		}
		if err := sleep(ctx, 20*time.Millisecond); err != nil {
			return true, err
		}
		waited = true
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
