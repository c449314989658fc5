package trees

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"bridge/internal/action/salt/renderer"
	"bridge/internal/site"
	"bridge/internal/site/config"
	"bridge/internal/system/scratch"
)

// fetchGit fetches the master's gitfs and git pillar remotes, and adds them to the code.
func (c *Code) fetchGit(g *site.Generation) error {
	if !c.Master.UsesGitfs() && !slices.Contains(c.Master.Plugins("ext_pillar"), "git") {
		return nil
	}
	cache, err := gitCache(g)
	if err != nil {
		return err
	}
	if c.Master.UsesGitfs() && g.Salt.HasDefaultRoots() {
		if _, err := os.Stat(c.FileRoots.Dirs()[0]); err != nil || !slices.Contains(c.Master.Backends(), "roots") {
			c.FileRoots = nil
		}
	}
	if c.git, err = c.Renderer.FetchGit(context.Background(), renderer.Setup{FileRoots: c.FileRoots, Master: c.Master}, cache); err != nil {
		return fmt.Errorf("%s: %w", c.Master.File, err)
	}
	if g.Tree != nil {
		g.Warn("hosts get the master's gitfs and git pillar remotes as they are now, whatever their ref")
	}
	for _, warning := range c.git.Warnings {
		g.Warn(warning)
	}
	if backends := c.Master.Backends(); slices.Index(backends, "roots") > slices.Index(backends, "gitfs") {
		c.FileRoots = joinRoots(c.git.FileRoots, c.FileRoots)
	} else {
		c.FileRoots = joinRoots(c.FileRoots, c.git.FileRoots)
	}
	return nil
}

// joinRoots returns the environments of both. Within each, the folders of first come first.
func joinRoots(first, second config.Roots) (joined config.Roots) {
	for _, name := range slices.Concat(first.Names(), second.Names()) {
		if !slices.Contains(joined.Names(), name) {
			joined = append(joined, config.Environment{Name: name, Dirs: append(append([]string{}, first.Of(name)...), second.Of(name)...)})
		}
	}
	return joined
}

// A temporaryCache holds the clones of a command that cannot write to state_dir.
type temporaryCache struct{ *scratch.Dir }

func (c temporaryCache) Close() error { return c.Remove() }

func gitCache(g *site.Generation) (string, error) {
	if unix.Access(g.StateDir, unix.W_OK) == nil {
		return filepath.Join(g.StateDir, "salt-git"), nil
	}
	cache, err := site.Part(g, "salt git cache", func() (temporaryCache, error) {
		dir, err := scratch.New(os.TempDir(), "bridge-git-")
		return temporaryCache{dir}, err
	})
	if err != nil {
		return "", err
	}
	return cache.Path, nil
}
