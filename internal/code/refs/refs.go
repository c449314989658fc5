// Package refs gives hosts another commit than the one that is checked out: it
// resolves branches and tags, keeps a checkout of each commit, and stores pins.
package refs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"bridge/internal/code/checkout"
	"bridge/internal/system/fspath"
)

// A Repository is a live checkout that refs are looked up in.
type Repository struct {
	checkout.Checkout
	Prepare  string   // a command to run in each new checkout
	StateDir string   // the checkouts are kept under it
	Live     []string // paths that no ref supplies, such as the inventory
	Warn     func(string)

	deployment *deployment // set if a ref stands in for Puppet's environments
	inner      []string    // the names of the site's other repositories that lie inside this one
}

// A Target is what a ref stands for in one repository, at one moment.
type Target struct {
	Commit string
	// Named is set for a branch or a tag. Any other ref, such as HEAD~1, would
	// mean another commit after the next pull.
	Named  bool
	Branch string // its name without a remote's, if it is a branch
}

// Check refuses a text that cannot be a ref, or that git could take for an option.
func Check(ref string) error {
	odd := func(c rune) bool { return unicode.IsSpace(c) || unicode.IsControl(c) || c == ':' }
	if ref == "" || strings.HasPrefix(ref, "-") || strings.HasPrefix(ref, "^") || strings.ContainsFunc(ref, odd) {
		return fmt.Errorf("%q is not a ref; name a branch, a tag or a commit", ref)
	}
	return nil
}

// Resolve finds a ref's commit, which is "" if the repository does not have the ref. A branch that
// exists only as origin/NAME is also found as NAME.
func (r *Repository) Resolve(ctx context.Context, ref string) (Target, error) {
	if err := Check(ref); err != nil {
		return Target{}, err
	}
	in := r.Checkout
	if d := r.deployment; d != nil && d.mirror.Top != "" && !isFromHead(ref) {
		in, ref = d.mirror, strings.TrimPrefix(ref, "origin/")
	}
	own, err := commitOf(ctx, in, ref)
	if err != nil {
		return Target{}, err
	}
	fetched, err := commitOf(ctx, in, "refs/remotes/origin/"+ref)
	if err != nil || own == "" && fetched == "" {
		return Target{}, err
	}
	if own == "" && strings.ContainsAny(ref, "~^@") {
		return Target{Commit: fetched}, nil
	} else if own == "" {
		return Target{Commit: fetched, Named: true, Branch: ref}, nil
	}
	// List the branches and tags with this name. There are none for a ref such as HEAD~1, or for a
	// commit.
	listing, err := in.Git(ctx, "for-each-ref", "--format=%(refname)", "--", ref, "refs/"+ref, "refs/heads/"+ref, "refs/tags/"+ref, "refs/remotes/"+ref)
	names := slices.DeleteFunc(strings.Fields(listing), func(name string) bool { return name != ref && !strings.HasSuffix(name, "/"+ref) })
	switch {
	case len(names) == 0:
		return Target{Commit: own}, err
	case len(names) > 1:
		return Target{}, fmt.Errorf("%s is the name of more than one branch or tag in %s; write refs/heads/%[1]s or refs/tags/%[1]s", ref, r.Top)
	case fetched != "" && fetched != own:
		r.Warn(fmt.Sprintf("%s is at %.10s in %s, and origin/%[1]s is at %.10[4]s; hosts get the first, so name origin/%[1]s for the other", ref, own, r.Top, fetched))
	}
	return Target{Commit: own, Named: true, Branch: branchOf(names[0])}, nil
}

func isFromHead(ref string) bool {
	return strings.HasPrefix(ref, "@") || ref == "HEAD" || strings.IndexAny(ref, "~^@") == len("HEAD") && strings.HasPrefix(ref, "HEAD")
}

// branchOf returns the branch that a ref's full name stands for, or "" for a tag.
func branchOf(name string) string {
	name = strings.TrimPrefix(name, "refs/")
	switch kind, rest, _ := strings.Cut(name, "/"); kind {
	case "tags":
		return ""
	case "heads":
		return rest
	case "remotes":
		_, branch, _ := strings.Cut(rest, "/")
		return branch
	}
	return name // such as pull/42/head
}

// commitOf returns "" if there is no such commit.
func commitOf(ctx context.Context, in checkout.Checkout, ref string) (string, error) {
	id, err := in.Git(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", ref+"^{commit}")
	exit, ok := errors.AsType[*exec.ExitError](err)
	if ok && exit.ExitCode() == 1 {
		return "", nil
	}
	return id, err
}

// Within returns the name that a path has in the repository, once its symlinks are
// followed. The path need not exist.
func (r *Repository) Within(path string) (relative string, ok bool) {
	if !filepath.IsAbs(path) {
		return "", false
	}
	relative, err := filepath.Rel(r.Top, fspath.Resolve(path))
	return relative, err == nil && filepath.IsLocal(relative)
}

// spelled is like Within, but stops following symlinks once it is inside the
// repository, since at a ref those may lead elsewhere.
func (r *Repository) spelled(path string) (relative string, ok bool) {
	if !filepath.IsAbs(path) {
		return "", false
	}
	_, _ = fspath.Walk(filepath.Clean(path), func(place, rest string) (string, error) {
		if place == r.Top && filepath.IsLocal("./"+rest) {
			relative, ok = filepath.Clean("./"+rest), true
			return "", fs.SkipAll
		}
		target, _ := os.Readlink(place)
		return target, nil
	})
	return relative, ok
}

// HoldsAny reports whether one of the paths lies in the repository, or in the environments that
// its refs stand in for.
func (r *Repository) HoldsAny(paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		_, within := r.Within(path)
		_, deployed := r.deployed(path)
		return within || deployed
	})
}

// staysLive reports whether the whole repository is exempt from refs, as it is when it is the
// secrets folder.
func (r *Repository) staysLive() bool {
	return slices.ContainsFunc(r.Live, func(path string) bool {
		name, _ := r.Within(path)
		return name == "."
	})
}

// eachWithin returns the names that some paths have in the repository, both as they are spelled
// and with their symlinks followed. The top of the repository is left out.
func (r *Repository) eachWithin(paths []string) (names []string) {
	for _, path := range paths {
		for _, find := range []func(string) (string, bool){r.Within, r.spelled} {
			if name, ok := find(path); ok && name != "." && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// isUnder reports whether a path is one of some others, or lies in one.
func isUnder(path string, others []string) bool {
	return slices.ContainsFunc(others, func(other string) bool { return checkout.Within(other, path) })
}

// listed runs a git command that ends each row with a NUL, and returns the rows.
func listed(ctx context.Context, in checkout.Checkout, args ...string) ([]string, error) {
	listing, err := in.Git(ctx, args...)
	return strings.FieldsFunc(listing, func(c rune) bool { return c == 0 }), err
}
