package refs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// patternMark matches what git would not take literally in a pattern.
var patternMark = regexp.MustCompile(`[*?[\\ ]`)

// findUntracked notes the live checkout's untracked files, and which of them the new checkout
// borrows. It borrows what git ignores, and the site's other repositories that lie inside this
// one, at the ref if they have it.
func (c *Checkout) findUntracked(ctx context.Context, t *Tree) error {
	r := c.live
	names, err := listed(ctx, r.Checkout, "ls-files", "-z", "--others", "--directory")
	for _, name := range names {
		c.untracked = append(c.untracked, filepath.Clean(name))
	}
	// r10k installed every untracked file of a deployed environment, so there all are borrowed,
	// ignored or not.
	if err == nil && len(names) > 0 && (r.deployment == nil || r.deployment.branch == "") {
		names, err = listed(ctx, r.Checkout, "ls-files", "-z", "--others", "--directory", "--ignored", "--exclude-standard")
	}
	c.lent = map[string]string{}
	for _, name := range names {
		c.lent[filepath.Clean(name)] = filepath.Join(r.Top, name)
	}
	delete(c.lent, ".r10k-deploy.json") // config_version would take the live commit from it
	for _, name := range r.inner {
		c.lent[name] = t.Move(filepath.Join(r.Top, name))
	}
	return err
}

// gaps returns those names of the live checkout that neither the commit nor the prepare command
// has put in this one. If both checkouts have a folder of that name, it goes on with the entries
// of the live folder.
func (c *Checkout) gaps(names []string) (gaps []string) {
	top, _ := filepath.EvalSymlinks(c.Top)
	for _, name := range names {
		folder, _ := filepath.EvalSymlinks(filepath.Join(c.Top, filepath.Dir(name)))
		own, err := os.Lstat(filepath.Join(c.Top, name))
		switch {
		case folder != filepath.Join(top, filepath.Dir(name)), filepath.Base(name) == ".git":
		case errors.Is(err, fs.ErrNotExist), c.seal.Links[name] != "":
			gaps = append(gaps, name)
		case err == nil && own.IsDir() && !slices.Contains(c.live.inner, name) && !c.installs(name):
			entries, _ := os.ReadDir(filepath.Join(c.live.Top, name))
			for _, entry := range entries {
				gaps = append(gaps, c.gaps([]string{filepath.Join(name, entry.Name())})...)
			}
		}
	}
	return gaps
}

// installs reports whether a folder is left to the prepare command, and so is not borrowed. That
// is so if the new checkout has the folder already, or if the live one holds modules from the
// Puppetfile.
func (c *Checkout) installs(name string) bool {
	info, err := os.Stat(filepath.Join(c.live.Top, name))
	if c.prepare == "" || err != nil || !info.IsDir() || slices.Contains(c.live.inner, name) {
		return false
	}
	if own, err := os.Lstat(filepath.Join(c.Top, name)); err == nil && own.IsDir() {
		return true
	}
	modules, err := os.ReadFile(filepath.Join(c.live.Top, "Puppetfile"))
	named := regexp.MustCompile(`['"/-]` + regexp.QuoteMeta(strings.ToValidUTF8(filepath.Base(name), "")) + `['"/]`)
	return err == nil && (name == "modules" || named.Match(modules))
}

// links returns the symlinks by which the checkout borrows from the live one, with their targets.
func (c *Checkout) links() map[string]string {
	links, state := map[string]string{}, c.live.eachWithin([]string{c.live.StateDir})
	for _, name := range c.gaps(slices.Collect(maps.Keys(c.lent))) {
		target := filepath.Join(c.live.Top, name)
		if text, err := os.Readlink(target); err == nil {
			target = c.redirected(name, text)
		} else if c.lent[name] != "" {
			target = c.lent[name]
		}
		if !isUnder(name, state) && !c.installs(name) {
			links[name] = target
		}
	}
	return links
}

// borrow creates those symlinks, and has git ignore them whatever the commit's .gitignore says.
func (c *Checkout) borrow() (err error) {
	var excluded []byte
	c.seal.Links = c.links()
	for name, target := range c.seal.Links {
		err = errors.Join(err, os.Symlink(target, filepath.Join(c.Top, name)))
		excluded = fmt.Appendf(excluded, "/%s\n", patternMark.ReplaceAllString(name, `\$0`))
	}
	return errors.Join(err, os.WriteFile(filepath.Join(c.Top, excludeFile), excluded, 0o644))
}

// Lent returns the symlinks that stand in the tree for files and folders of the live checkouts.
func (t *Tree) Lent() (links []string) {
	for _, c := range t.Checkouts {
		for name := range c.seal.Links {
			if _, err := os.Readlink(filepath.Join(c.live.Top, name)); err != nil {
				links = append(links, filepath.Join(c.Top, name))
			}
		}
	}
	return links
}
