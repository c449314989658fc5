package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"bridge/inventory/internal/emergency"
)

// Disabling applies to a machine, and not to its name. bridge notes which machines
// each entry matches. For as long as the entry exists, it disables those machines
// under any new name.

// A disableRule is an entry of the emergency file or a rule of a source, and the hosts
// that it disables by itself.
type disableRule struct {
	key string // identifies the rule in the notes
	why *Disabling
	ids []string
}

// ruleKey ignores exclusions, so that a key stays the same when Enable adds one to an entry.
func ruleKey(where, pattern string) string {
	pattern, _, _ = strings.Cut(pattern, ",!")
	return where + ": " + strings.ToLower(pattern)
}

func keyOf(e emergency.Entry) string { return ruleKey("emergency file", e.Text) }

// A rename is a host that an entry disables only because it matched the machine before.
type rename struct {
	disableRule
	host *Host
	was  string
}

// findRenames compares what the rules match now with the notes. It returns the hosts
// that have been renamed, the notes to add, and the notes to remove.
func (inv *Inventory) findRenames(disableRules []disableRule, m *emergency.Notes) (renames []rename, added, freed []emergency.NoteChange) {
	matched := map[string]map[string]string{}
	for _, rule := range disableRules {
		if matched[rule.key] == nil {
			matched[rule.key] = make(map[string]string, len(rule.ids))
		}
		for _, host := range inv.lookup(rule.ids) {
			if !host.Local {
				matched[rule.key][inv.machineOf(host)] = host.Name
			}
		}
	}
	for key, machines := range matched {
		for machine, name := range machines {
			if m.Entries[key][machine] != name {
				added = append(added, emergency.NoteChange{Rule: key, Machine: machine, Name: name})
			}
		}
	}
	for key, machines := range m.Entries {
		for machine := range machines {
			if matched[key] == nil {
				freed = append(freed, emergency.NoteChange{Rule: key, Machine: machine})
			}
		}
	}
	followed := map[string]bool{}
	for _, rule := range disableRules {
		if followed[rule.key] {
			continue
		}
		followed[rule.key] = true
		for _, machine := range sortedKeys(m.Entries[rule.key]) {
			if matched[rule.key][machine] != "" {
				continue
			}
			was, hosts := m.Entries[rule.key][machine], inv.byMachine()[machine]
			if slices.ContainsFunc(hosts, func(host *Host) bool { return host.Name == was }) {
				// It has its old name, so it has left a group or been excluded.
				freed = append(freed, emergency.NoteChange{Rule: rule.key, Machine: machine})
				continue
			}
			for _, host := range hosts {
				renames = append(renames, rename{rule, host, was})
			}
		}
	}
	return renames, added, freed
}

func (inv *Inventory) indexMachines() map[string][]*Host {
	index := map[string][]*Host{}
	for _, id := range sortedKeys(inv.hosts) {
		h := inv.hosts[id]
		if h.Local {
			continue
		}
		index[inv.machineOf(h)] = append(index[inv.machineOf(h)], h)
	}
	return index
}

// disableRenamed adds renamed hosts to disabled. It explains the rename in the reason
// of each, and in that of any host which has taken the old name.
func (inv *Inventory) disableRenamed(renames []rename, disabled map[string]*Disabling, warn func(string)) {
	told := map[string]bool{}
	for _, r := range renames {
		if told[r.host.ID] {
			continue
		}
		told[r.host.ID] = true
		if disabled[r.host.ID] == nil && inv.disabledByGroup(r.host) == nil {
			disabled[r.host.ID] = r.why.noting(fmt.Sprintf("it was disabled as %s, and has been renamed", r.was))
			disabled[r.host.ID].Formerly = r.was
			if len(told) <= maxHints {
				warn(fmt.Sprintf("%s: %s is now called %s, and stays disabled; add the new name there, or run bridge enable %[3]s", r.why.Source, r.was, r.host.ID))
			}
		}
		for _, namesake := range inv.lookup(r.ids) {
			if namesake.Name == r.was {
				disabled[namesake.ID] = cmp.Or(disabled[namesake.ID], r.why).noting(fmt.Sprintf("the machine that had this name is now %s, and is disabled too", r.host.ID))
			}
		}
	}
}

// formerly returns the disabled hosts that had a name or a short name before a rename.
func (inv *Inventory) formerly(name string) []*Host {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	var hosts []*Host
	for _, r := range inv.reading.renames {
		short, _, _ := strings.Cut(r.was, ".")
		if (strings.EqualFold(r.was, name) || strings.EqualFold(short, name)) && !slices.Contains(hosts, r.host) {
			hosts = append(hosts, r.host)
		}
	}
	return hosts
}

// saveNotes applies some changes to the file as it is now.
func (inv *Inventory) saveNotes(changes []emergency.NoteChange) error {
	file := inv.opts.MachinesFile
	if len(changes) == 0 || file == "" || inv.opts.Offline && !inv.opts.NoteOffline {
		return nil
	}
	return emergency.SaveNotes(file, changes)
}
