//go:build lab

package e2e

import (
	"fmt"
	"slices"
	"strings"
)

// A model says which machines may run, and which secrets each may get. It knows
// nothing of how bridge works that out.
type model struct {
	machines []machine
	secrets  []string // the folder that each secret lies in, such as group_vars/web
	commit   int      // the number in the code that is checked out
}

// A machine is a lab host, under whatever names the inventory gives it.
type machine struct {
	address  string
	lines    []inventoryLine // its own, and then any that were copied from it
	disabled bool
}

type inventoryLine struct{ name, group string }

func (m model) clone() model {
	m.machines, m.secrets = slices.Clone(m.machines), slices.Clone(m.secrets)
	for i := range m.machines {
		m.machines[i].lines = slices.Clone(m.machines[i].lines)
	}
	return m
}

func (m model) inventory() string {
	var text strings.Builder
	for _, machine := range m.machines {
		for _, line := range machine.lines {
			fmt.Fprintf(&text, "[%s]\n%s ansible_host=%s\n", line.group, line.name, machine.address)
		}
	}
	return text.String()
}

func (m model) names() []string {
	var names []string
	for _, machine := range m.machines {
		for _, line := range machine.lines {
			names = append(names, line.name)
		}
	}
	slices.Sort(names)
	return names
}

// secretsOf returns the secrets that a machine may get, in order.
func (m model) secretsOf(i int) []string {
	var secrets []string
	for n, folder := range m.secrets {
		if slices.ContainsFunc(m.machines[i].lines, func(l inventoryLine) bool {
			return folder == "host_vars/"+l.name || folder == "group_vars/"+l.group
		}) {
			secrets = append(secrets, soakSecret(n))
		}
	}
	return secrets
}

func soakSecret(n int) string { return fmt.Sprint(mark, "-", n) }

// missingFrom returns the items of some that others lacks.
func missingFrom(others, some []string) []string {
	return slices.DeleteFunc(slices.Clone(some), func(item string) bool { return slices.Contains(others, item) })
}
