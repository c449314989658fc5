package record

import (
	"maps"
	"strings"

	"bridge/runner"
)

// This file alone knows what earlier releases stored. They said two things only in
// words: that a playbook did not run, and that a host was held to a dry run.

// Migrate implements store.Migrator.
func (r *Run) Migrate() {
	if r.NotRun == nil {
		for _, text := range r.Errors {
			if playbook, _, found := strings.Cut(text, " did not run: "); found {
				r.NotRun = append(r.NotRun, playbook)
			}
		}
	}
	for i := range r.Hosts {
		h := &r.Hosts[i]
		h.Held = h.Held || saysHeld(h.Status, h.Reason)
	}
}

// Migrate implements store.Migrator.
func (s *State) Migrate() {
	for _, results := range s.Hosts {
		// A null is dropped as the file is read, so that no other code has to test for one.
		maps.DeleteFunc(results, func(_ string, r *Result) bool { return r == nil })
		for _, r := range results {
			r.Held = r.Held || saysHeld(r.Status, r.Reason)
		}
	}
}

// Migrate implements store.Migrator.
func (l *pendingLine) Migrate() {
	if t := l.Turn; t != nil {
		t.Held = t.Held || saysHeld(t.Status, t.Reason)
	}
}

func saysHeld(status runner.Status, reason string) bool {
	return status.Converged() && strings.HasPrefix(reason, "a dry run, since ")
}
