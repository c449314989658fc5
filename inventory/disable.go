package inventory

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"bridge/internal/text/plain"
	"bridge/inventory/internal/emergency"
)

// A Note says who disables hosts, when and why.
type Note struct {
	Reason, By string
	Since      time.Time
}

// Disable adds the hosts of a pattern to the emergency file and returns them.
// The pattern is read as an entry of that file is, and must match some host.
//
// Each host gets a line of its own, which Ansible obeys too. A pattern such as a
// glob or a group is also written as it is, so that it covers hosts that come later.
func (inv *Inventory) Disable(pattern string, note Note) ([]*Host, error) {
	p, err := emergency.ParsePattern(pattern)
	if err != nil {
		return nil, err
	}
	hosts, err := inv.Find(p.String())
	if err != nil {
		return nil, err
	}
	literal := p.Names() != nil
	for _, name := range p.Names() {
		found, err := inv.Find(name)
		if err != nil {
			return nil, err // a misspelt name is an error even if the others match
		}
		literal = literal && len(found) == 1 && !inGroup(found[0], name)
	}
	kept := p.String()
	if literal {
		kept = ""
	}
	if err := emergency.Add(inv.opts.Emergency, idsOf(hosts), kept, emergency.Stamp(note)); err != nil {
		return nil, err
	}
	// Reading the file again notes the machines. If that reading fails, the next call
	// of Disabled reports it.
	if r := inv.reread(); r.unsaved != nil {
		inv.opts.Warn(cannotNoteWarning(r.unsaved))
		inv.disableByAddress(hosts, note)
	}
	return hosts, nil
}

// disableByAddress stands in for the machine notes when those cannot be written.
// It gives each host a second entry, its UUID or address, which outlasts a rename.
func (inv *Inventory) disableByAddress(hosts []*Host, note Note) {
	users := map[string]int{}
	for _, h := range inv.reachable() {
		users[foldAddress(h.Address)]++
	}
	var entries []string
	for _, h := range hosts {
		switch {
		case h.Server != nil:
			entries = append(entries, h.Server.ID)
		case h.Address != h.Name && users[foldAddress(h.Address)] == 1: // a shared address would disable other hosts too
			entries = append(entries, h.Address)
		}
	}
	if len(entries) > 0 && emergency.Add(inv.opts.Emergency, entries, "", emergency.Stamp(note)) == nil {
		inv.opts.Warn(fmt.Sprintf("%s now also has these, so that they stay disabled if renamed: %s", inv.opts.Emergency, plain.Some(entries)))
	}
}

// reread brings the reading of the emergency file up to date, and returns it.
func (inv *Inventory) reread() reading {
	_, _ = inv.emergencyHosts()
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return inv.reading
}

func inGroup(h *Host, name string) bool {
	return slices.ContainsFunc(h.Groups, func(group string) bool { return strings.EqualFold(group, name) })
}

// DisableUnchecked adds a pattern to an emergency file without an inventory,
// so whether it matches anything is not known. It makes the file if need be.
func DisableUnchecked(file, pattern string, note Note) error {
	p, err := emergency.ParsePattern(pattern)
	if err != nil {
		return err
	}
	// A name without a dot may be a group's, which Ansible would take for a new host.
	names := p.Names()
	if names != nil && !slices.ContainsFunc(names, func(name string) bool { return !strings.ContainsAny(name, ".:") }) {
		return emergency.Add(file, names, "", emergency.Stamp(note))
	}
	return emergency.Add(file, nil, p.String(), emergency.Stamp(note))
}
