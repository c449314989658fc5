package inventory

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"bridge/groups"
	"bridge/internal/text/plain"
	"bridge/inventory/internal/emergency"
)

// Enable takes the hosts of a pattern out of the emergency file, and returns
// the hosts that it matches. Some may remain disabled, by a group or by an
// entry that also covers other hosts. If all of them would, or no entry matches
// the pattern, Enable changes nothing and fails.
//
// One entry can disable two machines: one that was renamed, and another that has
// taken its name. Enabling the second gives the first a line of its own.
func (inv *Inventory) Enable(pattern string) ([]*Host, error) {
	p, err := emergency.ParsePattern(pattern)
	if err != nil {
		return nil, err
	}
	hosts, unmatched := inv.Find(p.String()) // an entry may have outlived its host
	now := inv.reread()
	e := &enabling{inv: inv, pattern: p, chosen: map[string]bool{}, renames: map[string][]rename{}}
	for _, h := range hosts {
		e.chosen[h.ID] = true
	}
	var freed []emergency.NoteChange
	for _, r := range now.renames {
		e.renames[r.key] = append(e.renames[r.key], r)
		if e.chosen[r.host.ID] {
			freed = append(freed, emergency.NoteChange{Rule: r.key, Machine: inv.machineOf(r.host)})
		}
	}
	err = emergency.Rewrite(inv.opts.Emergency, func(text []byte) ([]byte, error) {
		edited, err := e.edit(text)
		flat, ok := emergency.InBlockStyle(text)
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
	inv.reading = reading{} // so that the next reading does not wait for the file to settle
	return hosts, nil
}

// freed returns the machines of the entries that were removed.
func (e *enabling) freed(before reading) []emergency.NoteChange {
	var freed []emergency.NoteChange
	m, _ := emergency.DecodeNotes(e.inv.opts.MachinesFile, before.machineNotes) // the reading has already decoded these
	for _, s := range before.added {
		if e.removed[s.Rule] {
			freed = append(freed, emergency.NoteChange{Rule: s.Rule, Machine: s.Machine})
		}
	}
	for key := range e.removed {
		for machine := range m.Entries[key] {
			freed = append(freed, emergency.NoteChange{Rule: key, Machine: machine})
		}
	}
	return freed
}

var (
	errNotListed    = errors.New("is not in the emergency file")
	errCannotRemove = errors.New("is laid out in a way that bridge cannot remove from; remove the hosts by hand")
)

// An enabling is one call of Enable.
type enabling struct {
	inv     *Inventory
	pattern *groups.Pattern
	chosen  map[string]bool     // the IDs of the hosts to enable
	renames map[string][]rename // by disableRule.key
	removed map[string]bool     // the keys of the entries that edit took out
}

// edit returns the file's text without the chosen hosts. It checks that no other host is released.
func (e *enabling) edit(text []byte) ([]byte, error) {
	file, quiet := e.inv.opts.Emergency, func(string) {}
	f, err := emergency.Parse(file, text)
	if err != nil {
		return nil, err
	}
	edit := f.Edit(text)
	var wider *emergency.Entry // an entry that covers a chosen host, and others too
	others, unlisted := map[string]bool{}, false
	var orphaned []rename // renamed hosts that lose their entry, and are not chosen
	e.removed = map[string]bool{}
	for _, en := range f.Entries {
		ids, err := e.inv.match(en, quiet, new(hints(maxHints)))
		if err != nil {
			return nil, err
		}
		chosen := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !e.chosen[id] })
		same := en.Pattern != nil && en.Kind != emergency.Misplaced && strings.EqualFold(en.Pattern.String(), e.pattern.String())
		renamed := e.renames[keyOf(en)]
		left := slices.DeleteFunc(slices.Clone(renamed), func(r rename) bool { return e.chosen[r.host.ID] })
		onlyRenamed := len(ids) == 0 && len(renamed) > 0 && len(left) == 0 && en.Pattern != nil && en.Pattern.Names() != nil
		switch {
		case same || onlyRenamed || len(ids) > 0 && len(chosen) == len(ids):
			edit.Remove(en)
			unlisted = unlisted || len(ids) == 0
			orphaned, e.removed[keyOf(en)] = append(orphaned, left...), true
			continue
		case len(chosen) > 0 && en.Kind == emergency.Directive:
			edit.Exclude(en, chosen)
		case len(chosen) > 0:
			wider = &en
		}
		for _, id := range ids {
			others[id] = !e.chosen[id]
		}
	}
	edited := edit.Text()
	for _, r := range orphaned {
		why := r.why.noting("it was " + r.was)
		comment := plain.Line("  # " + why.Reason)
		if why.By != "" {
			comment = emergency.Stamp{Reason: why.Reason, By: why.By, Since: why.Since}.Comment()
		}
		edited, err = emergency.WithEntries(file, edited, []string{r.host.ID}, "", comment)
		if err != nil {
			return nil, err
		}
	}
	before, _ := e.inv.resolveEmergency(text) // this cannot fail, since each entry has just been matched
	after, err := e.inv.resolveEmergency(edited)
	switch {
	case err != nil || slices.ContainsFunc(sortedKeys(others), func(id string) bool { return others[id] && after[id] == nil }):
		return nil, fmt.Errorf("%s %w", file, errCannotRemove)
	case releases(before, after) || unlisted:
		return edited, nil
	case wider != nil:
		return nil, wider.Pos.Errorf("%s disables other hosts too; enable all of it, or edit that line", wider.Text)
	}
	return nil, fmt.Errorf("%s %w; bridge explain HOST shows what disables a host", e.pattern, errNotListed)
}
