package bundle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sourcegraph/conc/iter"

	"bridge/internal/code/checkout"
	"bridge/internal/text/plain"
)

// A Sign is a reason to think that a file which git does not track is private.
type Sign string

// The signs. A file has the first that applies.
const (
	HoldsKey   Sign = "holds a private key"
	Restricted Sign = "is less readable than the code around it"
	Ignored    Sign = "is ignored by git"

	exit Sign = "links to what is restricted"
)

// Suspects returns the files of guarded sources that have a Sign.
func (s *Snapshot) Suspects() (map[string]Sign, error) {
	x, err := s.index()
	if err != nil {
		return nil, err
	}
	signs := map[string]Sign{}
	for _, e := range x.entries {
		if e.Sign != "" {
			signs[e.Path] = e.Sign
		}
	}
	return signs, nil
}

// Exits returns the links that were kept because of Source.KeepsExits.
func (s *Snapshot) Exits() (names []string) {
	signs, _ := s.Suspects() // any use of the tree reports the error
	for name, sign := range signs {
		if sign == exit {
			names = append(names, name)
		}
	}
	return names
}

// gitView answers for the checkouts of a scan, and asks git once about each.
type gitView struct {
	ctx      context.Context
	tracked  map[string]map[string]bool // by the top of a checkout
	holders  map[string]checkout.Checkout
	problems []error
}

// holding returns the checkout that holds a folder. Its Top is empty if none does.
func (g *gitView) holding(dir string) checkout.Checkout {
	c, known := g.holders[dir]
	if !known {
		c, _ = checkout.Holding(dir)
		g.holders[dir] = c
	}
	return c
}

func (g *gitView) tracks(file string) bool {
	c := g.holding(filepath.Dir(file))
	if c.Top != "" && g.tracked[c.Top] == nil {
		files, err := c.Tracked(g.ctx)
		g.problems, g.tracked[c.Top] = append(g.problems, err), map[string]bool{}
		for _, name := range files {
			g.tracked[c.Top][name] = true
		}
	}
	return g.tracked[c.Top][file]
}

// ignored returns the files and folders that some checkouts ignore.
func (g *gitView) ignored(checkouts []checkout.Checkout) map[string]bool {
	lists, err := iter.MapErr(checkouts, func(c *checkout.Checkout) ([]string, error) { return c.Ignored(g.ctx) })
	g.problems = append(g.problems, err)
	ignored := map[string]bool{}
	for _, name := range slices.Concat(lists...) {
		ignored[name] = true
	}
	return ignored
}

// markUntracked gives entries their Sign, and warns of the private keys that ship all the same.
func markUntracked(ctx context.Context, found *scanner, sources []Source, entries []entry) error {
	git := &gitView{ctx: ctx, tracked: map[string]map[string]bool{}, holders: map[string]checkout.Checkout{}}
	var ignored map[string]bool
	var shippedKeys []string
	for _, source := range sources {
		if source.Guarded && ignored == nil {
			ignored = git.ignored(found.checkouts)
		}
		own := ofSource(entries, source.As)
		readers, usual := readersOf(own)
		for i, e := range own {
			switch {
			case !e.Mode.IsRegular():
			case e.Key != "" && !git.tracks(e.source):
				if source.Guarded {
					own[i].Sign = HoldsKey
				} else if git.holding(filepath.Dir(e.source)).Top != "" {
					shippedKeys = append(shippedKeys, e.source)
				}
			case !source.Guarded:
			case usual&^readers[e.Path] != 0 && !git.tracks(e.source):
				own[i].Sign = Restricted
			case isUnder(ignored, e.source, own[0].source) || isUnder(ignored, e.via, own[0].source):
				own[i].Sign = Ignored
			}
		}
	}
	err := errors.Join(git.problems...)
	if len(shippedKeys) > 0 && err == nil {
		found.warn("every host receives the private key in %s, which git ignores or does not track; move it out of the code, or commit it if it is no secret", plain.Some(shippedKeys))
	} else if len(shippedKeys) > 0 {
		return fmt.Errorf("%s holds a private key, and %w", shippedKeys[0], err)
	}
	return err
}

// ofSource returns the entries of one source, of which the first is its folder.
func ofSource(entries []entry, as string) []entry {
	first := slices.IndexFunc(entries, func(e entry) bool { return e.Path == as })
	end := first + 1
	for end < len(entries) && strings.HasPrefix(entries[end].Path, as+"/") {
		end++
	}
	return entries[first:end]
}

// isUnder reports whether a file, or a folder above it, is in a set. The top of the code and what
// is above it do not count, since code may merely lie inside some checkout that ignores it all.
func isUnder(set map[string]bool, file, top string) bool {
	for ; len(set) > 0 && file != "" && !checkout.Within(file, top); file = filepath.Dir(file) {
		if set[file] {
			return true
		}
	}
	return false
}

// readersOf returns, for each entry of a source, whether the group and others may read it, given
// the folders above it. usual is the most common answer among the source's manifests.
func readersOf(entries []entry) (readers map[string]fs.FileMode, usual fs.FileMode) {
	const both = 0o044
	readers = map[string]fs.FileMode{entries[0].Path: both}
	manifests := map[fs.FileMode]int{}
	for _, e := range entries[1:] {
		may := e.Mode & both
		if e.Mode.IsDir() {
			may = e.Mode << 2 & both
		}
		may &= readers[path.Dir(e.Path)]
		readers[e.Path] = may
		if path.Ext(e.Path) == ".pp" {
			manifests[may]++
			if n := manifests[may]; n > manifests[usual] || n == manifests[usual] && may > usual {
				usual = may
			}
		}
	}
	return readers, usual
}
