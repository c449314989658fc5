package inventory

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"time"

	"bridge/internal/text/textfile"
	"bridge/inventory/internal/emergency"
)

// A reading is what the emergency file and the machine notes said at one moment.
type reading struct {
	text, machineNotes []byte
	hosts              map[string]*Disabling // the disabled hosts, except those that only a group disables
	renames            []rename
	added, freed       []emergency.NoteChange // how the notes are out of date
	err                error
	notesHidden        error // why this user cannot read the notes
	unsaved            error // why the notes could not be saved
	final              bool  // hosts stays valid for as long as both files stay the same
}

// settleTime is how long the emergency file must have been left alone before
// it can release a host.
var settleTime = time.Second

// emergencyHosts returns the hosts that the emergency file disables now.
//
// An editor may empty the file, or move it away, before it writes it again. So a
// new entry takes effect at once, but a host is released only when the file has been
// left alone for settleTime. An empty file releases no host that has been seen in it.
func (inv *Inventory) emergencyHosts() (map[string]*Disabling, error) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	last := inv.reading
	if inv.watch.unchanged(inv.opts.Emergency, inv.opts.MachinesFile) && last.final {
		return last.hosts, nil
	}
	now := inv.readFiles()
	if now.err == nil && last.final && bytes.Equal(now.text, last.text) && bytes.Equal(now.machineNotes, last.machineNotes) {
		return last.hosts, nil
	}
	// Only the first reading, made before Reload sets inv.graph, removes machines from
	// the notes. Later in a run the inventory may be out of date.
	forgets := inv.graph == nil && !inv.opts.Offline
	now = inv.interpret(now)
	empty := func() bool { return len(now.text) == 0 && inv.opts.Emergency != "" }
	needsSecondLook := empty() || releases(last.hosts, now.hosts) || forgets && len(now.freed) > 0
	if now.err != nil {
		needsSecondLook = last.hosts != nil && last.err == nil
	}
	settled := true
	if needsSecondLook && inv.opts.Emergency != "" {
		modified := inv.emergencyModified()
		time.Sleep(min(settleTime, time.Until(modified.Add(settleTime))))
		first := now
		now = inv.interpret(inv.readFiles())
		settled = bytes.Equal(first.text, now.text) && modified.Equal(inv.emergencyModified())
	}
	if now.err != nil || !settled || empty() {
		held := map[string]*Disabling{}
		maps.Copy(held, last.hosts)
		maps.Copy(held, now.hosts)
		now.hosts = held
	}
	now.final = settled && now.err == nil
	changes := now.added
	if forgets && now.final {
		changes = append(changes, now.freed...)
	}
	// A user who may only look at the fleet cannot write the notes, and gets no warning.
	now.unsaved = inv.saveNotes(changes)
	if now.unsaved != nil && !errors.Is(now.unsaved, fs.ErrPermission) {
		inv.opts.Warn(cannotNoteWarning(now.unsaved))
	}
	inv.reading = now
	return now.hosts, now.err
}

func cannotNoteWarning(err error) string {
	return fmt.Sprintf("cannot note which machines are disabled, so renaming one may release it: %v; run bridge check as the owner of state_dir", err)
}

// releases reports whether some host is disabled before, and not after.
func releases(before, after map[string]*Disabling) bool {
	for id := range before {
		if after[id] == nil {
			return true
		}
	}
	return false
}

func (inv *Inventory) emergencyModified() time.Time {
	if info, err := os.Stat(inv.opts.Emergency); err == nil {
		return info.ModTime()
	}
	return time.Now()
}

func (inv *Inventory) readFiles() (r reading) {
	if inv.opts.Emergency != "" {
		r.text, r.err = textfile.Read(inv.opts.Emergency)
		if r.err != nil {
			r.err = fmt.Errorf("cannot read the emergency file: %w; restore it, empty if no host is disabled", r.err)
			return r
		}
	}
	r.machineNotes, r.err = emergency.ReadNotes(inv.opts.MachinesFile)
	if errors.Is(r.err, emergency.ErrNotesHidden) {
		r.notesHidden, r.err = r.err, nil
	}
	return r
}

// interpret works out which hosts the files of a reading disable.
func (inv *Inventory) interpret(r reading) reading {
	var m *emergency.Notes
	var disableRules []disableRule
	if r.err == nil {
		m, r.err = emergency.DecodeNotes(inv.opts.MachinesFile, r.machineNotes)
	}
	if r.err == nil {
		disableRules, r.err = inv.emergencyRules(r.text, inv.opts.Warn, m)
	}
	if r.err != nil {
		return r
	}
	r.hosts = disabledBy(disableRules)
	disableRules = append(disableRules, inv.disableRules...)
	if r.notesHidden != nil && len(disableRules) > 0 {
		inv.opts.Warn(r.notesHidden.Error())
	}
	r.renames, r.added, r.freed = inv.findRenames(disableRules, m)
	inv.disableRenamed(r.renames, r.hosts, inv.opts.Warn)
	inv.disableSameAddress(r.hosts, inv.opts.Warn)
	return r
}
