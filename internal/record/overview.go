package record

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"bridge/internal/code/refs"
	"bridge/inventory"
	"bridge/runner"
)

// Never is the status of a host with a playbook that no real run has tried on it.
const Never runner.Status = "never"

// DefaultMaxAge is how long a host may go without converging, and the bastion
// without finishing a run. It leaves room for runs that wait out a hung host.
const DefaultMaxAge = 2 * time.Hour

// clockSlack is how far the clock may be put back without a warning.
const clockSlack = 5 * time.Minute

// RestlessAfter is how many applies in a row, of the same code and data, must
// change a resource before it counts as changing on every run.
const RestlessAfter = 3

// A Fleet is what the inventory and the playbooks say now.
type Fleet struct {
	Members map[string]Member
	// Partial is set if Members may lack hosts, so that a host which the state
	// alone knows has not necessarily left.
	Partial  bool
	Warnings []string
	Census   *Census // nil if the inventory did not load
}

// A Member is a host of a Fleet.
type Member struct {
	Playbooks []string // the configured ones that have a play for it
	Disabled  *Disabled
	Stopped   bool
	Pin       *refs.Pin
	EndedPin  *refs.Pin
}

// An Overview is the fleet at one moment, as bridge status prints it.
type Overview struct {
	Time     time.Time          `json:"time"`
	MaxAge   float64            `json:"max_age_seconds"`
	LastRun  *Summary           `json:"last_run"`
	Stalled  bool               `json:"stalled"`           // no whole run has finished within MaxAge
	Refusal  *Refusal           `json:"refusal,omitempty"` // of a run-all since LastRun
	Died     *Summary           `json:"died,omitempty"`    // a run-all since LastRun
	Shrinks  []Shrink           `json:"shrinks,omitempty"` // of the last day
	Holds    []Lockout          `json:"holds,omitempty"`   // the lock-outs that keep a play from running
	Regions  []inventory.Region `json:"regions"`
	Hosts    []Standing         `json:"hosts"`
	Restless []Group            `json:"restless"` // resources that change on every run
	Warnings []string           `json:"warnings"`
	// Corrective has the resources of each host's last correction, if that was within a day.
	Corrective []Group `json:"corrective,omitempty"`
}

// A Standing is where one host stands.
type Standing struct {
	Host string `json:"host"`
	// Status is LastResult, unless the host is now disabled or stopped.
	Status     runner.Status `json:"status"`
	LastResult runner.Status `json:"last_result"` // the worst among its playbooks
	Reason     string        `json:"reason"`
	Held       bool          `json:"held,omitempty"` // its own settings made its last apply a dry run
	Run        string        `json:"run,omitempty"`  // that gave LastResult
	LastTried  time.Time     `json:"last_tried,omitzero"`
	// LastSuccess is the time since which each of its playbooks has converged.
	LastSuccess time.Time `json:"last_success,omitzero"`
	Revision    string    `json:"revision"`
	Overdue     bool      `json:"overdue"` // it should have converged within MaxAge, and has not
	Disabled    *Disabled `json:"disabled,omitempty"`
	Pin         *refs.Pin `json:"pin,omitempty"`
	EndedPin    *refs.Pin `json:"ended_pin,omitempty"` // which it had until lately
	Agent       string    `json:"agent,omitempty"`     // how it shows that an agent still applies there
	// Corrected is the last time that something was put back there.
	Corrected *Correction `json:"corrected,omitempty"`
}

// Failing reports whether the host's last result was bad and still matters.
func (h Standing) Failing() bool { return !h.Status.OK() && h.Status != Never }

