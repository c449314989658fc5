package deploy

import (
	"fmt"
	"maps"

	"bridge/internal/record"
	"bridge/internal/site"
	"bridge/internal/site/config"
)

// A HostSet is some hosts, and the hosts of some playbooks.
type HostSet struct {
	IDs    map[string]bool
	missed []missedPlaybook
}

// A missedPlaybook is a playbook that did not run. Its hosts are looked up in each
// generation, since it may be mended only by the run that repeats it.
type missedPlaybook struct {
	name, limit string
	since       map[string]bool // hosts that a later run has judged
}

// Empty reports whether the set can have no host.
func (s *HostSet) Empty() bool { return len(s.IDs) == 0 && len(s.missed) == 0 }

func (s *HostSet) resolve(gen *site.Generation, books []site.Playbook) map[string]bool {
	ids := maps.Clone(s.IDs)
	for _, book := range books {
		for _, missed := range s.missed {
			if missed.name != book.Name {
				continue
			}
			plays, _ := gen.Plan(book) // if it is still broken, the run says so
			var limited map[string]bool
			if missed.limit != "" {
				limited, _ = gen.Limited(missed.limit)
			}
			for _, play := range plays {
				for _, h := range play.Matched {
					ids[h.ID] = ids[h.ID] || !missed.since[h.ID] && (missed.limit == "" || limited[h.ID])
				}
			}
		}
	}
	return ids
}

// Failed returns the hosts that did not converge in the last real run-all, for
// Request.Only. A run with a limit speaks only for its own hosts, so the others
// are judged by the runs before it.
func Failed(cfg *config.Config, warn func(string)) (*HostSet, error) {
	failed, judged := &HostSet{IDs: map[string]bool{}}, map[string]bool{}
	found := false
	for r, err := range record.History(cfg.LogDir) {
		switch {
		case err != nil:
			return nil, err
		case r.Command != string(RunAll) || r.Noop:
			continue
		case r.Finished.IsZero():
			return nil, fmt.Errorf("run %s died before it recorded every host; leave out --failed", r.ID)
		}
		found = true
		for _, name := range r.NotRun {
			failed.missed = append(failed.missed, missedPlaybook{name, r.Limit, maps.Clone(judged)})
		}
		for _, h := range r.Hosts {
			if !judged[h.Host] && h.Bad() {
				failed.IDs[h.Host] = true
			}
		}
		for _, h := range r.Hosts {
			judged[h.Host] = true
		}
		if r.HasOtherErrors() || r.MissesRegion() {
			warn(fmt.Sprintf("run %s had an error or a missing region, so it may have left out hosts; only run-all without --failed reaches those", r.ID))
		}
		if r.Limit == "" {
			break
		}
	}
	if !found {
		return nil, fmt.Errorf("%s holds no run-all to repeat, apart from dry runs; leave out --failed", cfg.LogDir)
	}
	// A refused run usually leaves no record, so the loop has seen only older runs.
	if refusal := record.ReadRefusal(cfg.StateDir, cfg.LogDir); refusal != nil {
		problem := fmt.Errorf("the last whole run-all was refused, and so converged no host (%s); leave out --failed", refusal.Reason)
		if failed.Empty() {
			return nil, problem
		}
		warn(problem.Error())
	}
	return failed, nil
}
