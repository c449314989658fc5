package inventory

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"time"

	"bridge/internal/text/textfile"
)

// A Disabling says why a host must not be touched.
type Disabling struct {
	Group  string    `json:"group,omitempty"`  // the group that holds it; "" for the emergency file
	Source string    `json:"source"`           // the file and line
	Reason string    `json:"reason,omitempty"` // what Disable recorded, or the entry's comment
	By     string    `json:"by,omitempty"`
	Since  time.Time `json:"since,omitzero"`
	// Formerly is the name under which a renamed host was disabled.
	Formerly string `json:"formerly,omitempty"`
	// SameAs is the disabled host that a login to this one would reach.
	SameAs string `json:"same_as,omitempty"`
}

// noting returns a copy with a remark after the reason.
func (d *Disabling) noting(remark string) *Disabling {
	noted := *d
	noted.Reason = remark
	if d.Reason != "" {
		noted.Reason = d.Reason + " (" + remark + ")"
	}
	return &noted
}

// String completes the sentence "the host is".
func (d *Disabling) String() string {
	text := "in the emergency file, " + d.Source
	if d.Group != "" {
		text = "in group " + d.Group + ", " + d.Source
	}
	if d.By != "" {
		text += ", by " + d.By + " since " + d.Since.Format(time.RFC3339)
	}
	if d.Reason != "" {
		text += ": " + d.Reason
	}
	return text
}

var stampSyntax = regexp.MustCompile(`^disabled (\S+) by (.+?): (.*)$`)

func (e entry) disabling() *Disabling {
	d := &Disabling{Source: e.pos.String(), Reason: e.comment}
	if m := stampSyntax.FindStringSubmatch(e.comment); m != nil {
		if since, err := time.Parse(time.RFC3339, m[1]); err == nil {
			d.Since, d.By, d.Reason = since, m[2], m[3]
		}
	}
	return d
}

// Disabled returns why a host must not be touched, or "" if it may be. It
// looks at the emergency file on every call. After an error no host may be touched.
func (inv *Inventory) Disabled(h *Host) (reason string, err error) {
	d, err := inv.Disabling(h)
	if d == nil {
		return "", err
	}
	return d.String(), nil
}

// Disabling is Disabled with the details, or nil. Treat them as read-only.
func (inv *Inventory) Disabling(h *Host) (*Disabling, error) {
	listed, err := inv.emergencyHosts()
	if err != nil {
		return nil, err
	}
	return cmp.Or(listed[h.ID], inv.disabledByGroup(h)), nil
}

// Disablings is Disabling for every host, from one reading of the emergency
// file. It holds the disabled hosts, by ID.
func (inv *Inventory) Disablings() (map[string]*Disabling, error) {
	listed, err := inv.emergencyHosts()
	if err != nil {
		return nil, err
	}
	all := map[string]*Disabling{}
	for id, h := range inv.hosts {
		if d := cmp.Or(listed[id], inv.disabledByGroup(h)); d != nil {
			all[id] = d
		}
	}
	return all, nil
}

func (inv *Inventory) disabledByGroup(h *Host) *Disabling {
	i := slices.IndexFunc(h.Groups, disables)
	if i < 0 {
		return nil
	}
	d := &Disabling{Group: h.Groups[i]}
	if inv.hosts[h.ID] != nil {
		for _, m := range inv.Memberships(h) {
			if m.Group == d.Group {
				d.Source = m.Source
			}
		}
	}
	return d
}

// A reading is what the emergency file and the machine notes said at one moment.
type reading struct {
	text, machineNotes []byte
	hosts              map[string]*Disabling // all but those that only a group disables
	renames            []rename
	added, freed       []noteChange // how the notes are out of date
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
// An editor may empty the file, or move it away, before it writes it again. So
// more disabled hosts are believed at once, but fewer only when the file has
// settled, and an empty file releases no host that has been seen in it.
func (inv *Inventory) emergencyHosts() (map[string]*Disabling, error) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	last := inv.emergency
	if inv.watch.unchanged(inv.opts.Emergency, inv.opts.MachinesFile) && last.final {
		return last.hosts, nil
	}
	now := inv.readFiles()
	if now.err == nil && last.final && bytes.Equal(now.text, last.text) && bytes.Equal(now.machineNotes, last.machineNotes) {
		return last.hosts, nil
	}
	// Later in a run the inventory may be out of date, so only Reload forgets machines.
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
	// A user who may only look at the fleet notes nothing, and that is no error.
	now.unsaved = inv.saveNotes(changes)
	if now.unsaved != nil && !errors.Is(now.unsaved, fs.ErrPermission) {
		inv.opts.Warn(cannotNoteWarning(now.unsaved))
	}
	inv.emergency = now
	return now.hosts, now.err
}

