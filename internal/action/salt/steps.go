package salt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/internal/action/salt/pydata"
	"bridge/inventory"
	"bridge/playbooks"
	"bridge/runner"
)

// unmetSteps says, by a step's name, why the steps that require it cannot run.
type unmetSteps map[string]string

// anyRole follows a formula's name in unmetSteps, if its roles are unknown.
const anyRole = ".*"

// note adds a step that has been taken, unless it converged.
func (u unmetSteps) note(step action.Step, outcomes []runner.Outcome) {
	if step.Blocked != "" || slices.ContainsFunc(outcomes, func(o runner.Outcome) bool { return !o.Status.OK() }) {
		u[step.Name] = "which did not converge"
	}
}

// noteDropped adds a step that went without a host, because of that host's ref.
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

// requiredSteps returns the names in a require.
func requiredSteps(value any) (names []string, err error) {
	pydata.EachText("salt", value, func(kind, name string) {
		names = append(names, name)
		if kind != "salt" && kind != "id" {
			err = fmt.Errorf("it requires a %s state; require only steps, as in - salt: %s", kind, name)
		}
	})
	return names, err
}

// readBatch reads the batch of a step.
func readBatch(value any) ([]playbooks.Batch, error) {
	batch := make([]playbooks.Batch, 1)
	return batch, batch[0].UnmarshalText([]byte(pydata.Text(value)))
}
