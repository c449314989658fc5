package inventory

import (
	"fmt"
	"maps"
	"slices"

	"bridge/groups"
	"bridge/internal/ansible/source"
	"bridge/internal/text/plain"
	"bridge/internal/text/textfile"
)

// applyRules fills groups from one file. A rule does not see the groups that other rules of the file fill.
func (b *builder) applyRules(rules []groups.Rule) error {
	found := make([]groups.Selection, len(rules))
	for i, r := range rules {
		var err error
		switch guarded := b.isGuarded(r.Group); {
		case r.Slip != nil && guarded:
			return r.Slip
		case r.Slip != nil:
			b.warn(r.Slip.Error())
		}
		switch {
		case r.Pattern == nil:
		case b.isGuarded(r.Group):
			found[i], err = b.rules.SelectGenerously(r.Pattern)
			b.guard(textfile.Pos{File: r.File, Line: r.Line}, r.Group, r.Pattern)
		default:
			found[i], err = b.rules.Select(r.Pattern)
		}
		if err != nil && !b.withoutClaims {
			return fmt.Errorf("%s: %w", r.Source(), err)
		}
	}
	for i, r := range rules {
		// Ansible's yamlgroup makes no empty group, but groups.txt does.
		b.reserve(r.Group)
		if len(found[i].Hosts) > 0 || source.IsTxt(r.File) {
			b.define(r.Group)
		}
		source := r.Source()
		for _, id := range found[i].Hosts {
			b.rules.Join(id, r.Group, source)
		}
	}
	if !b.withoutClaims {
		b.warnOfSameFileGroups(rules, found)
		b.warnOfLaterHosts(rules)
	}
	return nil
}

// warnOfSameFileGroups reports a term that matches nothing because it names a group
// that the rule's own file defines.
func (b *builder) warnOfSameFileGroups(rules []groups.Rule, found []groups.Selection) {
	for i, r := range rules {
		for _, term := range found[i].Unmatched {
			if term != r.Group && b.rules.HasGroup(term) && !b.isGuarded(r.Group) && source.IsTxt(r.File) {
				b.warn(fmt.Sprintf("%s: %s matches nothing here, since lines cannot see each other's groups; move this line to a later file", r.Source(), term))
			}
		}
	}
}

// warnOfLaterHosts reports, once every source is applied, the hosts that a rule of
// a groups.txt missed because a later source brought them.
func (b *builder) warnOfLaterHosts(rules []groups.Rule) {
	rules = slices.DeleteFunc(slices.Clone(rules), func(r groups.Rule) bool { return r.Pattern == nil || !source.IsTxt(r.File) || b.isGuarded(r.Group) })
	if len(rules) == 0 {
		return
	}
	earlier := maps.Clone(b.hosts)
	b.checks = append(b.checks, func() error {
		if len(b.hosts) == len(earlier) {
			return nil
		}
		for _, r := range rules {
			members := b.rules.Members(r.Group)
			slices.Sort(members)
			found, _ := b.rules.Select(r.Pattern) // applyRules has reported a faulty pattern
			missed := slices.DeleteFunc(found.Hosts, func(id string) bool {
				_, isMember := slices.BinarySearch(members, id)
				return isMember || earlier[id] != nil || b.orphans[id]
			})
			if len(missed) > 0 {
				b.warn(fmt.Sprintf("%s: the group %s lacks %s, since this line cannot see the hosts of a later source; add this file at the end of inventory.sources",
					r.Source(), r.Group, plain.Some(missed)))
			}
		}
		return nil
	})
}
