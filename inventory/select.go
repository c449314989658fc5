package inventory

import (
	"fmt"
	"strings"

	"bridge/groups"
	"bridge/internal/ansible/ini"
	"bridge/internal/text/plain"
	"bridge/internal/text/suggest"
	"bridge/internal/text/textfile"
	"bridge/inventory/internal/emergency"
)

// Select returns the hosts that a pattern matches, in Ansible's order and
// disabled ones included. A term @FILE stands for the terms in that file. It
// warns of each term that matches nothing. The caller may modify the slice.
//
// The term disabled includes the hosts of the emergency file, but !disabled
// does not exclude them. They may be enabled at any moment, and must then still
// belong to their plays. So call Disabled before touching a host.
func (inv *Inventory) Select(pattern string) ([]*Host, error) {
	pattern, err := includeFiles(pattern)
	if err != nil {
		return nil, err
	}
	p, err := groups.ParsePattern(pattern)
	if err != nil {
		return nil, err
	}
	selected, err := inv.graph.Select(p)
	var hinted hints
	for _, term := range selected.Unmatched {
		if !emergency.Disables(term) {
			inv.opts.Warn(hinted.matchesNothing(term, inv.graph.Names))
		}
	}
	for _, term := range selected.Ambiguous {
		inv.opts.Warn(fmt.Sprintf("%q is both a host and a group, so a pattern may not mean what it seems to; rename one", term))
	}
	return inv.lookup(selected.Hosts), err
}

// Find returns the hosts that a name stands for in the emergency file: in any
// letter case, or as a short name, an address, a UUID or a group. Failing
// that, it returns the disabled hosts that had the name before a rename.
// It is an error if there are none.
func (inv *Inventory) Find(name string) ([]*Host, error) {
	p, err := groups.ParsePattern(name)
	if err != nil {
		return nil, err
	}
	selected, err := inv.addresses.selectToDisable(inv.rules, p)
	if err == nil && len(selected.Hosts) == 0 {
		if renamed := inv.formerly(name); renamed != nil {
			return renamed, nil
		}
		if inv.rules.HasGroup(name) {
			return nil, fmt.Errorf("the group %q is empty; bridge hosts --all lists the hosts", name)
		}
		err = fmt.Errorf("%q matches no host; %s", name, suggest.Or(name, inv.rules.Names(), "bridge hosts --all lists them"))
	}
	return inv.lookup(selected.Hosts), err
}

// Spell returns an operator's pattern with each short name, address or other
// spelling that Find accepts replaced by the host's ID. It is an error if such a
// name stands for several hosts.
func (inv *Inventory) Spell(pattern string) (string, error) {
	listed, err := includeFiles(pattern)
	if err != nil {
		return "", err
	}
	p, err := groups.ParsePattern(listed)
	if err != nil {
		return "", err
	}
	changed := false
	spelt := p.Renamed(func(name string) string {
		if inv.hosts[name] != nil || inv.graph.HasGroup(name) || emergency.Disables(name) {
			return name
		}
		hosts := inv.known(name)
		switch {
		case len(hosts) == 0 || inGroup(hosts[0], name) || hosts[0].Name == name:
			return name
		case len(hosts) > 1:
			err = fmt.Errorf("%s stands for %d hosts; name one of %s", name, len(hosts), plain.Clip(strings.Join(idsOf(hosts), ", "), 400))
		}
		changed = true
		return hosts[0].ID
	})
	if !changed {
		return pattern, nil
	}
	return spelt.String(), err
}

// known is Find for one plain name, without the cost of a suggestion.
func (inv *Inventory) known(name string) []*Host {
	if p, err := groups.ParsePattern(name); err == nil {
		if selected, _ := inv.rules.SelectGenerously(p); len(selected.Hosts) > 0 {
			return inv.lookup(selected.Hosts)
		}
	}
	return inv.formerly(name)
}

// Memberships returns why a host is in each of its Groups.
func (inv *Inventory) Memberships(h *Host) []groups.Membership { return inv.rules.GroupsOf(h.ID) }

// hints counts the searches for a similar name. Each visits every host, so there are at most maxHints.
type hints int

// maxHints also limits how many warnings of one kind are given.
const maxHints = 20

// matchesNothing returns the warning for a term, with a similar name for the first maxHints terms.
func (n *hints) matchesNothing(term string, names func() []string) string {
	var known []string
	*n++
	if *n <= maxHints {
		known = names()
	}
	return fmt.Sprintf("%q matches no host or group; %s", term, suggest.Or(term, known, "correct or remove it"))
}

// includeFiles replaces each term @FILE of a pattern with the terms in that file.
func includeFiles(pattern string) (string, error) {
	terms := strings.Split(pattern, ",")
	for i, term := range terms {
		file, ok := strings.CutPrefix(strings.TrimSpace(term), "@")
		if !ok {
			continue
		}
		text, err := textfile.Read(file)
		if err != nil {
			return "", fmt.Errorf("cannot read a list of hosts: %w; correct the name after the @", err)
		}
		var lines []string
		for line := range ini.Lines(file, text) {
			name, _ := ini.CutComment(line.Text)
			lines = append(lines, name)
		}
		if len(lines) == 0 {
			return "", fmt.Errorf("%s lists no host; write one a line", file)
		}
		terms[i] = strings.Join(lines, ",")
	}
	return strings.Join(terms, ","), nil
}
