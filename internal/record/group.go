package record

import (
	"cmp"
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
	Hosts    []string      `json:"hosts"`
}

// Grouped returns the run's errors and then its resources, each by status and
// with the most widespread first.
func (r *Run) Grouped() []Group {
	var errors, resources Grouper
	for _, h := range r.Hosts {
		if h.Bad() {
			errors.AddError(h.Host, h.Status, h.Reason)
		}
		for _, resource := range h.Resources {
			if resource.Status != runner.Failed || !h.Superseded && !strings.HasPrefix(h.Reason, resource.Name+": ") {
				resources.add(h.Host, resource.Name, Group{Status: resource.Status, Resource: resource.Name, Reason: resource.Message})
			}
		}
	}
	return append(errors.Groups(), resources.Groups()...)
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
	// endpoint matches the addresses and key fingerprints in an SSH error.
	endpoint = regexp.MustCompile(`SHA256:[\w+/]+|\[?(?:\d+(?:\.\d+){3}|[[:xdigit:]]*(?::[[:xdigit:]]*){2,})\]?(?::\d+)?`)
)

// AddError adds a host to the group of an error. Errors are alike if they
// differ only in naming their own host, or the far end of a failed connection.
func (g *Grouper) AddError(host string, status runner.Status, reason string) {
	like := Group{Status: status, Reason: reason}
	if _, known := g.index[groupKey{status, reason}]; known {
		g.add(host, reason, like)
		return
	}
	key := reason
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
