package inventory

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"bridge/groups"
	"bridge/internal/plain"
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
	return hosts, addEntries(inv.opts.Emergency, idsOf(hosts), kept, note)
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
	if names := p.Names(); names != nil && !slices.ContainsFunc(names, func(name string) bool { return !strings.ContainsAny(name, ".:") }) {
		return addEntries(file, names, "", note)
	}
	return addEntries(file, nil, p.String(), note)
}

func addEntries(file string, names []string, pattern string, note Note) error {
	return rewrite(file, func(text []byte) ([]byte, error) {
		before, broken := parseEmergency(file, text)
		has := before.texts()
		names = slices.DeleteFunc(names, func(name string) bool { return has[name] })
		for _, insert := range inserters(file, text, before) {
			lines := insert(names, note.comment())
			if pattern != "" && !has[pattern] {
				lines = append(lines, directivePrefix+pattern+note.comment())
			}
			edited := joinLines(lines, text)
			after, err := parseEmergency(file, edited)
			if broken != nil || err == nil && holdsAll(after.texts(), has, names) {
				return edited, nil
			}
		}
		return nil, fmt.Errorf("%s is laid out in a way that bridge cannot add to; add the hosts by hand", file)
	})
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
func (inv *Inventory) Enable(pattern string) ([]*Host, error) {
	p, err := parseEntry(pattern)
	if err != nil {
		return nil, err
	}
	hosts, unmatched := inv.Find(p.String()) // an entry may have outlived its host
	e := enabling{inv: inv, pattern: p, chosen: map[string]bool{}}
	for _, h := range hosts {
		e.chosen[h.ID] = true
	}
	err = rewrite(inv.opts.Emergency, func(text []byte) ([]byte, error) {
		edited, err := e.edit(text)
		if flat, ok := inBlockStyle(text); errors.Is(err, errCannotRemove) && ok {
			edited, err = e.edit(flat)
		}
		if errors.Is(err, errNotListed) && unmatched != nil {
			return nil, unmatched
		}
		return edited, err
	})
	if err == nil { // this release needs no waiting for
		inv.mu.Lock()
		defer inv.mu.Unlock()
		inv.emergency = reading{}
	}
	return hosts, err
}

var (
	errNotListed    = errors.New("is not in the emergency file")
	errCannotRemove = errors.New("is laid out in a way that bridge cannot remove from; remove the hosts by hand")
)

type enabling struct {
	inv     *Inventory
	pattern *groups.Pattern
	chosen  map[string]bool
}

func (e enabling) edit(text []byte) ([]byte, error) {
	file, quiet := e.inv.opts.Emergency, func(string) {}
	f, err := parseEmergency(file, text)
	if err != nil {
		return nil, err
	}
	lines, dropped := splitLines(text), map[int]bool{}
	var wider *entry // one that holds a chosen host, and others too
	others, unlisted := map[string]bool{}, false
	for _, en := range f.entries {
		ids, err := e.inv.match(en, quiet, new(hints(maxHints)))
		if err != nil {
			return nil, err
		}
		chosen := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !e.chosen[id] })
		same := en.pattern != nil && en.kind != misplaced && strings.EqualFold(en.pattern.String(), e.pattern.String())
		switch at := en.pos.Line - 1; {
		case same || len(ids) > 0 && len(chosen) == len(ids):
			dropped[at], unlisted = true, unlisted || len(ids) == 0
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
	before, _ := e.inv.resolveEmergency(text, quiet) // each entry has just been matched
	after, err := e.inv.resolveEmergency(edited, quiet)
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
