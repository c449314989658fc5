package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"bridge/internal/code/checkout"
	"bridge/internal/code/refs"
	"bridge/internal/site/config"
)

const nameRepository = "set git.repository in bridge.yaml to the checkout that holds the code"

// Repositories returns the git repositories that refs are looked up in.
func (g *Generation) Repositories(ctx context.Context) (refs.Repositories, error) {
	return Part(g, "repositories", func() (refs.Repositories, error) {
		if len(slices.Concat(g.MainCode()...)) == 0 {
			return nil, errors.New("a ref supplies the code of Puppet or Salt, and neither is configured")
		}
		main, err := g.mainRepository(ctx)
		if err != nil {
			return nil, err
		}
		all, err := main.With(ctx, slices.Concat(g.CodePaths(), main.Live, g.Salt.ExpandedRoots()))
		if err != nil {
			return nil, err
		}
		// These are added last, so that a role's own checkout is not searched for refs.
		roles := g.roleVariables()
		for _, r := range all {
			r.Live = slices.Concat(r.Live, roles)
		}
		for _, dirs := range g.MainCode() {
			held := slices.ContainsFunc(all, func(r *refs.Repository) bool { return r.HoldsAny(dirs) })
			if !held && len(dirs) > 0 {
				g.Warn(fmt.Sprintf("%s lies outside %s, so hosts get it as it is now, whatever their ref", dirs[0], main.Top))
			}
		}
		return all, nil
	})
}

func (g *Generation) mainRepository(ctx context.Context) (*refs.Repository, error) {
	live, err := liveCheckout(ctx, g.Config)
	if err != nil {
		return nil, fmt.Errorf("%w, so there are no refs; %s", err, nameRepository)
	}
	r := &refs.Repository{Checkout: live, Prepare: g.Git.Prepare, StateDir: g.StateDir, Live: g.LivePaths(), Warn: g.Warn}
	if environments, found := g.Puppet.DeployedFrom(r); found {
		return r, r.StandInFor(ctx, environments)
	}
	if !r.HoldsAny(g.CodePaths()) {
		return nil, fmt.Errorf("%s holds none of the code, so a ref would change nothing; %s", live.Top, nameRepository)
	}
	return r, nil
}

// liveCheckout returns the checkout that holds the main code.
func liveCheckout(ctx context.Context, cfg *config.Config) (checkout.Checkout, error) {
	if cfg.Git.Repository == "" {
		if live, found := cfg.Puppet.DeployedCheckout(ctx); found {
			return live, nil
		}
	}
	dir := cmp.Or(cfg.Git.Repository, cmp.Or(slices.Concat(cfg.MainCode()...)...))
	resolved, err := filepath.EvalSymlinks(dir)
	live, found := checkout.Holding(resolved)
	if err != nil || !found {
		return live, fmt.Errorf("%s is in no git checkout", dir)
	}
	return live, nil
}
