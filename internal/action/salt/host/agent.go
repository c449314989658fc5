package host

import (
	"cmp"
	"fmt"
	"strings"

	"bridge/runner"
)

// agentOf says what would apply states on a host beside bridge, or returns "".
func agentOf(o *Outcome, states []state) string {
	for _, s := range states {
		id, isService := strings.CutPrefix(s.name, "service.running[")
		unit := cmp.Or(s.target, strings.TrimSuffix(id, "]"))
		if isService && strings.TrimSuffix(unit, ".service") == "salt-minion" && s.status != runner.Failed {
			return strings.TrimSuffix(fmt.Sprintf("%s in %s keeps salt-minion on; %s", s.name, s.SLS, o.Agent), "; ")
		}
	}
	return o.Agent
}
