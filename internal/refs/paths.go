package refs

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/checkout"
	"bridge/internal/sandbox"
)

// holder returns the checkout that stands for a live path, or nil.
func (t *Tree) holder(path string) *Checkout {
	for _, r := range t.all.innerFirst() {
		if r.HoldsAny([]string{path}) {
			if i := slices.IndexFunc(t.Checkouts, func(c *Checkout) bool { return c.live == r }); i >= 0 {
				return t.Checkouts[i]
			}
			return nil
		}
	}
	return nil
}

// deployed returns where a path lies in the folder of environments. The name of an environment
// is kept even if that is a link.
func (r *Repository) deployed(path string) (relative string, ok bool) {
	if r.deployment == nil || !filepath.IsAbs(path) {
		return "", false
	}
	for dir := filepath.Clean(path); dir != "/"; dir = filepath.Dir(dir) {
		if resolved, _ := filepath.EvalSymlinks(dir); resolved == r.deployment.dir {
			relative, _ = filepath.Rel(dir, path)
			return relative, true
		}
	}
	return "", false
}

// Move returns where the tree has a live path. A path outside the checkouts stays
// as it is, and so does one that git ignores, unless prepare has made it.
func (t *Tree) Move(path string) string {
	c := t.holder(path)
	if c == nil {
		return path
	}
	if relative, ok := c.live.deployed(path); ok {
		return filepath.Join(c.environments(), relative)
	}
	return c.move(path)
}

func (c *Checkout) move(path string) string {
	relative, within := c.live.Within(path)
	if !within {
		return path
	}
	moved := filepath.Join(c.Top, relative)
	_, err := os.Stat(moved)
	if err != nil && isUnder(relative, slices.Collect(maps.Keys(c.lent))) && !strings.ContainsAny(relative, "*?[") {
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

// Place is Move for a path that has to be the tree's own, even if nothing is there.
func (t *Tree) Place(path string) string {
	if c := t.holder(path); c != nil {
		if relative, within := c.live.Within(path); within {
			return filepath.Join(c.Top, relative)
		}
	}
	return path
}

// Grafts returns what shows a program the tree at the live paths.
func (t *Tree) Grafts() (grafts []sandbox.Graft) {
	for _, c := range t.Checkouts {
		grafts = append(grafts, c.graft())
	}
	slices.SortStableFunc(grafts, func(a, b sandbox.Graft) int { return len(a.At) - len(b.At) })
	return grafts
}

func (c *Checkout) graft() sandbox.Graft {
	r := c.live
	g := sandbox.Graft{At: r.Top, From: c.Top, Except: map[string]string{lentObjects: ".git/objects"}}
	live := slices.Concat(r.eachWithin(r.Live), r.eachWithin([]string{r.StateDir}), r.inner, c.seal.Borrowed)
	for _, name := range c.untracked {
		if c.hasRoomFor(name) {
			live = append(live, name)
		}
	}
	slices.Sort(live)
	for _, name := range live {
		if !isUnder(name, slices.Collect(maps.Keys(g.Except))) {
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
