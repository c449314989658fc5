package refs

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	// Folder is the folder of state_dir that holds the checkouts.
	Folder = "refs"
	// spare is how many checkouts are kept beside those that are pinned or in use. Keeping one
	// saves preparing it again, and lets a host that last had its code be sent only the
	// difference.
	spare = 3
)

// A Checkout is one commit's files. It never changes, and is not removed while it is open.
type Checkout struct {
	Target
	Onto string // the live commit that it is merged with, if any
	Dir  string // its own folder in state_dir, which has room for caches
	Top  string // the files, in Dir

	live      *Repository
	ref       string
	prepare   string
	lent      map[string]string // what it borrows from the live checkout, by name, and where that is
	untracked []string          // everything that git does not track in the live checkout
	seal      seal
	lock      *os.File
}

// open reuses an intact checkout of the same commit, or else makes one. Each is made in a new
// folder, so bridge never waits for another process, and never shares a folder with a program that
// such a process left running.
func (c *Checkout) open(ctx context.Context) error {
	r := c.live
	name := fmt.Sprintf("%.12s-%.3x-", c.Commit, sha256.Sum256(fmt.Append(nil, []string{r.Top, c.Onto, c.Branch, c.prepare})))
	if c.Onto != "" {
		name = "merge" + name // Prune must not take it for the checkout of a pinned commit
	}
	for _, dir := range lastUsedFirst(r.StateDir) {
		if strings.HasPrefix(filepath.Base(dir), name) && c.take(dir) {
			if c.isCurrent() && c.isWhole(ctx) {
				return nil
			}
			c.lock.Close()
		}
	}
	if err := c.takeNew(name); err != nil {
		return fmt.Errorf("cannot make a checkout of %s: %w; whoever runs bridge must be able to write to %s", c.ref, err, filepath.Join(r.StateDir, Folder))
	}
	if err := c.fill(ctx); err != nil {
		return errors.Join(err, os.RemoveAll(c.Dir), c.lock.Close())
	}
	return nil
}

// take makes dir the checkout's folder and takes a shared lock on it. It reports false if dir is
// another user's, or is being removed.
func (c *Checkout) take(dir string) bool {
	c.Dir, c.Top = dir, filepath.Join(dir, "git", filepath.Base(c.live.Top))
	c.lock = lock(dir, syscall.LOCK_SH)
	return c.lock != nil
}

func (c *Checkout) takeNew(name string) error {
	parent := filepath.Join(c.live.StateDir, Folder)
	if err := os.MkdirAll(c.live.StateDir, 0o700); err != nil {
		return err
	}
	if info, err := os.Stat(c.live.StateDir); err == nil && os.Mkdir(parent, 0o700) == nil {
		_ = os.Chmod(parent, info.Mode()) // operators who share state_dir share this too
	}
	for range 3 {
		dir, err := os.MkdirTemp(parent, name)
		if err != nil || c.take(dir) {
			return err
		}
	}
	return errors.New("its folder is removed as soon as it is made")
}

// lock opens and locks a folder without waiting, or returns nil. A shared lock is taken only on a
// folder that the user owns.
func lock(dir string, how int) *os.File {
	folder, err := os.Open(dir)
	if err != nil {
		return nil
	}
	if syscall.Flock(int(folder.Fd()), how|syscall.LOCK_NB) == nil {
		opened, _ := folder.Stat()
		named, _ := os.Stat(dir) // it may have been pruned meanwhile
		if os.SameFile(opened, named) && (how == syscall.LOCK_EX || int(named.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()) {
			return folder
		}
	}
	folder.Close()
	return nil
}

func lastUsedFirst(stateDir string) (dirs []string) {
	entries, _ := os.ReadDir(filepath.Join(stateDir, Folder))
	used := map[string]time.Time{}
	for _, entry := range entries {
		dir := filepath.Join(stateDir, Folder, entry.Name())
		dirs, used[dir] = append(dirs, dir), lastUse(dir)
	}
	slices.SortFunc(dirs, func(a, b string) int { return used[b].Compare(used[a]) })
	return dirs
}

// Prune removes the checkouts that are not in use. It leaves the most recently used checkout of
// each commit in keep, and a few others.
func Prune(stateDir string, keep []string) error {
	var problem error
	spared := 0
	for _, dir := range lastUsedFirst(stateDir) {
		commit, _, _ := strings.Cut(filepath.Base(dir), "-")
		rest := slices.DeleteFunc(slices.Clone(keep), func(id string) bool { return strings.HasPrefix(id, commit) })
		switch {
		case lastUse(dir).IsZero():
			problem = errors.Join(problem, removeUnused(dir))
		case len(rest) < len(keep):
			keep = rest
		case spared < spare:
			spared++
		default:
			problem = errors.Join(problem, removeUnused(dir))
		}
	}
	return problem
}

func removeUnused(dir string) error {
	folder := lock(dir, syscall.LOCK_EX)
	if folder == nil {
		return nil
	}
	defer folder.Close()
	err := os.Remove(filepath.Join(dir, sealFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.RemoveAll(dir); !errors.Is(err, syscall.ENOTEMPTY) { // a prepare that outlived its bridge still writes there
		return err
	}
	return nil
}
