package salt

import (
	"cmp"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/runner"
)

// unmetSteps says, by a step's name, why the steps that require it cannot run.
type unmetSteps map[string]string

// anyRole follows a formula's name in unmetSteps, if its roles are unknown.
const anyRole = ".*"

func (u unmetSteps) note(step action.Step, outcomes []runner.Outcome) {
	if step.Blocked != "" || slices.ContainsFunc(outcomes, func(o runner.Outcome) bool { return !o.Status.OK() }) {
		u[step.Name] = "which did not converge"
	}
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
