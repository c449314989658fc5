package runner

import (
	"fmt"

	"bridge/inventory"
)

// AnsibleRules judge each batch alone, and block the play once a whole batch has
// failed. A play without Serial is one batch.
type AnsibleRules struct {
	// Dropped holds the IDs of the hosts that failed an earlier play. They are
	// blocked, and keep their places in the batches.
	Dropped map[string]bool
	// AnyErrorsFatal blocks the play after a batch in which any host has failed.
	AnyErrorsFatal bool
	// Spared counts the hosts that belong to the play and need no turn. Without
	// Serial they are part of its batch.
	Spared int
}

func (a *AnsibleRules) drops(h *inventory.Host) bool { return a != nil && a.Dropped[h.ID] }

// ansibleVerdict returns why the current batch ends the play, or "".
func (r *run) ansibleVerdict() string {
	size, over := r.tried, true
	if len(r.Serial) == 0 {
		size, over = r.tried+r.left+r.Ansible.Spared, r.left == 0
	}
	switch limit := r.MaxFailPercentage; {
	case r.failed == 0:
	case limit != nil && float64(100*r.failed) > *limit*float64(size):
		return fmt.Sprintf("the gate closed: %d of a batch of %d failed, and max_fail_percentage is %g", r.failed, size, *limit)
	case r.failed == size:
		return "a whole batch failed, which ends an Ansible playbook"
	case r.Ansible.AnyErrorsFatal && over:
		return "a host failed, and Ansible's configuration sets any_errors_fatal"
	}
	return ""
}
