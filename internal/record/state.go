package record

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"bridge/internal/system/store"
	"bridge/inventory"
)

// Unlisted stands for whichever playbook that is not configured last applied an
// engine to a host. It can give the host's last result, but never its last success.
const Unlisted = "-"

// A State is what real runs have left behind for bridge status. Results are
// kept by host and playbook, so that one playbook's success never covers for
// another's failure.
type State struct {
	store.Versioned
	LastRun   *Summary                      `json:"last_run,omitempty"` // of the whole fleet
	Regions   []inventory.Region            `json:"regions"`
	RegionsAt time.Time                     `json:"regions_at,omitzero"`
	Hosts     map[string]map[string]*Result `json:"hosts"`
	Died      *Summary                      `json:"died,omitempty"`  // a whole run since LastRun that was killed, or could not update the state
	Roster    Roster                        `json:"roster,omitzero"` // of the last run-all
	Shrinks   []Shrink                      `json:"shrinks,omitempty"`
	Serial    int                           `json:"serial,omitempty"` // counts its changes
	Updated   time.Time                     `json:"updated,omitzero"`
}

// A Summary is a run without its hosts.
type Summary struct {
	ID       string    `json:"id"`
	Status   Status    `json:"status"`
	Started  time.Time `json:"started,omitzero"`
	Finished time.Time `json:"finished,omitzero"`
	Errors   []string  `json:"errors,omitempty"`
}

// ForgetFuture brings every time that is after now back to now. It is called as
// a run begins, so that what a wrong clock dated cannot outrank the run's results.
func (s *State) ForgetFuture(now time.Time) {
	times := []*time.Time{&s.RegionsAt}
	if s.LastRun != nil && s.LastRun.Finished.After(now) {
		s.LastRun.Started = now.Add(s.LastRun.Started.Sub(s.LastRun.Finished))
		times = append(times, &s.LastRun.Finished)
	}
	for i := range s.Shrinks {
		times = append(times, &s.Shrinks[i].At)
	}
	for _, results := range s.Hosts {
		for _, r := range results {
			times = append(times, &r.At, &r.Success, &r.Failing)
			if r.Corrected != nil {
				times = append(times, &r.Corrected.At)
			}
		}
	}
	for _, t := range times {
		if t.After(now) {
			*t = now
		}
	}
}

// Add takes in all the turns of one playbook in a real run.
func (s *State) Add(run, playbook string, turns []Turn, now time.Time) {
	byHost := map[string][]int{} // indexes, since a copy of a large fleet's turns takes many megabytes
	for i, t := range turns {
		byHost[t.Host.Host] = append(byHost[t.Host.Host], i)
	}
	if s.Hosts == nil {
		s.Hosts = map[string]map[string]*Result{}
	}
	for host, indexes := range byHost {
		var own []Turn
		for _, i := range indexes {
			own = append(own, turns[i])
		}
		results := s.Hosts[host]
		if results == nil {
			results = map[string]*Result{}
			s.Hosts[host] = results
		}
		results[playbook] = cmp.Or(results[playbook], &Result{})
		results[playbook].addProving(run, own, now)
		for _, r := range results {
			if playbook == Unlisted {
				r.forgetStreaks(own)
			}
		}
	}
}

// Finish takes in the end of a real run. Only a whole run, of every playbook on
// every host, shows that runs are still happening.
func (s *State) Finish(run *Run, whole bool) {
	if run.Started.After(s.RegionsAt) || s.RegionsAt.After(run.Finished) {
		s.Regions, s.RegionsAt = run.Regions, run.Started
	}
	if whole {
		s.Died = nil
		s.LastRun = &Summary{ID: run.ID, Status: run.Status, Started: run.Started, Finished: run.Finished, Errors: run.Errors}
	}
}

// Prune forgets the hosts that have left the fleet, and the playbooks that no
// longer run on a host.
func (s *State) Prune(fleet Fleet) {
	for host, results := range s.Hosts {
		if m, ok := fleet.Members[host]; ok {
			maps.DeleteFunc(results, func(playbook string, _ *Result) bool {
				return playbook != Unlisted && !slices.Contains(m.Playbooks, playbook)
			})
		} else if !fleet.Partial {
			delete(s.Hosts, host)
		}
	}
}
