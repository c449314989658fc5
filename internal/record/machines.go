package record

import (
	"maps"
	"slices"

	"bridge/internal/text/plain"
)

// OtherBastionWarning says that a host was last applied from elsewhere.
func OtherBastionWarning(other string) string {
	return "another bastion had applied it last: " + other + "; unless you have just moved, stop the timer of one of the two"
}

// Renew forgets a host's results, since it is another machine now.
func (s *State) Renew(host string) {
	for playbook := range s.Hosts[host] {
		s.Hosts[host][playbook] = &Result{Renewed: true}
	}
}

// machineWarnings names the new machines that wait for an apply, and those that another bastion applies too.
func (s *State) machineWarnings(members map[string]Member) (warnings []string) {
	var grouper Grouper
	for _, host := range slices.Sorted(maps.Keys(members)) {
		m, texts := members[host], map[string]bool{}
		for _, playbook := range m.Playbooks {
			switch r := s.Hosts[host][playbook]; {
			case r == nil || r.Disabled != nil || m.Disabled != nil || m.Stopped:
			case r.Renewed && r.Status == "":
				texts["it is a new machine, and has not been applied yet"] = true
			case r.Other != "":
				texts[OtherBastionWarning(r.Other)] = true
			}
		}
		for text := range texts {
			grouper.add(host, text, Group{Reason: text})
		}
	}
	for _, g := range grouper.Groups() {
		warnings = append(warnings, plain.Some(g.Hosts)+": "+g.Reason)
	}
	return warnings
}
