package refs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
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
	if err := errors.Join(c.copyModes(), c.borrow()); err != nil {
		return err
	}
	return c.writeSeal(ctx)
}

// redirectLinks mends the committed symlinks that depend on where the checkout is.
// A relative link out of the repository would dangle, and an absolute link into it
// would lead to the live code.
func (c *Checkout) redirectLinks(ctx context.Context) error {
	links, err := entriesOf(ctx, c.made(), linkMode)
	for _, entry := range links {
		link, folder := filepath.Join(c.Top, entry.name), filepath.Dir(entry.name)
		was, _ := os.Readlink(link)
		target := was
		if filepath.IsAbs(was) {
			target = c.move(was)
		} else if !filepath.IsLocal(filepath.Join(folder, was)) {
			// It climbs to the root from either place, since programs see the checkout at the live path.
			up := strings.Count(link+c.live.Top, "/")
			target = strings.Repeat("../", up) + c.move(filepath.Join(c.live.Top, folder, was))[1:]
		}
		if target != was {
			_, notMarked := c.made().Git(ctx, "update-index", "--skip-worktree", "--", entry.name) // so that the revision is not dirty
			err = errors.Join(err, notMarked, os.Remove(link), os.Symlink(target, link))
		}
	}
	return err
}

// copyModes gives files the modes and the owners that they have in the live checkout. git keeps
// only whether a file is executable, and a mode that differs counts as a change.
func (c *Checkout) copyModes() error {
	return walk(c.Top, func(path string, own fs.FileInfo) error {
		live, missing := os.Lstat(c.live.Top + strings.TrimPrefix(path, c.Top))
		const kept = fs.ModeType | 0o100
		if missing != nil || own.Mode().Type() == fs.ModeSymlink || own.Mode()&kept != live.Mode()&kept || own.Name() == ".git" {
			return nil //nolint:nilerr // it has no counterpart
		}
		was, owner := own.Sys().(*syscall.Stat_t), live.Sys().(*syscall.Stat_t)
		if was.Uid != owner.Uid || was.Gid != owner.Gid {
			uid := int(owner.Uid)
			if _, err := os.Lstat(filepath.Join(path, ".git")); err == nil {
				uid = -1 // git works only in its user's own checkout
			}
			_ = os.Chown(path, uid, int(owner.Gid)) // without root, it stays the user's
		}
		return os.Chmod(path, live.Mode().Perm())
	})
}

// findLent notes what the live checkout has beside its commit, and returns a text that changes when
// borrow would give something else. An inner repository is taken from where a tree has it.
func (c *Checkout) findLent(ctx context.Context, t *Tree) (stamp string, _ error) {
	r := c.live
	names, err := listed(ctx, r.Checkout, "ls-files", "-z", "--others", "--directory")
	for _, name := range names {
		c.untracked = append(c.untracked, filepath.Clean(name))
	}
	// In a deployed environment all of that is r10k's, whether or not git ignores it.
	if err == nil && len(names) > 0 && (r.deployment == nil || r.deployment.branch == "") {
		names, err = listed(ctx, r.Checkout, "ls-files", "-z", "--others", "--directory", "--ignored", "--exclude-standard")
	}
	c.lent = map[string]string{}
	for _, name := range append(names, r.inner...) {
		c.lent[filepath.Clean(name)] = t.Move(filepath.Join(r.Top, name))
	}
	for _, name := range c.borrowable() {
		stamp += name + "\x00" + c.lent[name] + "\x00"
		if info, err := os.Lstat(c.lent[name]); err == nil && !info.IsDir() {
			stamp += fmt.Sprintln(info.Mode(), info.Size(), info.ModTime().UnixNano())
		}
	}
	return stamp, err
}

// borrowable returns what is lent and not private. A checkout that is prepared takes only the site's other repositories.
func (c *Checkout) borrowable() []string {
	private := c.live.eachWithin(c.live.Private)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.lent)), func(name string) bool {
		return isUnder(name, private) || c.prepare != "" && !slices.Contains(c.live.inner, name)
	})
}

// hasRoomFor reports whether the checkout lacks a name, and has a real folder for it.
func (c *Checkout) hasRoomFor(name string) bool {
	folder, _ := filepath.EvalSymlinks(filepath.Join(c.Top, filepath.Dir(name)))
	top, _ := filepath.EvalSymlinks(c.Top)
	_, err := os.Lstat(filepath.Join(c.Top, name))
	return errors.Is(err, fs.ErrNotExist) && folder == filepath.Join(top, filepath.Dir(name))
}

// borrow gives the checkout what git ignores in the live one, such as the modules
// that r10k installed: a link to each folder, and a copy of each file.
func (c *Checkout) borrow() error {
	var excluded strings.Builder
	for _, name := range c.borrowable() {
		if !c.hasRoomFor(name) {
			continue
		}
		folder, _ := filepath.EvalSymlinks(filepath.Join(c.Top, filepath.Dir(name)))
		if err := lend(c.lent[name], filepath.Join(folder, filepath.Base(name))); err != nil {
			return err
		}
		c.seal.Borrowed = append(c.seal.Borrowed, name)
		fmt.Fprintf(&excluded, "/%s\n", name)
	}
	return os.WriteFile(filepath.Join(c.Top, ".git/info/exclude"), []byte(excluded.String()), 0o644)
}

func lend(from, to string) error {
	info, err := os.Lstat(from)
	switch {
	case err != nil:
		return err
	case info.Mode().IsRegular():
		data, err := os.ReadFile(from)
		if err != nil {
			return err
		}
		return errors.Join(os.WriteFile(to, data, 0o600), os.Chmod(to, info.Mode().Perm()))
	case info.IsDir() || info.Mode().Type() == fs.ModeSymlink:
		link, _ := filepath.Rel(filepath.Dir(to), from) // hosts get the target of a relative link
		return os.Symlink(link, to)
	}
	return nil
}
