// Package refs gives hosts another commit than the one that is checked out: it
// resolves branches and tags, keeps a checkout of each commit, and stores pins.
package refs

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"unicode"

	"bridge/internal/checkout"
)

// A Repository is the live checkout that refs are looked up in.
type Repository struct {
	checkout.Checkout
	Prepare  string   // a command to run once in each new checkout
	StateDir string   // the checkouts are kept under it
	Private  []string // paths that are never lent to a checkout
	Warn     func(string)
}

// A Target is what a ref stands for at one moment.
type Target struct {
	Commit string
	// Named is set for a branch or a tag. Any other ref, such as HEAD~1, would
	// mean another commit after the next pull.
	Named bool
}

// Check refuses a text that cannot be a ref, or that git could take for an option.
func Check(ref string) error {
	odd := func(c rune) bool { return unicode.IsSpace(c) || unicode.IsControl(c) || c == ':' }
	if ref == "" || strings.HasPrefix(ref, "-") || strings.HasPrefix(ref, "^") || strings.ContainsFunc(ref, odd) {
		return fmt.Errorf("%q is not a ref; name a branch, a tag or a commit", ref)
	}
	return nil
}

// Resolve finds a ref's commit. A branch that has only been fetched goes by its
// plain name too.
func (r *Repository) Resolve(ctx context.Context, ref string) (Target, error) {
	if err := Check(ref); err != nil {
		return Target{}, err
	}
	own, err := r.commit(ctx, ref)
	if err != nil {
		return Target{}, err
	}
	fetched, err := r.commit(ctx, "refs/remotes/origin/"+ref)
	if err != nil {
		return Target{}, err
	}
	if own == "" && fetched == "" {
		return Target{}, fmt.Errorf("%s has no branch, tag or commit %s; fetch it there, or choose another", r.Top, ref)
	}
	if own == "" {
		return Target{Commit: fetched, Named: !strings.ContainsAny(ref, "~^@")}, nil
	}
	// This matches a name's last parts, and so nothing for HEAD~1 or a commit.
	names, _ := r.Git(ctx, "for-each-ref", "--format=%(refname)", "--", ref, "refs/heads/"+ref, "refs/tags/"+ref, "refs/remotes/"+ref)
	found := 0
	for name := range strings.FieldsSeq(names) {
		if name == ref || strings.HasSuffix(name, "/"+ref) {
			found++
		}
	}
	if found > 1 {
		return Target{}, fmt.Errorf("%s is the name of more than one branch or tag in %s; write refs/heads/%[1]s or refs/tags/%[1]s", ref, r.Top)
	}
	if found == 1 && fetched != "" && fetched != own {
		r.Warn(fmt.Sprintf("%s is at %.10s in %s, and origin/%[1]s is at %.10[4]s; hosts get the first, so name origin/%[1]s for the other", ref, own, r.Top, fetched))
	}
	return Target{Commit: own, Named: found == 1}, nil
}

// commit returns "" if there is no such commit.
func (r *Repository) commit(ctx context.Context, ref string) (string, error) {
	id, err := r.Git(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", ref+"^{commit}")
	exit, ok := errors.AsType[*exec.ExitError](err)
	if ok && exit.ExitCode() == 1 {
		return "", nil
	}
	return id, err
}

// Within returns where a path lies in the repository. The path need not exist.
func (r *Repository) Within(path string) (relative string, ok bool) {
	if !filepath.IsAbs(path) {
		return "", false
	}
	existing, rest := filepath.Clean(path), ""
	for {
		resolved, err := filepath.EvalSymlinks(existing)
		if err == nil {
			relative, err = filepath.Rel(r.Top, filepath.Join(resolved, rest))
			return relative, err == nil && filepath.IsLocal(relative)
		}
		existing, rest = filepath.Dir(existing), filepath.Join(filepath.Base(existing), rest)
	}
}
