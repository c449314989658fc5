package checkout

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	gitWait = 30 * time.Second
	// headLag is how long after the index git may take to move HEAD.
	headLag = 500 * time.Millisecond
)

// ErrNoAnswer means that git is not installed, or will not work in the checkout.
var ErrNoAnswer = errors.New("git gave no answer")

// Environment returns bridge's own, without the repository that a git hook passes on.
func Environment() []string {
	return slices.DeleteFunc(os.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"}, name)
	})
}

// git runs a command that only reads, and takes no lock.
func (c Checkout) git(ctx context.Context, args ...string) (string, error) {
	limited, cancel := context.WithTimeout(ctx, gitWait)
	defer cancel()
	cmd := exec.CommandContext(limited, "git", append([]string{"-C", c.Top, "--no-optional-locks", "-c", "core.fsmonitor="}, args...)...)
	cmd.WaitDelay, cmd.Env = time.Second, Environment()
	out, err := cmd.Output()
	switch {
	case err == nil:
		return string(out), nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case limited.Err() != nil:
		return "", fmt.Errorf("git %s in %s did not answer within %s; see whether its filesystem hangs", args[0], c.Top, gitWait)
	}
	return "", fmt.Errorf("%w to git -C %s %s: %w", ErrNoAnswer, c.Top, args[0], err)
}

// Head returns the ID of the commit that is checked out, or "" if git names none.
func (c Checkout) Head(ctx context.Context) (string, error) {
	id, err := c.git(ctx, "rev-parse", "--verify", "HEAD")
	if errors.Is(err, ErrNoAnswer) {
		return "", nil
	}
	return strings.TrimSpace(id), err
}

// AwaitHead waits out the moment in which git has changed the files, and HEAD
// still names the commit before.
func (c Checkout) AwaitHead(ctx context.Context) error {
	return sleep(ctx, min(headLag, time.Until(time.Unix(0, c.index.changed).Add(headLag))))
}

// Edits returns the paths that differ from HEAD: changed, removed, or new and not ignored.
func (c Checkout) Edits(ctx context.Context) ([]string, error) {
	out, err := c.git(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
	return c.paths(out, len("XY ")), err
}

// Tracked returns the files and submodules that git keeps.
func (c Checkout) Tracked(ctx context.Context) ([]string, error) {
	out, err := c.git(ctx, "ls-files", "-z")
	return c.paths(out, 0), err
}

// Ignored returns the files that git ignores, or their folder if it ignores all of that.
func (c Checkout) Ignored(ctx context.Context) ([]string, error) {
	out, err := c.git(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	return c.paths(out, 0), err
}

func (c Checkout) paths(listing string, skip int) (paths []string) {
	for row := range strings.SplitSeq(listing, "\x00") {
		if len(row) > skip {
			paths = append(paths, filepath.Join(c.Top, row[skip:]))
		}
	}
	return paths
}
