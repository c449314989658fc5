package deploy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"bridge/internal/record"
	"bridge/inventory"
	"bridge/playbooks"
)

// A Request asks for a run.
type Request struct {
	Command string // for the record, such as "run-all"
	Books   []Book
	Limit   string          // a pattern that narrows every play; it never removes localhost
	Only    map[string]bool // if not nil, narrows every play to these host IDs as well
	Forks   int             // replaces the configured forks, though not a playbook's lower ones
	Noop    bool
	Diff    bool
	// Targeted makes Limit the point of the run, as in kick: of the localhost
	// plays only those that are read_only run, and some live host must be reached.
	Targeted bool
	// IncludeDisabled overrides groups and the emergency file for the hosts that
	// Limit names, which it must do literally.
	IncludeDisabled bool
	WriteGroups     bool // rewrite generated_groups
	KeepOutput      bool // put the end of each host's output in the record

	Stop      <-chan struct{} // once closed, no more hosts start
	Observers []record.Observer
	Output    func(host, line string) // receives hosts' output, masked; may be nil
	Warn      func(string)
}

// Exec returns a book that runs one command, as it is typed, on the hosts of a
// pattern, beside whatever else is running there.
func Exec(pattern, command string, timeout time.Duration) Book {
	play := playbooks.Play{Name: pattern, Hosts: pattern, Action: &playbooks.Run{Command: command}, Timeout: timeout, Source: "exec"}
	return Book{Name: "exec", plays: []playbooks.Play{play}, adHoc: true}
}

// Matching returns the hosts that an operator's pattern matches. None is an error.
func (s *Site) Matching(pattern string) ([]*inventory.Host, error) {
	hosts, err := s.Fleet.Select(pattern)
	if err == nil && len(hosts) == 0 {
		err = fmt.Errorf("%q matches no host; bridge hosts --all lists them", pattern)
	}
	return hosts, err
}

// Limited is Matching, as a set of IDs.
func (s *Site) Limited(limit string) (map[string]bool, error) {
	hosts, err := s.Matching(limit)
	set := make(map[string]bool, len(hosts))
	for _, h := range hosts {
		set[h.ID] = true
	}
	return set, err
}

// narrow returns the hosts of a play that the request runs it on.
func (r *run) narrow(play Planned, limited map[string]bool) []*inventory.Host {
	return slices.DeleteFunc(slices.Clone(play.Matched), func(h *inventory.Host) bool {
		if play.OnBastion() {
			return r.Targeted && !play.ReadOnly
		}
		return r.Limit != "" && !limited[h.ID] || r.Only != nil && !r.Only[h.ID]
	})
}

// disabled is the inventory's answer, unless the request overrides it.
func (r *run) disabled(h *inventory.Host) (string, error) {
	reason, err := r.site.Fleet.Disabled(h)
	if r.overridden[h.ID] {
		reason = ""
	}
	return reason, err
}

// checkLimit refuses a limit that would not do what the operator means.
func (r *run) checkLimit(plans [][]Planned) error {
	if r.Limit == "" {
		if r.IncludeDisabled {
			return fmt.Errorf("--include-disabled needs the hosts' names; add --limit NAME,NAME")
		}
		return nil
	}
	limited, err := r.site.Limited(r.Limit)
	if err != nil {
		return err
	}
	if r.IncludeDisabled {
		if r.overridden, err = r.named(); err != nil {
			return err
		}
	}
	if !r.Targeted {
		return nil
	}
	problem := fmt.Errorf("no play runs on %s; bridge explain HOST shows a host's plays", r.Limit)
	for _, play := range slices.Concat(plans...) {
		for _, h := range r.narrow(play, limited) {
			if !limited[h.ID] {
				continue
			}
			reason, err := r.disabled(h)
			if reason == "" {
				return err
			}
			problem = fmt.Errorf("every host of %q is disabled (%s is %s); enable it, or name it with --include-disabled", r.Limit, h.ID, reason)
		}
	}
	return problem
}

// named returns the hosts of a limit that is a list of host names.
func (r *run) named() (map[string]bool, error) {
	named := map[string]bool{}
	separators := ","
	if !strings.Contains(r.Limit, ",") && r.site.Fleet.Host(r.Limit) == nil {
		separators = ": "
	}
	for _, name := range strings.FieldsFunc(r.Limit, func(c rune) bool { return strings.ContainsRune(separators, c) }) {
		name = strings.TrimSpace(name)
		if r.site.Fleet.Host(name) == nil {
			return nil, fmt.Errorf("--include-disabled needs literal host names, and %q is not one; list each host as bridge hosts --all prints it", name)
		}
		named[name] = true
	}
	return named, nil
}
