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

	"bridge/internal/store"
)

// A disable belongs to the machine. Each entry that disables is noted with the
// machines that it matches, and goes on disabling them under any new name for
// as long as it stands.

// A hold is an entry of the emergency file or a rule of a source, and the hosts
// that it disables by itself.
type hold struct {
	key string // the same for as long as the entry stands
	why *Disabling
	ids []string
}

// holdKey leaves out exclusions, which Enable adds to an entry.
func holdKey(where, pattern string) string {
	pattern, _, _ = strings.Cut(pattern, ",!")
	return where + ": " + strings.ToLower(pattern)
}

func (e entry) key() string { return holdKey("emergency file", e.text) }

// A memory is the file that says which machines each entry has matched.
type memory struct {
	store.Versioned
	Entries map[string]map[string]string `json:"entries"` // by hold.key and machine, the name that it had
}

// A sighting is one machine of one entry. Without a name, it is to be forgotten.
type sighting struct{ key, machine, name string }

// A rename is a host that an entry disables only because it matched the machine before.
type rename struct {
	hold
	host *Host
	was  string
}

// readMemory returns the file's bytes, which are nil if it does not exist.
func (inv *Inventory) readMemory() ([]byte, error) {
	file := inv.opts.MachinesFile
	data, err := os.ReadFile(file)
	switch {
	case err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		return data, nil
	case errors.Is(err, fs.ErrPermission) && unix.Access(filepath.Dir(file), unix.W_OK) != nil:
		// This user can only look at the fleet, since a run writes to that folder.
		inv.opts.Warn(fmt.Sprintf("disabled hosts that were renamed are not known: %v", err))
		return nil, nil
	}
	return nil, fmt.Errorf("cannot tell which machines are disabled: %w; give it the owner of its folder", err)
}

func (inv *Inventory) decodeMemory(data []byte) (*memory, error) {
	m := &memory{}
	var err error
	if data != nil {
		err = store.Decode(inv.opts.MachinesFile, data, m)
	}
	if m.Entries == nil {
		m.Entries = map[string]map[string]string{}
	}
	return m, err
}

// follow sets some holds beside the memory. It returns the hosts that have been
// renamed, the machines that are new to an entry, and those that are free.
func (inv *Inventory) follow(holds []hold, m *memory) (renames []rename, learnt, freed []sighting) {
	matched := map[string]map[string]string{}
	for _, h := range holds {
		if matched[h.key] == nil {
			matched[h.key] = make(map[string]string, len(h.ids))
		}
		for _, host := range inv.lookup(h.ids) {
			if !host.Local {
				matched[h.key][inv.machineOf(host)] = host.Name
			}
		}
	}
	for key, machines := range matched {
		for machine, name := range machines {
			if m.Entries[key][machine] != name {
				learnt = append(learnt, sighting{key, machine, name})
			}
		}
	}
	for key, machines := range m.Entries {
		for machine := range machines {
			if matched[key] == nil {
				freed = append(freed, sighting{key: key, machine: machine})
			}
		}
	}
	followed := map[string]bool{}
	for _, h := range holds {
		if followed[h.key] {
			continue
		}
		followed[h.key] = true
		for _, machine := range sortedKeys(m.Entries[h.key]) {
			if matched[h.key][machine] != "" {
				continue
			}
			was, hosts := m.Entries[h.key][machine], inv.byMachine()[machine]
			if slices.ContainsFunc(hosts, func(host *Host) bool { return host.Name == was }) {
				// It has its old name, so it has left a group or been excluded.
				freed = append(freed, sighting{key: h.key, machine: machine})
				continue
			}
			for _, host := range hosts {
				renames = append(renames, rename{h, host, was})
			}
		}
	}
	return renames, learnt, freed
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
		for _, heir := range inv.lookup(r.ids) {
			if heir.Name == r.was {
				disabled[heir.ID] = cmp.Or(disabled[heir.ID], r.why).noting(fmt.Sprintf("the machine that had this name is now %s, and is disabled too", r.host.ID))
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

// remember applies some changes to the file as it is now.
func (inv *Inventory) remember(changes []sighting) error {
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
	data, err := inv.readMemory()
	if err != nil {
		return err
	}
	m, err := inv.decodeMemory(data)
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
