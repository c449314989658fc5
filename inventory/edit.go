package inventory

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"bridge/groups"
	"bridge/internal/text/plain"
)

// A Note says who disables hosts, when and why.
type Note struct {
	Reason, By string
	Since      time.Time
}

// comment is what stampSyntax reads back.
func (n Note) comment() string {
	return plain.Line(fmt.Sprintf("  # disabled %s by %s: %s", n.Since.UTC().Format(time.RFC3339), n.By, strings.Join(strings.Fields(n.Reason), " ")))
}

// Disable adds the hosts of a pattern to the emergency file and returns them.
// The pattern is read as an entry of that file is, and must match some host.
//
// Each host gets a line of its own, which Ansible obeys too. A pattern that
// does more than name hosts is also kept, so that it covers later ones.
func (inv *Inventory) Disable(pattern string, note Note) ([]*Host, error) {
	p, err := parseEntry(pattern)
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
			return nil, err // one misspelt name of several must not pass
		}
		literal = literal && len(found) == 1 && !inGroup(found[0], name)
	}
	kept := p.String()
	if literal {
		kept = ""
	}
	if err := addEntries(inv.opts.Emergency, idsOf(hosts), kept, note); err != nil {
		return nil, err
	}
	// The next reading notes the machines. If it fails, whoever asks for them hears why.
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
		case h.Address != h.Name && users[foldAddress(h.Address)] == 1: // a shared one would disable others
			entries = append(entries, h.Address)
		}
	}
	if len(entries) > 0 && addEntries(inv.opts.Emergency, entries, "", note) == nil {
		inv.opts.Warn(fmt.Sprintf("%s now also has these, so that they stay disabled if renamed: %s", inv.opts.Emergency, plain.Some(entries)))
	}
}

func (inv *Inventory) reread() reading {
	_, _ = inv.emergencyHosts()
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return inv.emergency
}

func inGroup(h *Host, name string) bool {
	return slices.ContainsFunc(h.Groups, func(group string) bool { return strings.EqualFold(group, name) })
}

// DisableUnchecked adds a pattern to an emergency file without an inventory,
// so whether it matches anything is not known. It makes the file if need be.
func DisableUnchecked(file, pattern string, note Note) error {
	p, err := parseEntry(pattern)
	if err != nil {
		return err
	}
	// A name without a dot may be a group's, which Ansible would take for a new host.
	names := p.Names()
	if names != nil && !slices.ContainsFunc(names, func(name string) bool { return !strings.ContainsAny(name, ".:") }) {
		return addEntries(file, names, "", note)
	}
	return addEntries(file, nil, p.String(), note)
}

func addEntries(file string, names []string, pattern string, note Note) error {
	return rewrite(file, func(text []byte) ([]byte, error) { return withEntries(file, text, names, pattern, note.comment()) })
}

func withEntries(file string, text []byte, names []string, pattern, comment string) ([]byte, error) {
	before, broken := parseEmergency(file, text)
	has := before.texts()
	names = slices.DeleteFunc(names, func(name string) bool { return has[name] })
	for _, insert := range inserters(file, text, before) {
		lines := insert(names, comment)
		if pattern != "" && !has[pattern] {
			lines = append(lines, directivePrefix+pattern+comment)
		}
		edited := joinLines(lines, text)
		after, err := parseEmergency(file, edited)
		if broken != nil || err == nil && holdsAll(after.texts(), has, names) {
			return edited, nil
		}
	}
	return nil, fmt.Errorf("%s is laid out in a way that bridge cannot add to; add the hosts by hand", file)
}

// texts returns the set of the entries that are meant to match something.
func (f *emergencyFile) texts() map[string]bool {
	texts := map[string]bool{}
	for _, e := range f.entries {
		if e.kind != misplaced && e.kind != optional {
			texts[e.text] = true
		}
	}
	return texts
}

func holdsAll(texts, earlier map[string]bool, names []string) bool {
	return !slices.ContainsFunc(slices.Concat(sortedKeys(earlier), names), func(text string) bool { return !texts[text] })
}

