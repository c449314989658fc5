package orchestration

import (
	"cmp"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/inventory"
	"bridge/runner"
)

// unmetSteps says, by a step's name, why the steps that require it cannot run.
type unmetSteps map[string]string

// anyRole is appended to a formula's name in unmetSteps, to stand for all of its roles
// when those are unknown.
const anyRole = ".*"

// note adds a step that has been taken, unless it converged.
func (u unmetSteps) note(step action.Step, outcomes []runner.Outcome) {
	if step.Blocked != "" || slices.ContainsFunc(outcomes, func(o runner.Outcome) bool { return !o.Status.OK() }) {
		u[step.Name] = "which did not converge"
	}
}

// noteDropped adds a step that ran without a host whose ref could not be applied.
func (u unmetSteps) noteDropped(step action.Step, h *inventory.Host) {
	u[step.Name] = "which may be for " + h.ID + ", whose ref could not be applied"
}

// blocking returns why a step with these requirements cannot run, or "".
func (u unmetSteps) blocking(requires []string) string {
	for _, name := range requires {
		formula, _, _ := strings.Cut(name, ".")
		if why := cmp.Or(u[name], u[formula+anyRole]); why != "" {
			return "it requires " + name + ", " + why
		}
	}
	return ""
}
