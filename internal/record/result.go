package record

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"bridge/internal/text/plain"
	"bridge/runner"
)

// These limits keep the state small, whatever hosts say.
const (
	maxStreaks     = 20
	maxStateReason = 400
)

// A Result is where one playbook stands on one host.
type Result struct {
	Status    runner.Status  `json:"status,omitempty"` // the worst of its plays, when it was last tried
	Reason    string         `json:"reason,omitempty"`
	Held      bool           `json:"held,omitempty"` // its own settings made that a dry run
	Run       string         `json:"run,omitempty"`
	At        time.Time      `json:"at,omitzero"`
	Success   time.Time      `json:"success,omitzero"`        // when all its plays last converged
	Failing   time.Time      `json:"failing,omitzero"`        // its first failure since then
	Revision  string         `json:"revision,omitempty"`      // of the code that last converged
	Streaks   map[string]int `json:"streaks,omitempty"`       // how many applies in a row changed a resource
	Inputs    string         `json:"inputs,omitempty"`        // stands for the code and data that those applies had
	Disabled  *Disabled      `json:"disabled,omitempty"`      // if it was left alone the last time
	Stopped   bool           `json:"stopped,omitempty"`       // its server was off the last time
	Agent     string         `json:"agent,omitempty"`         // the sign, at its last apply, that the engine's own agent still runs
	Other     string         `json:"other_bastion,omitempty"` // the bastion that had applied the host before this one
	Renewed   bool           `json:"renewed,omitempty"`       // the results of an earlier machine were forgotten
	Corrected *Correction    `json:"corrected,omitempty"`
	Proven    *string        `json:"proven,omitempty"` // see LastGood; nil if that is Revision
}

// Disabled says why a host is left alone.
type Disabled struct {
	Group  string    `json:"group,omitempty"`
	Source string    `json:"source"` // a file and line, or OnHost
	Reason string    `json:"reason"`
	By     string    `json:"by"`
	Since  time.Time `json:"since,omitzero"`
}

// OnHost is the Source for a host that refused an apply itself.
const OnHost = "the host itself"

// A Turn is how a play ended on a host, and when.
type Turn struct {
	Host
	Ended   time.Time `json:"ended"`
	Refused bool      `json:"refused,omitempty"` // the host itself said that it is disabled
	Data    string    `json:"data,omitempty"`    // changes when the playbook, the secrets or the pillar do
	// Unproven is set if a rollback must not return to this turn's code even if it succeeded, as after a trial.
	Unproven bool `json:"unproven,omitempty"`
}

// forgetStreaks ends the streaks of what a trial has changed, since the next
// run has good reason to change it back.
func (r *Result) forgetStreaks(trial []Turn) {
	for _, t := range trial {
		for _, resource := range t.Resources {
			delete(r.Streaks, resource.Name)
		}
	}
}

func (r *Result) add(run string, turns []Turn, now time.Time) {
	turns, sameSince := withoutLeftAsIs(turns)
	if len(turns) == 0 {
		return
	}
	r.noteCorrections(run, turns)
	worst := worstTurn(turns)
	if worst.Status.Converged() && onlyPartial(turns) {
		r.forgetStreaks(turns)
		return
	}
	at := worst.Ended
	success := cmp.Or(sameSince, at) // the playbook is only as fresh as its oldest play
	if worst.Status.Converged() && success.After(r.Success) {
		r.Success = success
	}
	// A kick can report before a longer run that reached the host earlier. A
	// result from the future only means that the clock was put back.
	if r.At.After(at) && !r.At.After(now) {
		return
	}
	reason, _, _ := strings.Cut(worst.Reason, "\n")
	reason = plain.Clip(reason, maxStateReason)
	r.Stopped = worst.Status == runner.Stopped
	switch worst.Status {
	case runner.Stopped:
		return
	case runner.Skipped:
		if sameSince.IsZero() { // the playbook has no work here, so its past no longer matters
			*r = Result{Status: runner.Skipped, Reason: reason, Run: run, At: at}
		}
		return
	case runner.Disabled:
		r.disable(reason, worst)
		return
	}
	again := r.Run == run
	r.Status, r.Reason, r.Held, r.Run, r.At, r.Disabled = worst.Status, reason, worst.Held && worst.Status.Converged(), run, at, nil
	if r.Status.Converged() {
		r.Success, r.Failing = success, time.Time{}
	} else if r.Failing.IsZero() {
		r.Failing = at
	}
	if slices.ContainsFunc(turns, func(t Turn) bool { return t.Revision != "" }) {
		r.Agent = ""
	}
	if !again {
		r.Other = ""
	}
	for _, t := range turns {
		r.Other = cmp.Or(t.OtherBastion, r.Other)
		r.Agent = cmp.Or(plain.Clip(t.Agent, maxStateReason), r.Agent)
		if !t.Superseded && (t.Status == runner.Changed || t.Status == runner.Unchanged) {
			r.Revision = cmp.Or(t.Revision, r.Revision)
		}
	}
	if sameSince.IsZero() {
		r.countChanges(turns, again)
	}
}

