package record

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"bridge/runner"
)

// Statuses are those of a host, the worst first.
var Statuses = []runner.Status{
	runner.Failed, runner.Timeout, runner.Unknown, runner.Unreachable, runner.Busy, runner.Blocked,
	runner.Disabled, runner.Stopped, Never, runner.Skipped, runner.WouldChange, runner.Changed, runner.Unchanged,
}

// Compare orders statuses, the worst first.
func Compare(a, b runner.Status) int { return slices.Index(Statuses, a) - slices.Index(Statuses, b) }

// A Group is one thing that happened alike on some hosts: an error that ended
// their turn, or else what became of one resource.
type Group struct {
	Status   runner.Status `json:"status"`
	Resource string        `json:"resource,omitempty"`
	Reason   string        `json:"reason,omitempty"` // the error or message, as the first host gave it
	Varies   bool          `json:"varies,omitempty"` // not every host gave it in the same words
	Output   string        `json:"output,omitempty"` // the last lines that a failed command printed on the first host
	Diff     string        `json:"diff,omitempty"`   // which each of the hosts has
	Hosts    []string      `json:"hosts"`
	// Corrective is set if the resource was only put back on each of the hosts, or would be.
	Corrective bool `json:"corrective,omitempty"`
}

// Grouped returns the run's errors and then its resources, each by status and
// with the most widespread first.
func (r *Run) Grouped() []Group {
	var errors, resources Grouper
	for _, h := range r.Outcomes() {
		cause := Group{Status: h.Status, Reason: h.Reason, Output: h.LastLines}
		for _, resource := range h.Resources {
			like := Group{
				Status: resource.Status, Resource: resource.Name, Reason: resource.Message, Output: resource.Output, Diff: resource.Diff,
				Corrective: resource.Corrective,
			}
			switch {
			case resource.Status != runner.Failed && r.Offline: // its message says whether it is added, removed or changed
				resources.add(h.Host, resource.Name+"\n"+resource.Message+"\n"+resource.Diff, like)
			case resource.Status != runner.Failed:
				resources.add(h.Host, fmt.Sprintln(resource.Corrective, resource.Name)+resource.Diff, like)
			case h.Superseded:
			case strings.HasPrefix(h.Reason, resource.Name+": "):
				cause.Output = cmp.Or(cause.Output, resource.Output)
			default:
				resources.addAlike(h.Host, like)
			}
		}
		if h.Bad() {
			errors.addAlike(h.Host, cause)
		}
	}
	return append(errors.Groups(), resources.Groups()...)
}

// CauseGroups returns the hosts that were chosen for the same reason.
func (r *Run) CauseGroups() []Group {
	var causes Grouper
	for _, h := range r.Hosts {
		if h.Because != "" {
			causes.add(h.Host, h.Because, Group{Reason: h.Because})
		}
	}
	return causes.Groups()
}

// SkippedGroups returns the hosts that skipped the same resources after a
// failure. Each group's Reason names the first few.
func (r *Run) SkippedGroups() []Group {
	const named = 3
	var skipped Grouper
	for _, h := range r.Hosts {
		if h.Skipped == 0 || h.Superseded {
			continue
		}
		names := h.SkippedResources[:min(named, len(h.SkippedResources))]
		text := strings.Join(names, ", ")
		if h.Skipped > len(names) {
			text += fmt.Sprintf(" and %d more", h.Skipped-len(names))
		}
		skipped.AddError(h.Host, runner.Skipped, text)
	}
	return skipped.Groups()
}

// WarningGroups returns each of the engines' warnings, and each reason for
// holding a host to a dry run, with the hosts that gave it.
func (r *Run) WarningGroups() []Group {
	var warnings Grouper
	for _, h := range r.Outcomes() {
		if h.Status.Converged() && h.Reason != "" {
			warnings.AddError(h.Host, "", h.Reason)
		}
		for _, text := range h.Warnings {
			warnings.AddError(h.Host, "", text)
		}
	}
	return warnings.Groups()
}

// UnjudgedGroups returns each thing that an offline plan could not judge, with the hosts that it holds for.
func (r *Run) UnjudgedGroups() []Group {
	var unjudged Grouper
	for _, h := range r.Outcomes() {
		for _, text := range h.Unjudged {
			unjudged.AddError(h.Host, "", text)
		}
	}
	return unjudged.Groups()
}

// A Grouper gathers hosts into groups. The zero value is ready.
type Grouper struct {
	groups  []Group
	index   map[groupKey]int
	members map[membership]bool
}

type groupKey struct {
	status runner.Status
	text   string
}

type membership struct {
	group int
	host  string
}

var (
	word = regexp.MustCompile(`\w(?:[\w.-]*\w)?`)
	// incidental matches what differs each time that one error happens: the names of
	// Ruby's, Python's and Salt's temporary files, a job's folder, and a time.
	incidental = regexp.MustCompile(`\d{8}-\d+-[0-9a-z]+|/tmp\w{8}\b|__salt\.tmp\.\w+|/jobs/\w+/|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ`)
	// endpoint matches the addresses and key fingerprints in an SSH error.
	endpoint = regexp.MustCompile(`SHA256:[\w+/]+|\[?(?:\d+(?:\.\d+){3}|[[:xdigit:]]*(?::[[:xdigit:]]*){2,})\]?(?::\d+)?`)
)

// AddError adds a host to the group of an error. Errors are alike if they differ
// only in naming their own host, a temporary file, a time, or the far end of a
// failed connection.
func (g *Grouper) AddError(host string, status runner.Status, reason string) {
	g.addAlike(host, Group{Status: status, Reason: reason})
}

// addAlike adds a host to the group whose text differs from like's only as AddError allows.
func (g *Grouper) addAlike(host string, like Group) {
	status, reason := like.Status, like.Resource+"\n"+like.Reason
	if _, known := g.index[groupKey{status, reason}]; known {
		g.add(host, reason, like)
		return
	}
	key := incidental.ReplaceAllString(like.Reason, "\x00")
	if status == runner.Unreachable || status == runner.Unknown {
		key = endpoint.ReplaceAllString(key, "\x00")
	}
	if strings.Contains(key, host) {
		key = word.ReplaceAllStringFunc(key, func(w string) string {
			if w == host {
				return "\x00"
			}
			return w
		})
	}
	key = like.Resource + "\n" + key
	g.add(host, key, like)
	// A host's name may be an ordinary word of an error that others share.
	g.index[groupKey{status, reason}] = g.index[groupKey{status, key}]
}

func (g *Grouper) add(host, text string, like Group) {
	if g.index == nil {
		g.index, g.members = map[groupKey]int{}, map[membership]bool{}
	}
	key := groupKey{like.Status, text}
	i, known := g.index[key]
	if !known {
		i = len(g.groups)
		g.index[key], g.groups = i, append(g.groups, like)
	}
	if m, group := (membership{i, host}), &g.groups[i]; !g.members[m] {
		g.members[m], group.Hosts = true, append(group.Hosts, host)
		group.Varies = group.Varies || group.Reason != like.Reason
	}
}

// Groups returns the groups by status, and with the most widespread first.
func (g *Grouper) Groups() []Group {
	return slices.SortedStableFunc(slices.Values(g.groups), func(a, b Group) int {
		return cmp.Or(Compare(a.Status, b.Status), len(b.Hosts)-len(a.Hosts), strings.Compare(a.Resource, b.Resource))
	})
}
