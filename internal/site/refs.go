package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"bridge/internal/checkout"
	"bridge/internal/config"
	"bridge/internal/refs"
)

// Repository returns the git repository that refs are looked up in.
func (g *Generation) Repository() (*refs.Repository, error) {
	return Part(g, "repository", func() (*refs.Repository, error) {
		if len(slices.Concat(g.MainCode()...)) == 0 {
			return nil, errors.New("a ref supplies the code of Puppet or Salt, and neither is configured")
		}
		live, err := liveCheckout(g.Config)
		if err != nil {
			return nil, fmt.Errorf("%w, so there are no refs; %s", err, g.withoutRefs())
		}
		private, err := g.PrivatePaths()
		repository := &refs.Repository{Checkout: live, Prepare: g.Git.Prepare, StateDir: g.StateDir, Private: private, Warn: g.Warn}
		holds := func(dir string) bool {
			_, within := repository.Within(dir)
			return within
		}
		if !slices.ContainsFunc(g.CodePaths(), holds) {
			return nil, fmt.Errorf("%s holds none of the code, so a ref would change nothing; %s", live.Top, g.withoutRefs())
		}
		for _, dirs := range g.MainCode() {
			if !slices.ContainsFunc(dirs, holds) && len(dirs) > 0 {
				g.Warn(fmt.Sprintf("%s lies outside %s, so hosts get it as it is now, whatever their ref", dirs[0], live.Top))
			}
		}
		return repository, err
	})
}

// liveCheckout returns the checkout that holds the code.
func liveCheckout(cfg *config.Config) (checkout.Checkout, error) {
	dir := cmp.Or(cfg.Git.Repository, cmp.Or(slices.Concat(cfg.MainCode()...)...))
	resolved, err := filepath.EvalSymlinks(dir)
	live, found := checkout.Holding(resolved)
	if err != nil || !found {
		return live, fmt.Errorf("%s is in no git checkout", dir)
	}
	return live, nil
}

func (g *Generation) withoutRefs() string {
	if g.Puppet != nil && g.Puppet.Environments != "" {
		return "give hosts another environment with puppet_environment"
	}
	return "set git.repository in bridge.yaml to the checkout that holds the code"
}

// An atRef is a generation that runs from a ref, as a part of the live one.
type atRef struct{ *Generation }

func (a atRef) Close() error {
	a.Generation.Close()
	return a.checkout.Close()
}

// At returns this generation with the code, pillar and reclass data of a ref,
// which is resolved once. For "" it returns the live one.
func (g *Generation) At(ctx context.Context, ref string) (*Generation, error) {
	g = cmp.Or(g.live, g)
	if ref == "" {
		return g, nil
	}
	part, err := Part(g, "ref "+ref, func() (atRef, error) {
		repository, err := g.Repository()
		if err != nil {
			return atRef{}, err
		}
		target, err := repository.Resolve(ctx, ref)
		if err != nil {
			return atRef{}, err
		}
		files, err := repository.Open(ctx, target.Commit)
		if err != nil {
			return atRef{}, err
		}
		moved, at := *g.Site, *g
		moved.Config = g.Config.Moved(files.Move)
		at.Site, at.parts, at.live, at.checkout = &moved, map[string]part{}, g, files
		return atRef{&at}, nil
	})
	return part.Generation, err
}

// IsAtRef reports whether the generation runs from a ref.
func (g *Generation) IsAtRef() bool { return g.live != nil }

// Moved returns where this generation has a path of the live checkout.
func (g *Generation) Moved(path string) string {
	if g.checkout == nil {
		return path
	}
	return g.checkout.Move(path)
}

// Unmoved is the reverse of Moved.
func (g *Generation) Unmoved(path string) string {
	if g.checkout == nil {
		return path
	}
	return g.checkout.Unmove(path)
}

// privateAtRef adds what is private in the live checkout, both there and as the ref has it.
func (g *Generation) privateAtRef(paths []string) ([]string, error) {
	if g.live == nil {
		return paths, nil
	}
	live, err := g.live.PrivatePaths()
	for _, path := range live {
		paths = append(paths, path, g.checkout.Place(path)) // the checkout may have borrowed a backup of it
	}
	return paths, err
}

// PruneCheckouts removes the checkouts of refs that no pin needs any more.
func (g *Generation) PruneCheckouts(ctx context.Context) error {
	pins, err := g.Pins()
	if err != nil {
		return nil // the run has reported it
	}
	var keep []string
	for _, ref := range pins.Refs() {
		if repository, err := g.Repository(); err == nil {
			target, _ := repository.Resolve(ctx, ref)
			keep = append(keep, target.Commit)
		}
	}
	return refs.Prune(g.StateDir, keep)
}
