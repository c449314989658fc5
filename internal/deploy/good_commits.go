package deploy

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"bridge/internal/record"
)

// A goodCommit is what a rollback returns a host to.
type goodCommit struct {
	commit string // "" if there is none
	note   string // explains the commit, unless it is the one at which the host last converged
}

// goodCommits returns the good commit of each host of a play, by ID. A host that has none of its own takes the
// most common one, so that no later run gives it the bad commit.
func (p *playbookRun) goodCommits(play *loadedPlay, bad string) map[string]goodCommit {
	good, resolved, count := map[string]goodCommit{}, map[string]string{"": ""}, map[string]int{}
	for _, h := range play.Matched {
		short, dirty := commitOf(p.lastGood(h.ID, bad))
		if _, known := resolved[short]; !known {
			resolved[short] = p.resolve(play, short)
		}
		own := goodCommit{commit: resolved[short]}
		switch {
		case short == "":
			own.note = "never converged at a commit"
		case own.commit == "":
			own.note = "last converged at " + short + ", which the repository does not have"
		case own.commit == bad:
			own.note = "not pinned, having converged at this commit before"
		case dirty:
			own.note = "last converged with edits that were not committed, which the pin lacks"
		}
		good[h.ID] = own
		count[own.commit]++
	}
	count[""] = 0
	commonest := slices.MaxFunc(slices.Sorted(maps.Keys(count)), func(a, b string) int { return count[a] - count[b] })
	for id, own := range good {
		switch {
		case own.commit != "":
		case commonest == "" || commonest == bad:
			good[id] = goodCommit{commonest, own.note + ", so not pinned; the next run tries this commit again"}
		default:
			good[id] = goodCommit{commonest, own.note + ", so pinned as most of the others are"}
		}
	}
	return good
}

// lastGood returns the revision at which the playbook last converged on a host. If it never
// has, that is the latest of the host's other playbooks that is not of the bad commit.
func (p *playbookRun) lastGood(host, bad string) (revision string) {
	results := cmp.Or(p.lastState, &record.State{}).Hosts[host]
	if own := results[p.book.StateKey].LastGood(); own != "" && p.book.StateKey != record.Unlisted {
		return own
	}
	var latest time.Time
	for _, r := range results {
		if commit, _ := commitOf(r.LastGood()); !strings.HasPrefix(bad, commit) && r.Success.After(latest) {
			revision, latest = r.LastGood(), r.Success
		}
	}
	return revision
}

// commitOf reads a snapshot's Revision.
func commitOf(revision string) (commit string, dirty bool) {
	commit, _, found := strings.Cut(revision, "/")
	if !found {
		return "", false
	}
	return strings.CutSuffix(commit, "-dirty")
}

// resolve returns the whole ID of a commit, or "" if the repository does not have it.
func (p *playbookRun) resolve(play *loadedPlay, short string) string {
	ctx := context.WithoutCancel(p.untilStop)
	repositories, err := play.Generation.Repositories(ctx)
	if err != nil {
		return ""
	}
	target, _ := repositories[0].Resolve(ctx, short)
	return target.Commit
}
