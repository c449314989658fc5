package deploy

import (
	"fmt"

	"bridge/internal/config"
	"bridge/internal/record"
)

// Failed returns the hosts that did not converge in the last real run-all, for
// Request.Only. A run with a limit speaks only for its own hosts, so the others
// are judged by the runs before it.
func Failed(cfg *config.Config, warn func(string)) (map[string]bool, error) {
	failed, judged := map[string]bool{}, map[string]bool{}
	found := false
	for r, err := range record.History(cfg.LogDir) {
		switch {
		case err != nil:
			return nil, err
		case r.Command != "run-all" || r.Noop:
			continue
		case r.Finished.IsZero():
			return nil, fmt.Errorf("run %s died before it recorded every host; leave out --failed", r.ID)
		}
		found = true
		for _, h := range r.Hosts {
			if !judged[h.Host] && !h.Status.OK() {
				failed[h.Host] = true
			}
		}
		for _, h := range r.Hosts {
			judged[h.Host] = true
		}
		if !(&record.Run{Errors: r.Errors, Regions: r.Regions}).Good() {
			warn(fmt.Sprintf("run %s had an error or a missing region, so it may have left out hosts; only run-all without --failed reaches those", r.ID))
		}
		if r.Limit == "" {
			break
		}
	}
	if !found {
		return nil, fmt.Errorf("%s holds no run-all to repeat, apart from dry runs; leave out --failed", cfg.LogDir)
	}
	return failed, nil
}
