package site

import (
	"context"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"bridge/internal/code/bundle"
	"bridge/internal/code/checkout"
	"bridge/internal/code/refs"
	"bridge/internal/system/scratch"
)

// take snapshots the code, and passes on its warnings.
func (g *Generation) take(ctx context.Context, opts bundle.Options) (*bundle.Snapshot, error) {
	opts.Cache = g.CodeCache()
	opts.OtherCaches = []string{filepath.Join(g.StateDir, "code"), filepath.Join(g.StateDir, refs.Folder, "*", "code")}
	if g.Tree != nil {
		opts.Lent = g.Tree.Lent()
	}
	if g.Checking && unix.Access(filepath.Join(opts.Cache, opts.Name), unix.W_OK) != nil {
		cache, err := scratch.New(os.TempDir(), "bridge-code-")
		if err != nil {
			return nil, err
		}
		defer cache.Remove() //nolint:errcheck // the snapshot has its pack open, and a later command clears what is left
		opts.Cache = cache.Path
	}
	snapshot, err := bundle.Take(ctx, opts)
	if err != nil {
		return nil, err
	}
	for _, warning := range snapshot.Warnings {
		g.Warn(warning)
	}
	snapshot.Preview = g.opts.Preview
	return snapshot, nil
}

// Watch waits until git is idle in the checkouts that some playbooks run from. The
// result then tells whether one of them changed while a generation was being read.
func (s *Site) Watch(ctx context.Context, books []Playbook, withCode bool) (*checkout.Watch, error) {
	paths := append([]string{s.Secrets.Dir}, s.Inventory.Sources...)
	for _, book := range books {
		paths = append(paths, book.File)
	}
	if withCode {
		paths = append(paths, s.CodePaths()...)
	}
	return checkout.Begin(ctx, paths)
}
