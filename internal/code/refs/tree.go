package refs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"bridge/internal/code/checkout"
)

// A Tree is a site as of a ref: a checkout for each repository that has the ref.
type Tree struct {
	Checkouts   []*Checkout // in the order of their repositories
	Lacking     []string    // the repositories that do not have the ref, and stay live
	Uninstalled []string    // the Puppetfiles that the ref changes, but whose modules were not installed again
	all         Repositories
}

// Open returns the tree of a ref, which the caller closes. With merge, a branch is
// merged with each repository's live commit.
func (all Repositories) Open(ctx context.Context, ref string, merge bool) (*Tree, error) {
	targets, err := all.Resolve(ctx, ref)
	if err != nil {
		return nil, err
	}
	t := &Tree{all: all}
	for _, r := range all.innerFirst() {
		c := &Checkout{Target: targets[slices.Index(all, r)], live: r, ref: ref}
		if c.Commit == "" {
			t.Lacking = append(t.Lacking, r.Top)
			continue
		}
		if err := t.add(ctx, c, merge); err != nil {
			return nil, errors.Join(err, t.Close())
		}
	}
	slices.SortFunc(t.Checkouts, func(a, b *Checkout) int { return slices.Index(all, a.live) - slices.Index(all, b.live) })
	return t, nil
}

func (all Repositories) innerFirst() Repositories {
	return slices.SortedStableFunc(slices.Values(all), func(a, b *Repository) int { return len(b.Top) - len(a.Top) })
}

func (t *Tree) add(ctx context.Context, c *Checkout, merge bool) error {
	r := c.live
	if merge && c.Branch != "" {
		// Nothing is to be merged if the branch has all of the live commit.
		behind, err := r.Git(ctx, "rev-list", "-1", "--ignore-missing", "HEAD", "^"+c.Commit, "--")
		if err != nil {
			return err
		}
		if c.Onto = behind; behind != "" && r.contains(ctx, c.Commit) {
			r.Warn(fmt.Sprintf("%s is merged in %s already; to see what a pin or a kick of it would undo, plan its commit %.10s", c.ref, r.Top, c.Commit))
		}
	}
	if c.prepare = r.Prepare; c.prepare == "" && r.deployment != nil {
		c.prepare = r.installModules(ctx, c.Commit)
	}
	err := c.findUntracked(ctx, t)
	if err == nil {
		err = c.open(ctx)
	}
	if err != nil {
		return err
	}
	t.Checkouts = append(t.Checkouts, c)
	for _, warning := range c.seal.Warnings {
		r.Warn(fmt.Sprintf("preparing %s: %s", c.ref, warning))
	}
	if r.deployment != nil {
		return c.linkEnvironments()
	}
	if c.prepare == "" && len(c.lent) > 0 {
		differing, _ := c.differences(ctx, ":(glob)**/Puppetfile")
		if t.Uninstalled = append(t.Uninstalled, differing...); len(differing) > 0 {
			r.Warn(fmt.Sprintf("%.10s has another Puppetfile than %s, and its hosts get the modules that are installed there; set git.prepare to r10k puppetfile install", c.Commit, r.Top))
		}
	}
	return nil
}

func (r *Repository) contains(ctx context.Context, commit string) bool {
	_, err := r.Git(ctx, "merge-base", "--is-ancestor", commit, "HEAD")
	return err == nil
}

// Close lets the checkouts be pruned.
func (t *Tree) Close() (err error) {
	for _, c := range t.Checkouts {
		err = cmp.Or(err, c.lock.Close())
	}
	return err
}

// Repository returns the live checkout that this one stands for.
func (c *Checkout) Repository() string { return c.live.Top }

// differences returns the files that match some pathspecs and differ from the live commit, by
// their live paths.
func (c *Checkout) differences(ctx context.Context, pathspecs ...string) ([]string, error) {
	head, err := c.live.Head(ctx)
	if err != nil || head == "" || len(pathspecs) == 0 {
		return nil, err
	}
	files, err := listed(ctx, c.made(), append([]string{"diff-tree", "-r", "-z", "--name-only", head, "HEAD", "--"}, pathspecs...)...)
	for i, name := range files {
		files[i] = filepath.Join(c.live.Top, name)
	}
	return files, err
}

// Withheld returns the files whose changes in the ref have no effect, because they are always read
// live, as the inventory is.
func (t *Tree) Withheld(ctx context.Context) (files []string, _ error) {
	for _, c := range t.Checkouts {
		var pathspecs []string
		if c.live.staysLive() {
			pathspecs = []string{"."}
		}
		for _, name := range c.live.eachWithin(c.live.Live) {
			if holder, _ := checkout.Holding(filepath.Join(c.live.Top, name)); holder.Top != c.live.Top {
				name, _ = filepath.Rel(c.live.Top, holder.Top) // git tells only that a submodule has changed
			}
			pathspecs = append(pathspecs, ":(literal)"+name)
		}
		names, err := c.differences(ctx, pathspecs...)
		if err != nil {
			return nil, err
		}
		files = append(files, names...)
	}
	return files, nil
}
