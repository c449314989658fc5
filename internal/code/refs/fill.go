package refs

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// fill makes the checkout's files.
func (c *Checkout) fill(ctx context.Context) error {
	c.seal = seal{}
	made := clone{c.made(), c.live.Checkout}
	err := made.checkOut(ctx, cmp.Or(c.Onto, c.Commit), c.branchName())
	if err == nil && c.Onto != "" {
		err = made.merge(ctx, c.ref, c.Commit)
	}
	if err == nil && c.live.Prepare == "" {
		err = made.complete(ctx)
	}
	if err == nil {
		err = c.redirectLinks(ctx)
	}
	if err == nil && c.prepare != "" {
		err = c.runPrepare(ctx)
	}
	if err != nil {
		return err
	}
	// .git/config gets the mode of the live one too, since it may hold a remote's password.
	if err := errors.Join(c.copyModes(), c.copyMode(filepath.Join(c.Top, ".git/config")), c.borrow()); err != nil {
		return err
	}
	return c.writeSeal(ctx)
}

// redirectLinks mends the committed symlinks that depend on where the checkout is.
func (c *Checkout) redirectLinks(ctx context.Context) error {
	links, err := entriesOf(ctx, c.made(), linkMode)
	for _, entry := range links {
		link := filepath.Join(c.Top, entry.name)
		was, _ := os.Readlink(link)
		if target := c.redirected(entry.name, was); target != was {
			notMarked := clone{c.made(), c.live.Checkout}.git(ctx, "update-index", "--skip-worktree", "--", entry.name) // so that the revision is not dirty
			err = errors.Join(err, notMarked, os.Remove(link), os.Symlink(target, link))
		}
	}
	return err
}

// redirected rewrites the target of a symlink so that it works both in the checkout and when the
// checkout is mounted at the live path. Otherwise a relative link out of the repository would
// dangle, and an absolute link into it would lead to the live code.
func (c *Checkout) redirected(name, target string) string {
	folder, live := filepath.Dir(name), target
	if !filepath.IsAbs(target) {
		if filepath.IsLocal(filepath.Join(folder, target)) {
			return target
		}
		live = filepath.Join(c.live.Top, folder, target)
	}
	if own, ok := c.live.spelled(live); ok {
		target, _ = filepath.Rel(folder, own)
	} else if live != target {
		target = strings.Repeat("../", strings.Count(filepath.Join(c.Top, name, c.live.Top), "/")) + live[1:]
	}
	return target
}

// copyModes gives files the modes and the owners that they have in the live checkout. git keeps
// only whether a file is executable, and a mode that differs counts as a change.
func (c *Checkout) copyModes() error {
	return walk(c.Top, func(path string, _ fs.FileInfo) error { return c.copyMode(path) })
}

func (c *Checkout) copyMode(path string) error {
	own, err := os.Lstat(path)
	live, missing := os.Lstat(c.live.Top + strings.TrimPrefix(path, c.Top))
	const kept = fs.ModeType | 0o100
	if err != nil || missing != nil || own.Mode().Type() == fs.ModeSymlink || own.Mode()&kept != live.Mode()&kept || own.Name() == ".git" {
		return err
	}
	was, owner := own.Sys().(*syscall.Stat_t), live.Sys().(*syscall.Stat_t)
	if was.Uid != owner.Uid || was.Gid != owner.Gid {
		uid := int(owner.Uid)
		if _, err := os.Lstat(filepath.Join(path, ".git")); err == nil {
			uid = -1 // git works only in its user's own checkout
		}
		_ = os.Chown(path, uid, int(owner.Gid)) // without root this fails, and the file stays the user's
	}
	if own.Mode().Perm() == live.Mode().Perm() {
		return nil
	}
	return os.Chmod(path, live.Mode().Perm())
}