// withoutLeftAsIs takes out the turns that --changed left out, which say nothing
// new. It also returns when the oldest of those plays last converged.
func withoutLeftAsIs(turns []Turn) (rest []Turn, oldest time.Time) {
	for _, t := range turns {
		switch {
		case !t.LeftAsIs():
			rest = append(rest, t)
		case t.Superseded:
		case oldest.IsZero() || t.SameSince.Before(oldest):
			oldest = t.SameSince
		}
	}
	return rest, oldest
}

// worstTurn returns the turn that says how a playbook stands on a host. If
// they all converged and one was held to a dry run, it says that too.
func worstTurn(turns []Turn) Turn {
	current := slices.DeleteFunc(slices.Clone(turns), func(t Turn) bool { return t.Superseded })
	if len(current) == 0 {
		current = turns
	}
	worst := slices.MinFunc(withoutSkipped(current, func(t Turn) runner.Status { return t.Status }),
		func(a, b Turn) int { return Compare(a.Status, b.Status) })
	for _, t := range current {
		if worst.Status.Converged() && t.Held && !worst.Held {
			worst.Held, worst.Reason = true, t.Reason
		}
	}
	return worst
}

// onlyPartial reports whether some engine applied a part of what it has for a
// host, and in no other turn the whole.
func onlyPartial(turns []Turn) bool {
	return slices.ContainsFunc(turns, func(t Turn) bool {
		return t.Partial && !slices.ContainsFunc(turns, func(other Turn) bool { return other.Action == t.Action && !other.Partial })
	})
}

// withoutSkipped leaves out the plays or playbooks that had no work for a host,
// unless that is all of them.
func withoutSkipped[T any](all []T, status func(T) runner.Status) []T {
	rest := slices.DeleteFunc(slices.Clone(all), func(item T) bool { return status(item) == runner.Skipped })
	if len(rest) == 0 {
		return all
	}
	return rest
}

// disable keeps the time at which runs first found the host disabled.
func (r *Result) disable(reason string, t Turn) {
	next := &Disabled{Reason: reason, Since: t.Ended}
	if t.Refused {
		next.Source = OnHost
	}
	if r.Disabled != nil {
		next.Since = r.Disabled.Since
	}
	r.Disabled = next
}

// countChanges extends the streaks of the resources that changed again. Others
// end only when the playbook converges, since a failure may not have reached them.
// All end when the code or the data changes. If the run has been counted
// already, its changes are not counted again.
func (r *Result) countChanges(turns []Turn, again bool) {
	inputs := inputsOf(turns)
	if inputs != "" && inputs != r.Inputs {
		r.Inputs, r.Streaks = inputs, nil
	}
	streaks := map[string]int{}
	if !r.Status.Converged() {
		maps.Copy(streaks, r.Streaks)
	}
	for _, t := range turns {
		for _, resource := range t.Resources {
			switch {
			case resource.Status != runner.Changed:
			case again:
				streaks[resource.Name] = max(1, r.Streaks[resource.Name])
			default:
				streaks[resource.Name] = r.Streaks[resource.Name] + 1
			}
		}
	}
	longest := slices.SortedFunc(maps.Keys(streaks), func(a, b string) int { return cmp.Or(streaks[b]-streaks[a], strings.Compare(a, b)) })
	for _, name := range longest[min(maxStreaks, len(longest)):] {
		delete(streaks, name)
	}
	r.Streaks = streaks
}

// inputsOf returns a text that stands for the code and data of some turns, or ""
// if none of them applied any.
func inputsOf(turns []Turn) string {
	var inputs []string
	for _, t := range turns {
		if t.Revision != "" || len(t.Resources) > 0 {
			inputs = append(inputs, t.Data, t.Revision)
		}
	}
	slices.Sort(inputs)
	return strings.TrimSpace(strings.Join(slices.Compact(inputs), " "))
}
