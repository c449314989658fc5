package renderer

import (
	"context"
	"encoding/json"
	"time"

	"bridge/internal/site/config"
)

// gitTimeout covers a first fetch, and the wait for another run's.
const gitTimeout = 30 * time.Minute

// Git is what the master's gitfs and git pillar remotes held when they were fetched.
type Git struct {
	FileRoots  config.Roots    // the trees of gitfs, in folders that never change
	PillarEnvs []string        // the environments of git pillar
	PillarDirs []string        // checkouts of git pillar, which the next fetch may change
	Refs       json.RawMessage // for Setup
	Warnings   []string
}

// FetchGit has Salt fetch the remotes of a master's config into a folder that
// lasts between runs. The setup needs only its Master and its FileRoots.
func (p *Pool) FetchGit(ctx context.Context, setup Setup, cache string) (git Git, err error) {
	args := map[string]any{"setup": setup.message(), "cache": cache, "gitfs": setup.Master.UsesGitfs(), "top": setup.Master.StateTop()}
	err = p.call(ctx, gitTimeout, "fetch_git", args, &git)
	return git, err
}
