package refs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"bridge/internal/checkout"
	"bridge/internal/program"
)

const prepareTimeout = 15 * time.Minute

// fill makes the checkout's files.
func (c *Checkout) fill(ctx context.Context) error {
	if err := os.RemoveAll(filepath.Dir(c.Top)); err != nil { // what a killed maker left
		return err
	}
	prepare := c.live.Prepare
	if err := clone(ctx, c.live.Checkout, c.Top, c.Commit, prepare == ""); err != nil {
		return err
	}
	if err := c.redirectLinks(ctx); err != nil {
		return err
	}
	if prepare == "" {
		return errors.Join(c.copyModes(), c.borrow())
	}
	if _, err := program.Run(ctx, c.Top, prepareTimeout, "sh", "-c", "exec >&2\n"+prepare); err != nil {
		return fmt.Errorf("git.prepare failed in the checkout of %.10s: %w", c.Commit, err)
	}
	return c.copyModes()
}

// clone checks a commit out into a new folder, and writes nothing to the live
// repository. If it has to be complete, it brings the submodules too.
func clone(ctx context.Context, live checkout.Checkout, top, commit string, complete bool) error {
	objects, err := live.Git(ctx, "rev-parse", "--path-format=absolute", "--git-path", "objects")
	if err != nil {
		return err
	}
	if _, err := live.Git(ctx, "clone", "--quiet", "--shared", "--no-checkout", "--", live.Top, top); err != nil {
		return err
	}
	// git does not share the objects of a shallow repository by itself.
	if err := os.WriteFile(filepath.Join(top, ".git/objects/info/alternates"), []byte(objects+"\n"), 0o600); err != nil {
		return err
	}
	made, _ := checkout.At(top)
	_, err = made.Git(ctx, "checkout", "--quiet", "--force", "--detach", commit, "--")
	if err != nil || !complete {
		return err
	}
	if filtered, _ := made.Git(ctx, "ls-files", "--", ":(attr:filter=git-crypt)", ":(attr:filter=lfs)", ":(attr:filter=crypt)"); filtered != "" {
		first, _, _ := strings.Cut(filtered, "\n")
		return fmt.Errorf("git stores %s through a filter, which a new checkout lacks; set git.prepare to a command that unlocks or fetches such files", first)
	}
	listing, err := made.Git(ctx, "ls-files", "--stage", "-z")
	for row := range strings.SplitSeq(listing, "\x00") {
		about, name, _ := strings.Cut(row, "\t")
		fields := strings.Fields(about)
		if len(fields) == 3 && fields[0] == "160000" {
			module, found := checkout.At(filepath.Join(live.Top, name))
			if !found {
				return fmt.Errorf("%s has not checked out the submodule %s; do so there, or set git.prepare to git submodule update --init", live.Top, name)
			}
			err = errors.Join(err, clone(ctx, module, filepath.Join(top, name), fields[1], true))
		}
	}
	return err
}

// redirectLinks mends the committed symlinks that depend on where the checkout is.
// A relative link out of the repository would dangle, and an absolute link into it
// would lead to the live code.
func (c *Checkout) redirectLinks(ctx context.Context) error {
	made, _ := checkout.At(c.Top)
	listing, err := made.Git(ctx, "ls-files", "--stage", "-z")
	for row := range strings.SplitSeq(listing, "\x00") {
		about, name, _ := strings.Cut(row, "\t")
		if !strings.HasPrefix(about, "120000 ") {
			continue
		}
		link := filepath.Join(c.Top, name)
		was, _ := os.Readlink(link)
		target := was
		if filepath.IsAbs(was) {
			target = c.Move(was)
		} else if !filepath.IsLocal(filepath.Join(filepath.Dir(name), was)) {
			target, _ = filepath.Rel(filepath.Dir(link), c.Move(filepath.Join(c.live.Top, filepath.Dir(name), was)))
		}
		if target != was {
			_, notMarked := made.Git(ctx, "update-index", "--skip-worktree", "--", name) // so that the revision is not dirty
			err = errors.Join(err, notMarked, os.Remove(link), os.Symlink(target, link))
		}
	}
	return err
}

// warnOfOtherModules warns if a commit will borrow modules that were installed for another Puppetfile.
func (r *Repository) warnOfOtherModules(ctx context.Context, commit string) {
	if differing, _ := r.Git(ctx, "diff-tree", "-r", "--name-only", "HEAD", commit, "--", ":(glob)**/Puppetfile"); differing != "" {
		r.Warn(fmt.Sprintf("%.10s has another Puppetfile than %s, and its hosts get the modules that are installed there; set git.prepare to r10k puppetfile install", commit, r.Top))
	}
}

// copyModes gives files the modes that they have in the live checkout. git keeps
// only whether a file is executable, and a mode that differs counts as a change.
func (c *Checkout) copyModes() error {
	return filepath.WalkDir(c.Top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		own, err := entry.Info()
		live, missing := os.Lstat(c.live.Top + strings.TrimPrefix(path, c.Top))
		const kept = fs.ModeType | 0o100
		if err != nil || missing != nil || own.Mode().Type() == fs.ModeSymlink || own.Mode()&kept != live.Mode()&kept {
			return err
		}
		return os.Chmod(path, live.Mode().Perm())
	})
}

// ignored returns the files and folders that git ignores in the live checkout,
// and a text that changes when borrow would give something else.
func (r *Repository) ignored(ctx context.Context) (names []string, stamp string, _ error) {
	listing, err := r.Git(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	for name := range strings.FieldsFuncSeq(listing, func(c rune) bool { return c == 0 }) {
		name = filepath.Clean(name)
		names = append(names, name)
		info, err := os.Lstat(filepath.Join(r.Top, name))
		if err == nil && !r.isPrivate(name) {
			stamp += name + "\x00"
			if !info.IsDir() {
				stamp += fmt.Sprintln(info.Mode(), info.Size(), info.ModTime().UnixNano())
			}
		}
	}
	return names, stamp, err
}

func (r *Repository) isPrivate(name string) bool {
	return slices.ContainsFunc(r.Private, func(path string) bool {
		relative, within := r.Within(path)
		return within && checkout.Within(relative, name)
	})
}

// borrow gives the checkout what git ignores in the live one, such as the modules
// that r10k installed: a link to each folder, and a copy of each file.
func (c *Checkout) borrow() error {
	var excluded strings.Builder
	for _, name := range c.lent {
		from, to := filepath.Join(c.live.Top, name), filepath.Join(c.Top, name)
		// The commit may have the name itself, or lack its folder, or have a link in that one's place.
		folder, _ := filepath.EvalSymlinks(filepath.Dir(to))
		top, _ := filepath.EvalSymlinks(c.Top)
		_, err := os.Lstat(to)
		if err == nil || folder != filepath.Join(top, filepath.Dir(name)) || c.live.isPrivate(name) {
			continue
		}
		if err := lend(from, filepath.Join(folder, filepath.Base(name))); err != nil {
			return err
		}
		fmt.Fprintf(&excluded, "/%s\n", name)
	}
	if err := os.MkdirAll(filepath.Join(c.Top, ".git/info"), 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(c.Top, ".git/info/exclude"), []byte(excluded.String()), 0o600)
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
