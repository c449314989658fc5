package journal

import (
	"fmt"
	"slices"
)

// NotRun is Fail for a playbook that could not run.
func (j *Journal) NotRun(playbook string, err error) {
	j.Fail(fmt.Errorf("%s did not run: %w", playbook, err))
	j.mu.Lock()
	defer j.mu.Unlock()
	if !slices.Contains(j.record.NotRun, playbook) {
		j.record.NotRun = append(j.record.NotRun, playbook)
	}
}
