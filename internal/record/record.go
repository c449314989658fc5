// Package record defines what bridge stores and prints about a run, and what it
// remembers of each host from one run to the next.
package record

import (
	"path/filepath"
	"slices"
	"time"

	"bridge/internal/system/store"
	"bridge/inventory"
	"bridge/runner"
)

// FileName is the record's name in a run's folder.
const FileName = "run.json"

// PlanCommand is the Command of a plan.
const PlanCommand = "plan"

// Converges reports whether a Command runs the site's playbooks.
func Converges(command string) bool {
	return slices.Contains([]string{"run-all", "run", "trigger", "kick", "launch-node", PlanCommand}, command)
}

// A Status is the state of a whole run.
type Status string

// The statuses of a run.
const (
	Running     Status = "running"
	OK          Status = "ok"
	Failed      Status = "failed"
	Interrupted Status = "interrupted"
)

// A Run is the record of one run. Its free text is masked.
type Run struct {
	store.Versioned
	ID          string             `json:"id"`
	Command     string             `json:"command"`
	Event       string             `json:"event,omitempty"` // of a trigger
	User        string             `json:"user,omitempty"`  // who started it
	Args        []string           `json:"args,omitempty"`  // of the command
	Status      Status             `json:"status"`
	Noop        bool               `json:"noop"`
	FailOnDrift bool               `json:"fail_on_drift,omitempty"`
	Changed     bool               `json:"changed,omitempty"`   // it was only for hosts whose inputs differ
	ListOnly    bool               `json:"list_only,omitempty"` // a plan that logged in to no host
	Offline     bool               `json:"offline,omitempty"`   // a plan that only compared catalogs
	Ref         string             `json:"ref,omitempty"`
	Supply      Supply             `json:"supply,omitzero"`       // of Ref
	Environment string             `json:"environment,omitempty"` // given to every host
	Limit       string             `json:"limit,omitempty"`
	Where       string             `json:"where,omitempty"`
	Started     time.Time          `json:"started"`
	Finished    time.Time          `json:"finished,omitzero"`
	Regions     []inventory.Region `json:"regions"`
	Left        []string           `json:"left,omitempty"` // the hosts that the last run-all had, and this one lacks
	Joined      []string           `json:"joined,omitempty"`
	Hosts       []Host             `json:"hosts"`
	Groups      []Group            `json:"groups,omitempty"` // Grouped, once the run has ended
	Pauses      []Pause            `json:"pauses,omitempty"`
	Rollbacks   []Rollback         `json:"rollbacks,omitempty"`
	NotRun      []string           `json:"not_run,omitempty"` // the playbooks that could not run; each has one of the Errors
	Errors      []string           `json:"errors,omitempty"`  // what went wrong apart from hosts
	Warnings    []string           `json:"warnings,omitempty"`
}

// HasOtherErrors reports whether anything went wrong apart from hosts and the playbooks of NotRun.
func (r *Run) HasOtherErrors() bool { return len(r.Errors) > len(r.NotRun) }

// A Host is how one play ended on one host.
type Host struct {
	Host     string `json:"host"`
	Playbook string `json:"playbook"`
	Play     string `json:"play"`
	Action   string `json:"action"` // puppet, salt, run and so on
	runner.Result
	Choice
	Started time.Time `json:"started,omitzero"`
	Seconds float64   `json:"seconds"`
	Log     string    `json:"log"`
	Output  string    `json:"output,omitempty"` // the end of what the command printed, for exec --json
	// Superseded is set if the play ran on the host again, later in the run. The
	// later entry says how the host stands, and this one only what changed.
	Superseded bool `json:"superseded,omitempty"`
	// Gathering is set if the host was only asked what it shares, ahead of a play.
	Gathering bool `json:"gathering,omitempty"`
	// AfterPause is set for a second check that failed. It supersedes the entry of the host's turn.
	AfterPause bool `json:"after_pause,omitempty"`
}