func cannotNoteWarning(err error) string {
	return fmt.Sprintf("cannot note which machines are disabled, so renaming one may release it: %v; run bridge check as the owner of state_dir", err)
}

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
	r.machineNotes, r.err = inv.readMachineNotes()
	if errors.Is(r.err, errNotesHidden) {
		r.notesHidden, r.err = r.err, nil
	}
	return r
}

// interpret works out which hosts the files of a reading disable.
func (inv *Inventory) interpret(r reading) reading {
	var m *machineNotes
	var disableRules []disableRule
	if r.err == nil {
		m, r.err = inv.decodeMachineNotes(r.machineNotes)
	}
	if r.err == nil {
		disableRules, r.err = inv.emergencyRules(r.text, inv.opts.Warn, m)
	}
	if r.err != nil {
		return r
	}
	r.hosts = hostsOf(disableRules)
	disableRules = append(disableRules, inv.disableRules...)
	if r.notesHidden != nil && len(disableRules) > 0 {
		inv.opts.Warn(r.notesHidden.Error())
	}
	r.renames, r.added, r.freed = inv.findRenames(disableRules, m)
	inv.disableRenamed(r.renames, r.hosts, inv.opts.Warn)
	inv.disableSameAddress(r.hosts, inv.opts.Warn)
	return r
}

func (inv *Inventory) emergencyRules(text []byte, warn func(string), m *machineNotes) ([]disableRule, error) {
	f, err := parseEmergency(inv.opts.Emergency, text)
	if err != nil {
		return nil, err
	}
	var disableRules []disableRule
	var hinted hints
	for _, e := range f.entries {
		var warnings []string
		ids, err := inv.match(e, func(text string) { warnings = append(warnings, text) }, &hinted)
		if err != nil {
			return nil, err
		}
		// Do not advise removing an entry that still disables a renamed machine.
		if len(ids) > 0 || !inv.anyInFleet(m.Entries[e.key()]) {
			for _, text := range warnings {
				warn(text)
			}
		}
		disableRules = append(disableRules, disableRule{e.key(), e.disabling(), ids})
	}
	return disableRules, nil
}

func (inv *Inventory) anyInFleet(machines map[string]string) bool {
	for machine := range machines {
		if inv.byMachine()[machine] != nil {
			return true
		}
	}
	return false
}

func hostsOf(disableRules []disableRule) map[string]*Disabling {
	hosts := map[string]*Disabling{}
	for _, rule := range disableRules {
		for _, id := range rule.ids {
			hosts[id] = cmp.Or(hosts[id], rule.why)
		}
	}
	return hosts
}

// resolveEmergency returns the hosts that a text disables by their present names.
func (inv *Inventory) resolveEmergency(text []byte) (map[string]*Disabling, error) {
	disableRules, err := inv.emergencyRules(text, func(string) {}, &machineNotes{})
	return hostsOf(disableRules), err
}

// match returns the IDs of the hosts that an entry disables.
func (inv *Inventory) match(e entry, warn func(string), hinted *hints) ([]string, error) {
	if e.condition != nil && len(inv.locked) > 0 {
		return nil, errLocked(*e.condition, inv.locked[0])
	}
	if e.condition != nil {
		return e.condition.disabled(inv.rules, inv.hosts, warn)
	}
	selected, err := inv.addresses.selectToDisable(inv.rules, e.pattern)
	switch {
	case err != nil:
		return nil, e.pos.Errorf("%w", err)
	case e.kind == misplaced:
		for _, h := range inv.lookup(selected.Hosts) {
			if !inGroup(h, e.text) {
				return nil, e.pos.Errorf("[%s] is the header of an empty section, and disables nothing; remove the brackets", e.text)
			}
		}
		return nil, nil
	case e.kind == child && len(selected.Unmatched) > 0:
		return nil, undefinedGroup(e.pos, e.text, inv.rules.Groups())
	case e.kind != optional:
		for _, term := range selected.Unmatched {
			warn(fmt.Sprintf("%s: %s", e.pos, hinted.matchesNothing(term, inv.rules.Names)))
		}
	}
	return selected.Hosts, nil
}
