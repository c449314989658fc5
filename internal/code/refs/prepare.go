package refs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"bridge/internal/code/checkout"
	"bridge/internal/system/program"
	"bridge/internal/text/lines"
)

const (
	prepareTimeout = 15 * time.Minute
	maxWarnings    = 10
)

var (
	controlBranch = regexp.MustCompile(`:control_branch\b`)
	warningLine   = regexp.MustCompile(`(?i)\b(warn(ing)?|error)\b`)
)

// runPrepare runs the command that completes a checkout, and keeps its warnings.
func (c *Checkout) runPrepare(ctx context.Context) error {
	puppetfiles, err := listed(ctx, c.made(), "ls-files", "-z", "--", ":(glob)**/Puppetfile")
	restore, unnamed := c.nameControlBranch(puppetfiles)
	if err := errors.Join(err, unnamed); err != nil {
		return err
	}
	said := lines.NewWriter(func(line []byte) {
		text := strings.Join(strings.Fields(string(line)), " ")
		if warningLine.MatchString(text) && len(c.seal.Warnings) < maxWarnings && !slices.Contains(c.seal.Warnings, text) {
			c.seal.Warnings = append(c.seal.Warnings, text)
		}
	})
	_, err = program.Command{
		Args: []string{"sh", "-c", usualUmask + "exec >&2\n" + c.prepare},
		Env:  append(checkout.Environment(), "BRIDGE_REF="+cmp.Or(c.Branch, c.ref)),
		Dir:  c.Top, Stderr: said, Timeout: prepareTimeout,
	}.Output(ctx)
	said.Flush()
	switch {
	case err != nil && c.live.Prepare == "":
		return fmt.Errorf("%s failed in the checkout of %s: %w; mend that, or set git.prepare to another command that installs its modules", c.prepare, c.ref, err)
	case err != nil:
		return fmt.Errorf("git.prepare failed in the checkout of %.10s: %w", c.Commit, err)
	}
	// git lists a repository that it does not track as a folder.
	others, err := listed(ctx, c.made(), "ls-files", "-z", "--others")
	c.seal.Floats = len(puppetfiles) > 0 || slices.ContainsFunc(others, func(name string) bool { return strings.HasSuffix(name, "/") })
	return errors.Join(err, restore())
}

// nameControlBranch replaces :control_branch with the branch's name in some Puppetfiles, until
// restore is called. r10k knows that branch only when it deploys an environment, and otherwise
// uses a module's default branch.
func (c *Checkout) nameControlBranch(puppetfiles []string) (restore func() error, err error) {
	branch, originals := c.branchName(), map[string][]byte{}
	for _, name := range puppetfiles {
		file := filepath.Join(c.Top, name)
		text, _ := os.ReadFile(file)
		if info, missing := os.Lstat(file); missing == nil && info.Mode().IsRegular() && branch != "" && controlBranch.Match(text) {
			quoted := "'" + strings.ReplaceAll(branch, "'", `\'`) + "'" // git allows no backslash in a name
			originals[file], err = text, errors.Join(err, os.WriteFile(file, controlBranch.ReplaceAllLiteral(text, []byte(quoted)), 0o644))
		}
	}
	return func() (err error) {
		for file, text := range originals {
			err = errors.Join(err, os.WriteFile(file, text, 0o644))
		}
		return err
	}, err
}

// branchName returns the branch that the checkout is on. A commit or a tag that stands in for a
// deployed environment takes the name of that environment.
func (c *Checkout) branchName() string {
	if d := c.live.deployment; d != nil {
		return cmp.Or(c.Branch, d.branch)
	}
	return c.Branch
}
