package checkout

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// Git runs git in the checkout and returns its output. An error has git's own words.
func (c Checkout) Git(ctx context.Context, args ...string) (string, error) {
	out, err := c.git(ctx, args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		said, _, _ := strings.Cut(strings.TrimSpace(string(exit.Stderr)), "\n")
		if strings.Contains(string(exit.Stderr), "safe.directory") {
			said += "; for the timer to use it too, run git config --system --add safe.directory " + shellescape.Quote(c.Top)
		}
		return "", fmt.Errorf("git %s in %s: %w: %s", args[0], c.Top, exit, said)
	}
	return strings.TrimSuffix(out, "\n"), err
}
