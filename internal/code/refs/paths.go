package refs

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/code/checkout"
	"bridge/internal/system/sandbox"
)

// holder returns the checkout that stands for a live path, or nil. If the path leads to none
// of the repositories, it may still pass through a symlink of one.
func (t *Tree) holder(path string) *Checkout {
	all := t.all.innerFirst()
	at := slices.IndexFunc(all, func(r *Repository) bool { return r.HoldsAny([]string{path}) })
	for _, c := range t.Checkouts {
		if _, passes := c.live.spelled(path); at < 0 && passes || at >= 0 && c.live == all[at] {
			return c
		}
	}
	return nil
}

// deployed returns a path relative to the folder of environments. It reports false for a path
// outside that folder, or in an environment from another repository. An environment that is a
// symlink keeps its own name.
func (r *Repository) deployed(path string) (relative string, ok bool) {
	if r.deployment == nil || !filepath.IsAbs(path) {
		return "", false
	}
	for dir := filepath.Clean(path); dir != "/"; dir = filepath.Dir(dir) {
		if resolved, _ := filepath.EvalSymlinks(dir); resolved == r.deployment.dir {
			relative, _ = filepath.Rel(dir, path)
			name, _, _ := strings.Cut(relative, "/")
			same, exists := r.deployment.same[name]
			return relative, same || !exists
		}
	}
	return "", false
}

// Move returns the path in the tree that stands for a live path. A path outside the repositories
// is returned as it is, and so is an untracked one that the checkout lacks.
func (t *Tree) Move(path string) string {
	c := t.holder(path)
	if c == nil || slices.ContainsFunc(t.Checkouts, func(c *Checkout) bool { return checkout.Within(c.Dir, path) }) {
		return path
	}
	if relative, ok := c.live.deployed(path); ok {
		return filepath.Join(c.environments(), relative)
	}
	relative, _ := c.live.spelled(path)
	moved := filepath.Join(c.Top, relative)
	if _, err := os.Lstat(moved); err != nil && isUnder(relative, c.untracked) && !strings.ContainsAny(relative, "*?[") {
		return path
	}
	return moved
}

// Unmove returns the live path that one of the tree stands for.
func (t *Tree) Unmove(path string) string {
	for _, c := range t.Checkouts {
		if checkout.Within(c.Top, path) {
			return c.live.Top + strings.TrimPrefix(path, c.Top)
		}
		if checkout.Within(c.environments(), path) {
			return c.live.deployment.dir + strings.TrimPrefix(path, c.environments())
		}
	}
	return path
}

// Places returns every name that a live path has in the checkouts, even if nothing is there.
func (t *Tree) Places(path string) (places []string) {
	for _, c := range t.Checkouts {
		for _, name := range c.live.eachWithin([]string{path}) {
			places = append(places, filepath.Join(c.Top, name))
		}
	}
	return places
}

// Grafts returns the mounts that show a program the tree at the live paths.
func (t *Tree) Grafts() (grafts []sandbox.Graft) {
	for _, c := range t.Checkouts {
		if !c.live.staysLive() {
			grafts = append(grafts, c.graft())
		}
	}
	slices.SortStableFunc(grafts, func(a, b sandbox.Graft) int { return len(a.At) - len(b.At) })
	return grafts
}

func (c *Checkout) graft() sandbox.Graft {
	r := c.live
	g := sandbox.Graft{At: r.Top, From: c.Top, Except: map[string]string{lentObjects: ".git/objects"}}
	live := slices.Concat(r.eachWithin(r.Live), r.eachWithin([]string{r.StateDir}), r.inner, c.gaps(c.untracked))
	slices.Sort(live)
	for _, name := range live {
		above := name
		for above != "." && g.Except[above] == "" {
			above = filepath.Dir(above)
		}
		if above == "." {
			g.Except[name] = name
		}
	}
	if d := r.deployment; d != nil {
		for name, same := range d.same {
			if dir, err := filepath.EvalSymlinks(filepath.Join(d.dir, name)); same && err == nil && dir != r.Top {
				g.Also = append(g.Also, dir)
			}
		}
	}
	return g
}