// Enable takes the hosts of a pattern out of the emergency file, and returns
// the hosts that it matches. Some may remain disabled, by a group or by an
// entry that also covers other hosts. If that holds for all, or the file has
// nothing of the pattern, Enable changes nothing and fails.
//
// If a host has taken the name of one that was disabled and then renamed,
// enabling it gives the renamed one a line of its own.
func (inv *Inventory) Enable(pattern string) ([]*Host, error) {
	p, err := parseEntry(pattern)
	if err != nil {
		return nil, err
	}
	hosts, unmatched := inv.Find(p.String()) // an entry may have outlived its host
	now := inv.reread()
	e := &enabling{inv: inv, pattern: p, chosen: map[string]bool{}, renames: map[string][]rename{}}
	for _, h := range hosts {
		e.chosen[h.ID] = true
	}
	var freed []noteChange
	for _, r := range now.renames {
		e.renames[r.key] = append(e.renames[r.key], r)
		if e.chosen[r.host.ID] {
			freed = append(freed, noteChange{key: r.key, machine: inv.machineOf(r.host)})
		}
	}
	err = rewrite(inv.opts.Emergency, func(text []byte) ([]byte, error) {
		edited, err := e.edit(text)
		flat, ok := inBlockStyle(text)
		if errors.Is(err, errCannotRemove) && ok {
			edited, err = e.edit(flat)
		}
		switch {
		case !errors.Is(err, errNotListed):
			return edited, err
		case unmatched != nil:
			return nil, unmatched
		case len(freed) > 0:
			return text, nil
		case len(hosts) == 1 && now.hosts[hosts[0].ID] != nil && now.hosts[hosts[0].ID].SameAs != "":
			return nil, fmt.Errorf("%s has the address of %s, which is disabled; correct its ansible_host, or enable %[2]s", hosts[0].ID, now.hosts[hosts[0].ID].SameAs)
		}
		return nil, err
	})
	if err != nil && (inv.opts.Emergency != "" || len(freed) == 0) {
		return hosts, err
	}
	err = inv.saveNotes(append(freed, e.freed(now)...))
	if err != nil && len(freed) > 0 {
		return hosts, fmt.Errorf("cannot release a host that was renamed: %w; run this as the owner of state_dir", err)
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.emergency = reading{} // this release needs no waiting for
	return hosts, nil
}

// freed returns the machines of the entries that were removed.
func (e *enabling) freed(before reading) []noteChange {
	var freed []noteChange
	m, _ := e.inv.decodeMachineNotes(before.machineNotes) // the reading has checked it
	for _, s := range before.added {
		if e.removed[s.key] {
			freed = append(freed, noteChange{key: s.key, machine: s.machine})
		}
	}
	for key := range e.removed {
		for machine := range m.Entries[key] {
			freed = append(freed, noteChange{key: key, machine: machine})
		}
	}
	return freed
}

var (
	errNotListed    = errors.New("is not in the emergency file")
	errCannotRemove = errors.New("is laid out in a way that bridge cannot remove from; remove the hosts by hand")
)

type enabling struct {
	inv     *Inventory
	pattern *groups.Pattern
	chosen  map[string]bool
	renames map[string][]rename // by disableRule.key
	removed map[string]bool     // the keys of the entries that edit took out
}

func (e *enabling) edit(text []byte) ([]byte, error) {
	file, quiet := e.inv.opts.Emergency, func(string) {}
	f, err := parseEmergency(file, text)
	if err != nil {
		return nil, err
	}
	lines, dropped := splitLines(text), map[int]bool{}
	var wider *entry // one that holds a chosen host, and others too
	others, unlisted := map[string]bool{}, false
	var orphaned []rename // renamed hosts that lose their entry, and are not chosen
	e.removed = map[string]bool{}
	for _, en := range f.entries {
		ids, err := e.inv.match(en, quiet, new(hints(maxHints)))
		if err != nil {
			return nil, err
		}
		chosen := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !e.chosen[id] })
		same := en.pattern != nil && en.kind != misplaced && strings.EqualFold(en.pattern.String(), e.pattern.String())
		renamed := e.renames[en.key()]
		left := slices.DeleteFunc(slices.Clone(renamed), func(r rename) bool { return e.chosen[r.host.ID] })
		onlyRenamed := len(ids) == 0 && len(renamed) > 0 && len(left) == 0 && en.pattern != nil && en.pattern.Names() != nil
		switch at := en.pos.Line - 1; {
		case same || onlyRenamed || len(ids) > 0 && len(chosen) == len(ids):
			dropped[at], unlisted = true, unlisted || len(ids) == 0
			orphaned, e.removed[en.key()] = append(orphaned, left...), true
			continue
		case len(chosen) > 0 && en.kind == directive:
			lines[at] = strings.Replace(lines[at], directivePrefix+en.text, directivePrefix+en.text+",!"+strings.Join(chosen, ",!"), 1)
		case len(chosen) > 0:
			wider = &en
		}
		for _, id := range ids {
			others[id] = !e.chosen[id]
		}
	}
	edited := joinLines(dropLines(lines, dropped, f.root != nil), text)
	for _, r := range orphaned {
		why := r.why.noting("it was " + r.was)
		comment := plain.Line("  # " + why.Reason)
		if why.By != "" {
			comment = Note{why.Reason, why.By, why.Since}.comment()
		}
		edited, err = withEntries(file, edited, []string{r.host.ID}, "", comment)
		if err != nil {
			return nil, err
		}
	}
	before, _ := e.inv.resolveEmergency(text) // each entry has just been matched
	after, err := e.inv.resolveEmergency(edited)
	switch {
	case err != nil || slices.ContainsFunc(sortedKeys(others), func(id string) bool { return others[id] && after[id] == nil }):
		return nil, fmt.Errorf("%s %w", file, errCannotRemove)
	case releases(before, after) || unlisted:
		return edited, nil
	case wider != nil:
		return nil, wider.pos.Errorf("%s disables other hosts too; enable all of it, or edit that line", wider.text)
	}
	return nil, fmt.Errorf("%s %w; bridge explain HOST shows what disables a host", e.pattern, errNotListed)
}