// A Choice says what a host was to run from, and why it was applied or left out.
type Choice struct {
	Ref     string `json:"ref,omitempty"`     // in place of the live checkout
	Because string `json:"because,omitempty"` // why --changed or plan chose it
	// SameSince is set if it was left out because none of its inputs had changed
	// since the apply at this time.
	SameSince time.Time `json:"same_since,omitzero"`
	SameAt    string    `json:"same_at,omitempty"` // the revision of the code that it was compared with
	// PinEnded describes a pin of the host that has ended since the last whole run.
	PinEnded string `json:"pin_ended,omitempty"`
	// Yielded is set if it was left out because a pin or another run had decided otherwise since this run began.
	Yielded bool `json:"yielded,omitempty"`
}

// LeftAsIs reports whether the host was left out because nothing had changed for it.
func (c Choice) LeftAsIs() bool { return !c.SameSince.IsZero() }

// Bad reports whether the entry counts against its run.
func (h Host) Bad() bool { return !h.Status.OK() && !h.Superseded }

// Good reports whether every host converged or was rightly left alone, every
// region was listed and nothing else went wrong.
func (r *Run) Good() bool {
	return len(r.Errors) == 0 && len(r.Rollbacks) == 0 && (!r.FailOnDrift || len(r.Drifted())+len(r.Unjudged())+r.Supply.LeftOut() == 0) &&
		!slices.ContainsFunc(r.Hosts, Host.Bad) && !r.MissesRegion()
}

// MissesRegion reports whether some region could not be listed, not even from the cache.
func (r *Run) MissesRegion() bool {
	return slices.ContainsFunc(r.Regions, func(region inventory.Region) bool { return region.State == inventory.RegionMissing })
}

// Outcomes returns the entries that say what the run did or would do. A dry run tries a host again
// once it knows what others would share. Of the first try, only what it really changed counts.
func (r *Run) Outcomes() []Host {
	if !r.Noop {
		return r.Hosts
	}
	var outcomes []Host
	for _, h := range r.Hosts {
		if h.Superseded {
			changed := slices.DeleteFunc(slices.Clone(h.Resources), func(r runner.Resource) bool { return r.Status != runner.Changed })
			if len(changed) == 0 {
				continue
			}
			h.Result = runner.Result{Status: runner.Changed, Changed: len(changed), Resources: changed}
		}
		outcomes = append(outcomes, h)
	}
	return outcomes
}

// Drifted returns the hosts on which something changed, or would.
func (r *Run) Drifted() []string {
	return r.hostsWith(func(h Host) bool { return h.Changed > 0 || h.Status == runner.WouldChange })
}

// Unjudged returns the hosts about which an offline plan cannot tell everything.
func (r *Run) Unjudged() []string {
	return r.hostsWith(func(h Host) bool { return len(h.Unjudged) > 0 })
}

func (r *Run) hostsWith(outcome func(Host) bool) (hosts []string) {
	for _, h := range r.Outcomes() {
		if outcome(h) {
			hosts = append(hosts, h.Host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// Counts returns how many entries have each status, without the superseded ones.
// An entry for gathering counts only if it is all that shows that its host failed.
func (r *Run) Counts() map[runner.Status]int {
	failedInPlay := map[string]bool{}
	for _, h := range r.Hosts {
		if h.Bad() && !h.Gathering {
			failedInPlay[h.Host] = true
		}
	}
	counts := map[runner.Status]int{}
	for _, h := range r.Hosts {
		if !h.Superseded && (!h.Gathering || h.Bad() && !failedInPlay[h.Host]) {
			counts[h.Status]++
		}
	}
	return counts
}

// Save writes the record into a run's folder.
func (r *Run) Save(dir string) error { return store.Write(filepath.Join(dir, FileName), r) }

// Load reads the record in a run's folder.
func Load(dir string) (*Run, error) {
	var r Run
	return &r, store.Read(filepath.Join(dir, FileName), &r)
}

// An Observer follows a run. Its methods are called one at a time.
type Observer interface {
	PlaybookStarted(playbook string)
	PlayStarted(playbook, play string, hosts int)
	HostStarted(host string)
	HostEnded(Host)
	PlaybookEnded(playbook string, ok bool)
}
