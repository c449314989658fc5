package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"bridge/internal/system/store"
)

// A disable belongs to the machine. Each entry that disables is noted with the
// machines that it matches, and goes on disabling them under any new name for
// as long as it stands.

// A disableRule is an entry of the emergency file or a rule of a source, and the hosts
// that it disables by itself.
type disableRule struct {
	key string // the same for as long as the entry stands
	why *Disabling
	ids []string
}

// ruleKey leaves out exclusions, which Enable adds to an entry.
func ruleKey(where, pattern string) string {
	pattern, _, _ = strings.Cut(pattern, ",!")
	return where + ": " + strings.ToLower(pattern)
}

func (e entry) key() string { return ruleKey("emergency file", e.text) }

// machineNotes are the content of Options.MachinesFile: which machines each rule has matched.
type machineNotes struct {
	store.Versioned
	Entries map[string]map[string]string `json:"entries"` // by disableRule.key and machine, the name that it had
}

// A noteChange records that a rule matches a machine under a name. If the name is
// empty, it removes the machine from the rule's notes.
type noteChange struct{ key, machine, name string }

// A rename is a host that an entry disables only because it matched the machine before.
type rename struct {
	disableRule
	host *Host
	was  string
}

// errNotesHidden is for a user who may only look at the fleet, and cannot read the notes.
var errNotesHidden = errors.New("disabled hosts that were renamed are not known")

// readMachineNotes returns the file's bytes, which are nil if it does not exist.
// Callers can match errNotesHidden.
func (inv *Inventory) readMachineNotes() ([]byte, error) {
	file := inv.opts.MachinesFile
	data, err := os.ReadFile(file)
	switch {
	case err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		return data, nil
	case errors.Is(err, fs.ErrPermission) && unix.Access(filepath.Dir(file), unix.W_OK) != nil:
		// This user can only look at the fleet, since a run writes to that folder.
		return nil, fmt.Errorf("%w: %w", errNotesHidden, err)
	}
	return nil, fmt.Errorf("cannot tell which machines are disabled: %w; give it the owner of its folder", err)
}

func (inv *Inventory) decodeMachineNotes(data []byte) (*machineNotes, error) {
	m := &machineNotes{}
	var err error
	if data != nil {
		err = store.Decode(inv.opts.MachinesFile, data, m)
	}
	if m.Entries == nil {
		m.Entries = map[string]map[string]string{}
	}
	return m, err
}

// findRenames compares what the rules match now with the notes. It returns the hosts
// that have been renamed, the notes to add, and the notes to remove.
func (inv *Inventory) findRenames(disableRules []disableRule, m *machineNotes) (renames []rename, added, freed []noteChange) {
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
				added = append(added, noteChange{key, machine, name})
			}
		}
	}
	for key, machines := range m.Entries {
		for machine := range machines {
			if matched[key] == nil {
				freed = append(freed, noteChange{key: key, machine: machine})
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
				freed = append(freed, noteChange{key: rule.key, machine: machine})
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

// disableRenamed adds renamed hosts to some disabled ones, and says so under both names.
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

// formerly returns the disabled hosts that used to have a name or a short name.
func (inv *Inventory) formerly(name string) []*Host {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	var hosts []*Host
	for _, r := range inv.emergency.renames {
		short, _, _ := strings.Cut(r.was, ".")
		if (strings.EqualFold(r.was, name) || strings.EqualFold(short, name)) && !slices.Contains(hosts, r.host) {
			hosts = append(hosts, r.host)
		}
	}
	return hosts
}

// saveNotes applies some changes to the file as it is now.
func (inv *Inventory) saveNotes(changes []noteChange) error {
	file := inv.opts.MachinesFile
	if len(changes) == 0 || file == "" || inv.opts.Offline && !inv.opts.NoteOffline {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o750); err != nil {
		return err
	}
	lock := flock.New(filepath.Dir(file), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	data, err := inv.readMachineNotes()
	if err != nil {
		return err
	}
	m, err := inv.decodeMachineNotes(data)
	if err != nil {
		return err
	}
	for _, c := range changes {
		if m.Entries[c.key] == nil {
			m.Entries[c.key] = map[string]string{}
		}
		m.Entries[c.key][c.machine] = c.name
		if c.name == "" {
			delete(m.Entries[c.key], c.machine)
		}
		if len(m.Entries[c.key]) == 0 {
			delete(m.Entries, c.key)
		}
	}
	return store.Write(file, m)
}
