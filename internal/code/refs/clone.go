package refs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/code/checkout"
	"bridge/internal/system/program"
	"bridge/internal/text/plain"
)

// lentObjects is an empty folder in which git also looks for objects. When a checkout is mounted
// over the live one, it hides the live objects that it needs, so they are mounted here.
const lentObjects = ".git/lent"

const excludeFile = ".git/info/exclude"

// usualUmask starts each script that makes files, so that their modes do not depend on who ran bridge first.
const usualUmask = "umask 022\n"

// The modes that git gives entries.
const (
	linkMode      = "120000"
	submoduleMode = "160000"
)

// sharedSetting matches the git settings that a clone takes from the live checkout: those that say
// where content comes from and how it is written out. LFS is the only filter, since the others
// need keys that a new clone does not have.
var sharedSetting = regexp.MustCompile(`^((remote|url|credential|http|protocol|lfs|filter\.lfs|merge)\.|core\.(sshcommand|autocrlf|eol)$)`)

// A clone is a new repository that reads a live one's objects, and writes nothing there.
type clone struct {
	checkout.Checkout
	live checkout.Checkout
}

// git runs a command that changes the clone. It has a long timeout, since git may have to fetch
// what a partial clone or LFS has left out.
func (c clone) git(ctx context.Context, args ...string) error {
	_, err := program.Command{
		Args: slices.Concat([]string{"sh", "-c", usualUmask + `exec git "$@"`, "sh",
			"-c", "core.hooksPath=/dev/null", "-c", "gc.auto=0", "-c", "maintenance.auto=false"}, args),
		Env: append(checkout.Environment(), "GIT_TERMINAL_PROMPT=0", "GIT_DEFAULT_REF_FORMAT=files",
			"GIT_AUTHOR_NAME=bridge", "GIT_AUTHOR_EMAIL=bridge@localhost", "GIT_COMMITTER_NAME=bridge", "GIT_COMMITTER_EMAIL=bridge@localhost"),
		Dir: c.Top, Timeout: prepareTimeout,
	}.Output(ctx)
	if err != nil {
		return fmt.Errorf("git %s failed in a new checkout of %s: %w", args[0], c.live.Top, err)
	}
	return nil
}

// checkOut makes the clone. It does not use git clone, which shares no objects
// of a shallow repository, and refuses another user's even if safe.directory names it.
func (c clone) checkOut(ctx context.Context, commit, branch string) error {
	about, err := c.live.Git(ctx, "rev-parse", "--show-object-format", "--path-format=absolute", "--git-path", "objects", "--git-path", "shallow")
	if err != nil {
		return err
	}
	format, paths, _ := strings.Cut(about, "\n")
	objects, shallow, _ := strings.Cut(paths, "\n")
	names, err := c.live.Git(ctx, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags", "refs/remotes")
	if err := errors.Join(err, os.MkdirAll(c.Top, 0o755)); err != nil {
		return err
	}
	if err := c.git(ctx, "init", "--quiet", "--template=", "--object-format="+format); err != nil {
		return err
	}
	files := map[string][]byte{".git/objects/info/alternates": []byte(objects + "\n../lent\n")}
	if names != "" {
		files[".git/packed-refs"] = []byte(names + "\n")
	}
	if limits, err := os.ReadFile(shallow); err == nil {
		files[".git/shallow"] = limits
	}
	err = errors.Join(os.Mkdir(filepath.Join(c.Top, lentObjects), 0o755), os.Mkdir(filepath.Join(c.Top, ".git/info"), 0o755), c.copySettings(ctx))
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(c.Top, name), text, 0o644))
	}
	if err != nil {
		return err
	}
	if branch == "" || branch == "HEAD" {
		return c.git(ctx, "checkout", "--quiet", "--force", "--detach", commit, "--")
	}
	return c.git(ctx, "checkout", "--quiet", "--force", "-B", branch, commit, "--")
}

func (c clone) copySettings(ctx context.Context) error {
	settings, err := listed(ctx, c.live, "config", "--local", "--includes", "--list", "-z")
	if remoteOf(ctx, c.live, "origin") == "" { // relative URLs then start at the checkout itself
		settings = append(settings, "remote.origin.url\n"+c.live.Top)
	}
	for _, setting := range settings {
		if key, value, ok := strings.Cut(setting, "\n"); ok && sharedSetting.MatchString(key) && err == nil {
			_, err = c.Git(ctx, "config", "--add", "--", key, value)
		}
	}
	return err
}

// merge merges a branch's commit into the one that is checked out.
func (c clone) merge(ctx context.Context, ref, commit string) error {
	err := c.git(ctx, "merge", "--quiet", "--ff", "--no-edit", "--no-gpg-sign", "--no-verify-signatures", commit)
	if err == nil {
		return nil
	}
	conflicts, _ := listed(ctx, c.Checkout, "diff", "-z", "--name-only", "--diff-filter=U")
	if len(conflicts) > 0 {
		return fmt.Errorf("%s conflicts with the live commit of %s, in %s; merge or rebase it, or plan its commit %.10s as it is", ref, c.live.Top, plain.Some(conflicts), commit)
	}
	return fmt.Errorf("%w; fetch the history that %s shares with the live commit, or plan its commit %.10s as it is", err, ref, commit)
}

// complete checks out the submodules and refuses filtered files, for a site that has no
// git.prepare to see to them. A submodule comes from the live checkout if that has its commit, and
// otherwise from its own remote. One that the live checkout has at the same commit, and has left
// empty, stays empty.
func (c clone) complete(ctx context.Context) error {
	filters := []string{":(attr:filter=git-crypt)", ":(attr:filter=crypt)"}
	if smudge, _ := c.Git(ctx, "config", "--get", "filter.lfs.smudge"); smudge == "" || strings.Contains(smudge, "--skip") {
		filters = append(filters, ":(attr:filter=lfs)")
	}
	if filtered, _ := listed(ctx, c.Checkout, append([]string{"ls-files", "-z", "--"}, filters...)...); len(filtered) > 0 {
		return fmt.Errorf("git stores %s through a filter, which a new checkout lacks; set git.prepare to a command that unlocks or fetches such files", filtered[0])
	}
	modules, err := entriesOf(ctx, c.Checkout, submoduleMode)
	if len(modules) == 0 {
		return err
	}
	inLive, err := entriesOf(ctx, c.live, submoduleMode)
	if err != nil {
		return err
	}
	for _, module := range modules {
		live, found := checkout.At(filepath.Join(c.live.Top, module.name))
		if files, err := os.ReadDir(filepath.Join(c.live.Top, module.name)); err == nil && len(files) == 0 && slices.Contains(inLive, module) {
			continue
		}
		if found {
			id, _ := commitOf(ctx, live, module.id)
			found = id != ""
		}
		inner := clone{checkout.Checkout{Top: filepath.Join(c.Top, module.name)}, live}
		if !found {
			err = c.git(ctx, "submodule", "--quiet", "update", "--init", "--recursive", "--checkout", "--", module.name)
		} else if err = inner.checkOut(ctx, module.id, ""); err == nil {
			err = inner.complete(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// An entry is a row of git's index.
type entry struct{ name, id string }

func entriesOf(ctx context.Context, c checkout.Checkout, mode string) (entries []entry, _ error) {
	rows, err := listed(ctx, c, "ls-files", "--stage", "-z")
	for _, row := range rows {
		if about, name, _ := strings.Cut(row, "\t"); strings.HasPrefix(about, mode+" ") {
			entries = append(entries, entry{name, strings.Fields(about)[1]})
		}
	}
	return entries, err
}
