package inventory

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"bridge/groups"
	"bridge/internal/text/textfile"
)

// A group is guarded if its hosts end up disabled: disabled, emergency, and any
// group that is part of those. This file holds what is different about the rules
// that fill a guarded group. They match names in any spelling, see the hosts and
// groups of later sources too, and give a warning if they match nothing.

const disabledGroup = "disabled"

// disables reports whether a group's hosts are disabled by its very name.
func disables(group string) bool {
	return strings.EqualFold(group, disabledGroup) || strings.EqualFold(group, "emergency")
}

// guardedGroups returns disabled, emergency and the groups that feed them, in lower case.
func (s *sources) guardedGroups() map[string]bool {
	feeds := map[string][]string{}
	for group, names := range s.feeds {
		feeds[strings.ToLower(group)] = append(feeds[strings.ToLower(group)], names...)
	}
	guarded := map[string]bool{}
	for queue := []string{disabledGroup, "emergency"}; len(queue) > 0; queue = queue[1:] {
		name := strings.ToLower(queue[0])
		if !guarded[name] && name != groups.All && name != groups.Ungrouped {
			guarded[name], queue = true, append(queue, feeds[name]...)
		}
	}
	return guarded
}

func (b *builder) isGuarded(group string) bool { return b.guarded[strings.ToLower(group)] }

// guard has a rule of a guarded group applied once more, when all sources have been read.
func (b *builder) guard(pos textfile.Pos, group string, p *groups.Pattern) {
	b.guards = append(b.guards, func() error {
		selected, err := b.addresses.selectToDisable(b.graph, p)
		if err != nil {
			return pos.Errorf("%w", err)
		}
		for _, term := range selected.Unmatched {
			b.warn(fmt.Sprintf("%s: in group %s, %s", pos, group, b.hints.matchesNothing(term, b.graph.Names)))
		}
		if len(selected.Hosts) == 1 && b.orphans[selected.Hosts[0]] && slices.Equal(p.Names(), selected.Hosts) {
			known := func() []string {
				return slices.DeleteFunc(b.graph.Names(), func(name string) bool { return b.orphans[name] })
			}
			b.warn(fmt.Sprintf("%s: in group %s, %s", pos, group, b.hints.matchesNothing(selected.Hosts[0], known)))
		}
		b.joinLate(pos, group, selected.Hosts...)
		b.noteDisableRule(pos, group, p.String(), selected.Hosts)
		return nil
	})
}

// noteDisableRule notes the hosts of a rule that feeds a group which disables.
func (b *builder) noteDisableRule(pos textfile.Pos, group, rule string, ids []string) {
	b.disableRules = append(b.disableRules, disableRule{ruleKey("group "+group, rule), &Disabling{Group: group, Source: pos.String()}, ids})
}

func (b *builder) joinLate(pos textfile.Pos, group string, ids ...string) {
	for _, id := range ids {
		b.graph.AddGroup(group)
		if b.graph.Join(id, group, pos.String()) {
			b.changed[id] = true
		}
	}
}

// guardEntry makes a rule of an entry of a guarded group, and returns those of
// its names that also define a host. A name that may be another spelling of
// some host, or a group, defines none.
func (b *builder) guardEntry(pos textfile.Pos, group, entry string, names []string, hasVars bool) ([]string, error) {
	p, err := parseEntry(entry)
	if err != nil {
		return nil, pos.Errorf("%w", err)
	}
	b.guard(pos, group, p)
	return slices.DeleteFunc(names, func(name string) bool {
		_, notAddress := netip.ParseAddr(name)
		full := strings.Contains(name, ".") && name == strings.ToLower(strings.TrimSuffix(name, ".")) && notAddress != nil
		known := b.hosts[name] != nil && name != Localhost || b.servers[name] != nil
		return disables(group) && !hasVars && !full && !known
	}), nil
}

// guardChild makes sure that a child of a guarded group exists, in some letter case.
func (b *builder) guardChild(pos textfile.Pos, parent, child string) error {
	found := disables(child) || b.withoutClaims
	for _, name := range sortedKeys(b.defined) {
		if strings.EqualFold(name, child) && name != parent {
			if err := b.graph.AddChild(parent, name, pos.String()); err != nil {
				return pos.Errorf("%w", err)
			}
			found = true
		}
	}
	if !found {
		return undefinedGroup(pos, child, sortedKeys(b.defined))
	}
	return nil
}

// parseEntry parses one entry of a list of hosts to disable.
func parseEntry(entry string) (*groups.Pattern, error) {
	entry, _ = cutPort(entry)
	p, err := groups.ParsePattern(entry)
	if err == nil && p.StartsFromAll() {
		return nil, fmt.Errorf("%s names no host to disable; remove the %c, or write all:%[1]s", entry, strings.TrimLeft(entry, ",: ")[0])
	}
	return p, err
}
