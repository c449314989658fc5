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

	"bridge/internal/checkout"
)

const (
	// Folder holds the checkouts, in state_dir.
	Folder = "refs"
	// spare is how many checkouts are kept beside those that are pinned or in use.
	// They spare a second prepare, and tell what a host that had one still needs.
	spare     = 3
	readyFile = "ready" // written last; its time is that of the last use
)

// A Checkout is one commit's files. It never changes, and is not removed while it is open.
type Checkout struct {
	Commit string
	Dir    string // its own folder in state_dir, which has room for caches
	Top    string // the files, in Dir
	live   *Repository
	lent   []string // what git ignores in the live checkout
	lock   *os.File
}

// Open returns the checkout of a commit, and makes it if there is none. The caller closes it.
func (r *Repository) Open(ctx context.Context, commit string) (*Checkout, error) {
	lent, stamp, err := r.ignored(ctx)
	if err != nil {
		return nil, err
	}
	if r.Prepare != "" {
		stamp = r.Prepare
	} else if len(lent) > 0 {
		r.warnOfOtherModules(ctx, commit)
	}
	name := fmt.Sprintf("%.12s-%.3x", commit, sha256.Sum256([]byte(r.Top+"\x00"+stamp)))
	c := &Checkout{Commit: commit, Dir: filepath.Join(r.StateDir, Folder, name), live: r, lent: lent}
	c.Top = filepath.Join(c.Dir, "git", filepath.Base(r.Top))
	for deadline := time.Now().Add(prepareTimeout + time.Minute); time.Now().Before(deadline); {
		ready, err := c.try(ctx)
		if ready || err != nil {
			return c, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
	return nil, fmt.Errorf("another process is still making %s; find it with fuser, and end it", c.Dir)
}

// try takes the checkout if it is ready, and otherwise makes it, unless another
// process is doing so. Users share the lock on its folder, and a maker has it alone.
func (c *Checkout) try(ctx context.Context) (ready bool, err error) {
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return false, err
	}
	folder, err := os.Open(c.Dir)
	if err != nil {
		return false, nil // it has just been pruned
	}
	now := time.Now()
	isReady := func() bool { return os.Chtimes(filepath.Join(c.Dir, readyFile), now, now) == nil }
	if lock(folder, syscall.LOCK_SH) && isReady() {
		c.lock = folder
		return true, nil
	}
	defer folder.Close()
	if !lock(folder, syscall.LOCK_EX) || isReady() {
		return false, nil
	}
	if err := c.fill(ctx); err != nil {
		return false, errors.Join(err, os.RemoveAll(c.Dir))
	}
	return false, os.WriteFile(filepath.Join(c.Dir, readyFile), nil, 0o600)
}

// lock reports whether it could lock a folder, and that is still the one of its name.
func lock(folder *os.File, how int) bool {
	if syscall.Flock(int(folder.Fd()), how|syscall.LOCK_NB) != nil {
		return false
	}
	opened, _ := folder.Stat()
	named, _ := os.Stat(folder.Name())
	return os.SameFile(opened, named)
}

// Close lets the checkout be pruned.
func (c *Checkout) Close() error { return c.lock.Close() }

// Move returns where a path of the live checkout is in this one. A path outside
// the repository stays as it is, and so does one that git ignores, unless
// prepare has made it here.
func (c *Checkout) Move(path string) string {
	relative, within := c.live.Within(path)
	if !within {
		return path
	}
	moved := filepath.Join(c.Top, relative)
	isLent := slices.ContainsFunc(c.lent, func(name string) bool { return checkout.Within(name, relative) })
	_, err := os.Stat(moved)
	if err != nil && isLent && !strings.ContainsAny(relative, "*?[") {
		return path
	}
	return moved
}

// Unmove returns the path of the live checkout that one of this checkout stands for.
func (c *Checkout) Unmove(path string) string {
	if checkout.Within(c.Top, path) {
		return c.live.Top + strings.TrimPrefix(path, c.Top)
	}
	return path
}

// Place is Move for a path that has to be the checkout's own, even if nothing is there.
func (c *Checkout) Place(path string) string {
	if relative, within := c.live.Within(path); within {
		return filepath.Join(c.Top, relative)
	}
	return path
}

// Prune removes the checkouts that are not in use, apart from the few last used
// and the last used one of each commit to keep.
func Prune(stateDir string, keep []string) error {
	dirs, _ := filepath.Glob(filepath.Join(stateDir, Folder, "*-*"))
	used := map[string]time.Time{}
	for _, dir := range dirs {
		if info, err := os.Stat(filepath.Join(dir, readyFile)); err == nil {
			used[dir] = info.ModTime()
		}
	}
	slices.SortFunc(dirs, func(a, b string) int { return used[b].Compare(used[a]) })
	var problem error
	spared := 0
	for _, dir := range dirs {
		commit, _, _ := strings.Cut(filepath.Base(dir), "-")
		rest := slices.DeleteFunc(slices.Clone(keep), func(id string) bool { return strings.HasPrefix(id, commit) })
		switch {
		case len(rest) < len(keep):
			keep = rest
		case spared < spare && !used[dir].IsZero():
			spared++
		default:
			problem = errors.Join(problem, removeUnused(dir))
		}
	}
	return problem
}

func removeUnused(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return nil // another run was first
	}
	defer folder.Close()
	if !lock(folder, syscall.LOCK_EX) {
		return nil
	}
	err = os.Remove(filepath.Join(dir, readyFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.RemoveAll(dir)
}
