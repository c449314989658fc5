package bundle

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"bridge/internal/code/checkout"
)

// head returns the commit that is checked out in a folder, or "".
func head(ctx context.Context, dir string) (string, error) {
	dir, err := realPath(dir)
	if err != nil {
		return "", err
	}
	if c, ok := checkout.Holding(dir); ok {
		return c.Head(ctx)
	}
	return "", nil
}

func (s *summary) revision() string {
	switch {
	case s.Commit == "":
		return s.Hash[:8]
	case s.Dirty:
		return s.Commit[:10] + "-dirty/" + s.Hash[:8]
	}
	return s.Commit[:10] + "/" + s.Hash[:8]
}

// askGit finds out whether the entries that ship differ from the commit, and
// which of them look private and are not tracked.
func (s *summary) askGit(ctx context.Context, found *scanner, sources []Source, shipped []entry) error {
	err := markUntracked(ctx, found, sources, shipped)
	c, ok := checkout.Holding(shipped[0].source)
	if ok && s.Head != "" && err == nil {
		err = s.compare(ctx, c, found, shipped)
	}
	if errors.Is(err, checkout.ErrNoAnswer) {
		found.warn("%v, so the revision names no commit and the files that git ignores count as code; run that command to see why", err)
		return nil
	}
	return err
}

func (s *summary) compare(ctx context.Context, c checkout.Checkout, found *scanner, shipped []entry) error {
	tracked, err := c.Tracked(ctx)
	if err != nil {
		return err
	}
	edits, err := c.Edits(ctx)
	if err != nil {
		return err
	}
	sources := map[string]bool{}
	for _, e := range shipped {
		sources[e.source] = true
	}
	// A path that was removed counts by the nearest folder that is still there.
	ships := func(path string) bool {
		for ; !sources[path]; path = filepath.Dir(path) {
			if found.left[path] != "" || path == "/" {
				return false
			}
		}
		return true
	}
	dirty := slices.ContainsFunc(edits, ships)
	if dirty {
		if err := c.AwaitHead(ctx); err != nil {
			return err
		}
	}
	if now, err := c.Head(ctx); err != nil {
		return err
	} else if now != s.Head {
		return errChanging
	}
	if slices.ContainsFunc(tracked, ships) { // otherwise the code merely lies inside some checkout
		s.Commit, s.Dirty = s.Head, dirty
	}
	return nil
}
