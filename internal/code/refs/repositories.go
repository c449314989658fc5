package refs

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/code/checkout"
)

// Repositories are the repositories that hold parts of a site. The first holds its main code.
type Repositories []*Repository

// With returns the repositories of a site: r, then r10k's other sources, and then any other
// repository that tracks files at one of the paths. Submodules are left out.
func (r *Repository) With(ctx context.Context, paths []string) (Repositories, error) {
	sources, err := r.otherSources(ctx)
	if err != nil {
		return nil, err
	}
	all := append(Repositories{r}, sources...)
	for _, path := range paths {
		resolved, err := filepath.EvalSymlinks(path)
		holder, found := checkout.Holding(resolved)
		if path == "" || err != nil || !found || isEtc(holder) || slices.ContainsFunc(all, func(r *Repository) bool { return r.Top == holder.Top }) {
			continue
		}
		if slices.ContainsFunc(all, func(r *Repository) bool { return r.deployment != nil && checkout.Within(r.deployment.dir, resolved) }) {
			continue
		}
		tracked, err := holder.Git(ctx, "--literal-pathspecs", "ls-files", "--", resolved)
		if err != nil {
			return nil, err
		}
		if tracked != "" {
			all = append(all, r.beside(holder))
		}
	}
	var kept Repositories
	for _, inner := range all {
		if inner == r || !slices.ContainsFunc(all, func(outer *Repository) bool { return outer.tracks(ctx, inner) }) {
			kept = append(kept, inner)
		}
	}
	for _, outer := range kept {
		outer.inner = outer.eachWithin(kept.tops())
	}
	return kept, nil
}

// beside returns another repository of the same site, with the settings that they share.
func (r *Repository) beside(live checkout.Checkout) *Repository {
	return &Repository{Checkout: live, StateDir: r.StateDir, Live: r.Live, Warn: r.Warn}
}

// isEtc reports whether a checkout is etckeeper's history of the bastion, which is no part of a site.
func isEtc(c checkout.Checkout) bool {
	_, err := os.Lstat(filepath.Join(c.Top, ".etckeeper"))
	return err == nil
}

// tracks reports whether another repository is a submodule of this one, at any depth.
func (r *Repository) tracks(ctx context.Context, inner *Repository) bool {
	name, ok := r.Within(inner.Top)
	if !ok || name == "." {
		return false
	}
	modules, _ := entriesOf(ctx, r.Checkout, submoduleMode) // the next use of git reports the error
	return slices.ContainsFunc(modules, func(module entry) bool { return checkout.Within(module.name, name) })
}

func (all Repositories) tops() (tops []string) {
	for _, r := range all {
		tops = append(tops, r.Top)
	}
	return tops
}

// Resolve returns a target for each repository. The target has no commit if that repository lacks
// the ref. A branch or a tag applies in every repository that has it, and any other ref only in
// the first.
func (all Repositories) Resolve(ctx context.Context, ref string) ([]Target, error) {
	targets, found := make([]Target, len(all)), false
	for i, r := range all {
		target, err := r.Resolve(ctx, ref)
		if err != nil {
			return nil, err
		}
		if target.Named || target.Commit != "" && !found {
			targets[i], found = target, true
		}
		if found && !targets[i].Named && targets[i].Commit != "" {
			break
		}
	}
	if found {
		return targets, nil
	}
	remedy := "fetch it there"
	if d := all[0].deployment; d != nil && d.mirror.Top != "" {
		remedy = "run r10k deploy to fetch it"
	}
	has := map[bool]string{true: "has", false: "have"}[len(all) == 1]
	return nil, fmt.Errorf("%s %s no branch, tag or commit %s; %s, or choose another", strings.Join(all.tops(), " and "), has, ref, remedy)
}

// Lasting returns a form of a ref that keeps its meaning when the live checkouts move. A branch or
// a tag stays as it is, and a ref such as HEAD~1 becomes its commit.
func (all Repositories) Lasting(ctx context.Context, ref string) (string, error) {
	targets, err := all.Resolve(ctx, ref)
	for _, target := range targets {
		if target.Commit != "" && !target.Named {
			return target.Commit, nil
		}
	}
	return ref, err
}
