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

	"al.essio.dev/pkg/shellescape"

	"bridge/internal/system/program"
)

const (
	gitWait = 30 * time.Second
	// headLag is how long git may take to move HEAD after it has written the index.
	headLag = 500 * time.Millisecond
)

// ErrNoAnswer means that git is not installed, or will not work in the checkout.
var ErrNoAnswer = errors.New("git gave no answer")

// A noAnswerError is an ErrNoAnswer that names the command, and leaves out what git printed.
type noAnswerError struct {
	top, command string
	failure      *program.FailedError
}

func (e *noAnswerError) Error() string {
	return fmt.Sprintf("%v to git -C %s %s: %v", ErrNoAnswer, e.top, e.command, e.failure.Err)
}

func (e *noAnswerError) Unwrap() []error { return []error{ErrNoAnswer, e.failure} }

// Environment returns bridge's environment without the variables that choose a
// repository, which git sets when it runs bridge from a hook.
func Environment() []string {
	return slices.DeleteFunc(os.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"}, name)
	})
}

// git runs a quick command in the checkout, without git's optional locks.
func (c Checkout) git(ctx context.Context, args ...string) (string, error) {
	out, err := program.Command{
		Args: append([]string{"git", "-C", c.Top, "--no-optional-locks", "-c", "core.fsmonitor="}, args...),
		Env:  Environment(), Timeout: gitWait, MaxOutput: program.Unlimited, Terminal: program.Foreground,
	}.Output(ctx)
	failure, failed := errors.AsType[*program.FailedError](err)
	switch {
	case err == nil:
		return string(out), nil
	case failed:
		return "", &noAnswerError{c.Top, args[0], failure}
	case ctx.Err() != nil:
		return "", ctx.Err()
	}
	return "", fmt.Errorf("git %s in %s did not answer within %s; see whether its filesystem hangs", args[0], c.Top, gitWait)
}

// Git runs git in the checkout and returns its output. If git fails, the error
// wraps an *exec.ExitError and quotes the first line that git printed about it.
func (c Checkout) Git(ctx context.Context, args ...string) (string, error) {
	out, err := c.git(ctx, args...)
	failure, _ := errors.AsType[*program.FailedError](err)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		said, _, _ := strings.Cut(failure.Stderr(), "\n")
		if strings.Contains(failure.Stderr(), "safe.directory") {
			said += "; for the timer to use it too, run git config --system --add safe.directory " + shellescape.Quote(c.Top)
		}
		return "", fmt.Errorf("git %s in %s: %w: %s", args[0], c.Top, exit, said)
	}
	return strings.TrimSuffix(out, "\n"), err
}

// Head returns the ID of the commit that is checked out, or "" if git names none.
func (c Checkout) Head(ctx context.Context) (string, error) {
	id, err := c.git(ctx, "rev-parse", "--verify", "HEAD")
	if errors.Is(err, ErrNoAnswer) {
		return "", nil
	}
	return strings.TrimSpace(id), err
}

// AwaitHead waits if git has only just changed the files, since HEAD may still name the previous
// commit.
func (c Checkout) AwaitHead(ctx context.Context) error {
	return sleep(ctx, min(headLag, time.Until(time.Unix(0, c.index.changed).Add(headLag))))
}

// Edits returns the paths that differ from HEAD: changed, removed, or new and not ignored.
func (c Checkout) Edits(ctx context.Context) ([]string, error) {
	out, err := c.git(ctx, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
	return c.paths(out, len("XY ")), err
}

// Tracked returns the files and submodules that git tracks.
func (c Checkout) Tracked(ctx context.Context) ([]string, error) {
	out, err := c.git(ctx, "ls-files", "-z")
	return c.paths(out, 0), err
}

// Ignored returns the files that git ignores. A folder that is ignored as a whole stands for its
// files.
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