// Overview judges each host of a fleet that has a playbook or a result, or is disabled.
func (s *State) Overview(fleet Fleet, now time.Time, maxAge time.Duration) *Overview {
	deadline := now.Add(-maxAge)
	o := &Overview{
		Time: now, MaxAge: maxAge.Seconds(), LastRun: s.LastRun, Stalled: s.LastRun == nil || s.LastRun.Finished.Before(deadline),
		Regions: append([]inventory.Region{}, s.Regions...), Hosts: []Standing{}, Warnings: append([]string{}, fleet.Warnings...),
	}
	var turnover Turnover
	if fleet.Census != nil && s.Roster != nil {
		turnover = s.Turnover(fleet.Census)
	}
	o.Died, o.Shrinks = s.Died, s.recentShrinks(turnover, now)
	if s.LastRun != nil && s.LastRun.Finished.After(now.Add(clockSlack)) {
		o.Warnings = append(o.Warnings, "the last run-all is dated in the future, so its age is not known; check the clock, and run bridge run-all")
	}
	members := map[string]Member{}
	if fleet.Partial {
		for host, results := range s.Hosts {
			members[host] = remembered(results)
		}
	}
	maps.Copy(members, fleet.Members)
	var flapping Grouper
	for _, host := range slices.Sorted(maps.Keys(members)) {
		m, results := members[host], s.Hosts[host]
		if len(m.Playbooks) == 0 && results[Unlisted] == nil && m.Disabled == nil {
			continue
		}
		h := stand(host, m, results, deadline)
		o.Hosts = append(o.Hosts, h)
		for _, playbook := range m.Playbooks {
			r := results[playbook]
			if r != nil && h.Disabled == nil && !m.Stopped {
				for name, streak := range r.Streaks {
					if streak >= RestlessAfter {
						flapping.add(host, name, Group{Status: runner.Changed, Resource: name})
					}
				}
			}
		}
	}
	o.Warnings = append(o.Warnings, s.machineWarnings(members)...)
	o.Restless = append([]Group{}, flapping.Groups()...)
	o.Corrective = recentCorrections(o.Hosts, now)
	return o
}

// SelfDisabled returns the host's own disable, if the last runs met one.
func (s *State) SelfDisabled(host string) *Disabled {
	results := s.Hosts[host]
	return stand(host, Member{Playbooks: remembered(results).Playbooks}, results, time.Time{}).Disabled
}

// remembered describes a host as the last runs found it.
func remembered(results map[string]*Result) Member {
	var m Member
	for _, playbook := range slices.Sorted(maps.Keys(results)) {
		r := results[playbook]
		if playbook != Unlisted {
			m.Playbooks, m.Stopped = append(m.Playbooks, playbook), m.Stopped || r.Stopped
			if r.Disabled != nil && r.Disabled.Source != OnHost {
				m.Disabled = r.Disabled
			}
		}
	}
	return m
}

func stand(host string, m Member, results map[string]*Result, deadline time.Time) Standing {
	h := Standing{Host: host, Status: runner.Unchanged, Pin: m.Pin, EndedPin: m.EndedPin, Corrected: lastCorrection(results)}
	worst := &Result{Status: Never}
	var applied, firstDisabled time.Time
	var last []*Result
	for _, playbook := range m.Playbooks {
		last = append(last, cmp.Or(results[playbook], &Result{}))
	}
	for i, r := range withoutSkipped(last, func(r *Result) runner.Status { return r.Status }) {
		status := cmp.Or(r.Status, Never)
		if i == 0 || Compare(status, cmp.Or(worst.Status, Never)) < 0 {
			worst = r
		}
		if i == 0 || r.Success.Before(h.LastSuccess) {
			h.LastSuccess = r.Success
		}
		if r.Revision != "" && !r.Success.Before(applied) {
			h.Revision, applied = r.Revision, r.Success
		}
		h.Agent = cmp.Or(h.Agent, r.Agent)
		if r.Disabled != nil {
			firstDisabled = r.Disabled.Since
		}
		since := cmp.Or(r.Success, r.Failing)
		if r.Disabled != nil && r.Disabled.Source == OnHost {
			status, h.Disabled = runner.Disabled, r.Disabled
		} else if !since.IsZero() && since.Before(deadline) {
			h.Overdue = true
		}
		if Compare(status, h.Status) < 0 {
			h.Status = status
		}
	}
	if len(m.Playbooks) == 0 {
		h.Status = Never
	}
	r := results[Unlisted]
	if r != nil && r.At.After(worst.At) && r.At.After(applied) {
		if r.Success.After(applied) {
			h.Revision = cmp.Or(r.Revision, h.Revision)
		}
		if len(m.Playbooks) == 0 || !r.Status.OK() {
			worst, h.Status = r, r.Status
		}
	}
	h.LastResult, h.Reason, h.Run, h.LastTried = cmp.Or(worst.Status, Never), worst.Reason, worst.Run, worst.At
	held := worst.Held
	for _, r := range last {
		if h.LastResult.Converged() && r.Held && !held {
			held, h.Reason = true, r.Reason
		}
	}
	switch {
	case m.Disabled != nil:
		h.Status, h.Overdue, h.Disabled = runner.Disabled, false, new(*m.Disabled)
		h.Disabled.Since = cmp.Or(h.Disabled.Since, firstDisabled)
	case m.Stopped:
		h.Status, h.Overdue = runner.Stopped, false
	}
	h.Held = held && h.Status.Converged()
	return h
}
