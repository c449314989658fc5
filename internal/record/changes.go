package record

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A Change is one resource that a run changed on one host.
type Change struct {
	Time       time.Time `json:"time"` // when the host's turn ended
	Host       string    `json:"host"`
	Resource   string    `json:"resource"`
	Target     string    `json:"target,omitempty"`
	Corrective bool      `json:"corrective"`
	Revision   string    `json:"revision"`
	Ref        string    `json:"ref,omitempty"`
	Run        string    `json:"run"`
	Playbook   string    `json:"playbook"`
	Play       string    `json:"play"`
	Message    string    `json:"message"`
}

// A ChangeLog holds the changes of the kept runs.
type ChangeLog struct {
	runs []*runChanges // newest first
}

// A ChangeFilter chooses changes. The zero value chooses all.
type ChangeFilter struct {
	Hosts map[string]bool // nil for all
	// Resource is a glob with * and ?, in which a bracket is itself. It is tried on a
	// resource's name, on the title inside that, and on its target.
	Resource     string
	Since, Until time.Time
	Corrective   bool
}

// Changes are what a filter found, and what there was to search.
type Changes struct {
	KeptSince time.Time `json:"kept_since,omitzero"` // when the oldest kept run began
	Runs      int       `json:"runs"`
	// Unknown counts the turns of the chosen hosts that ended without a report,
	// in which anything may have changed.
	Unknown int `json:"unknown_turns"`

	Found []Found `json:"-"` // newest first
}

// A Found is a change whose details have not been read yet.
type Found struct {
	run   *runChanges
	milli int64
	row   int
}

// Time returns when the change was made.
func (f Found) Time() time.Time { return time.UnixMilli(f.milli).UTC() }

// Host returns the host that changed.
func (f Found) Host() string { return f.run.Hosts[f.run.Host[f.row]] }

// Resource returns the name of the resource that changed, and its target if it has one.
func (f Found) Resource() (name, target string) {
	r := f.run.Resources[f.run.Resource[f.row]]
	return r.Name, r.Target
}

// Corrective reports whether the resource was only put back.
func (f Found) Corrective() bool { return f.run.Corrective[f.row] }

// Change reads the details. It is not safe for concurrent use.
func (f Found) Change() Change {
	d := f.run.detail(f.row)
	c := Change{
		Time: f.Time(), Host: f.Host(), Corrective: f.Corrective(), Run: f.run.ID,
		Revision: d[0], Ref: d[1], Playbook: d[2], Play: d[3], Message: d[4],
	}
	c.Resource, c.Target = f.Resource()
	return c
}

// Hosts returns every host that the runs had, changed or not.
func (l *ChangeLog) Hosts() []string {
	hosts := map[string]bool{}
	for _, run := range l.runs {
		for _, host := range run.Hosts {
			hosts[host] = true
		}
	}
	return slices.Sorted(maps.Keys(hosts))
}

// Find returns the changes that a filter chooses.
func (l *ChangeLog) Find(filter ChangeFilter) Changes {
	changes, matches := Changes{Runs: len(l.runs)}, resourceMatcher(filter.Resource)
	for _, run := range l.runs {
		if changes.KeptSince.IsZero() || run.Started.Before(changes.KeptSince) {
			changes.KeptSince = run.Started
		}
		hosts, resources := make([]bool, len(run.Hosts)), make([]bool, len(run.Resources))
		for i, host := range run.Hosts {
			hosts[i] = filter.Hosts == nil || filter.Hosts[host]
		}
		for i, r := range run.Resources {
			resources[i] = matches(r)
		}
		for row, milli := range run.Milli {
			if hosts[run.Host[row]] && resources[run.Resource[row]] && (run.Corrective[row] || !filter.Corrective) && filter.spans(milli) {
				changes.Found = append(changes.Found, Found{run, milli, row})
			}
		}
		for _, turn := range run.Unknown {
			if hosts[turn.Host] && filter.spans(turn.Milli) {
				changes.Unknown++
			}
		}
	}
	// Runs can overlap, as a kick does with a longer run.
	slices.SortStableFunc(changes.Found, func(a, b Found) int { return cmp.Compare(b.milli, a.milli) })
	return changes
}

func (f *ChangeFilter) spans(milli int64) bool {
	return milli >= f.Since.UnixMilli() && (f.Until.IsZero() || milli <= f.Until.UnixMilli())
}

// resourceMatcher returns a test for ChangeFilter.Resource. A folder matches with or without its final slash.
func resourceMatcher(glob string) func(resourceName) bool {
	if glob == "" {
		return func(resourceName) bool { return true }
	}
	quoted := regexp.QuoteMeta(strings.ToValidUTF8(strings.TrimSuffix(glob, "/"), "\uFFFD"))
	pattern := regexp.MustCompile("(?s)^" + strings.NewReplacer(`\\`, `\\`, `\*`, ".*", `\?`, ".").Replace(quoted) + "/?$")
	known := map[resourceName]bool{}
	return func(r resourceName) bool {
		matched, ok := known[r]
		if !ok {
			matched = slices.ContainsFunc(r.spellings(), pattern.MatchString)
			known[r] = matched
		}
		return matched
	}
}

// spellings returns what an operator may call a resource: File[motd], motd, /etc/motd or File[/etc/motd].
func (r resourceName) spellings() []string {
	names := []string{r.Name}
	kind, title, typed := strings.Cut(r.Name, "[")
	if typed && !strings.HasPrefix(kind, "/") {
		names = append(names, strings.TrimSuffix(title, "]"))
	}
	if r.Target != "" {
		names = append(names, r.Target, kind+"["+r.Target+"]")
	}
	return names
}
