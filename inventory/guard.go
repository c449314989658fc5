package inventory

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"bridge/groups"
	"bridge/internal/ansible/expr"
	"bridge/internal/ansible/plugin"
	"bridge/internal/ansible/source"
	"bridge/internal/ansible/vars"
	"bridge/internal/text/textfile"
	"bridge/inventory/internal/emergency"
)

// A group is guarded if its hosts end up disabled: disabled, emergency, and any
// group that is part of those. This file holds what is different about the rules
// that fill a guarded group. They match names in any spelling, see the hosts and
// groups of later sources too, and give a warning if they match nothing.

// guardedGroups returns disabled, emergency and the groups that feed them, in lower case.
func (s *sources) guardedGroups() map[string]bool {
	feeds := map[string][]string{} // for each group, the groups whose hosts all belong to it
	feed := func(group string, from ...string) {
		feeds[strings.ToLower(group)] = append(feeds[strings.ToLower(group)], from...)
	}
	for _, f := range s.files {
		for _, r := range f.Rules {
			if r.Pattern != nil {
				feed(r.Group, r.Pattern.Names()...)
			}
		}
		for _, st := range f.Statements {
			if st.Kind == source.DefineChild || st.Kind == source.RequireChild {
				feed(st.Group, st.Name)
			}
		}
	}
	guarded := map[string]bool{}
	for queue := []string{emergency.Group, "emergency"}; len(queue) > 0; queue = queue[1:] {
		name := strings.ToLower(queue[0])
		if !guarded[name] && name != groups.All && name != groups.Ungrouped {
			guarded[name], queue = true, append(queue, feeds[name]...)
		}
	}
	return guarded
}

func (b *builder) isGuarded(group string) bool { return b.guarded[strings.ToLower(group)] }

// guard arranges for a rule of a guarded group to be applied again, after all the sources.
func (b *builder) guard(pos textfile.Pos, group string, p *groups.Pattern) {
	b.guards = append(b.guards, func() error {
		selected, err := b.addresses.selectToDisable(b.rules, p)
		if err != nil {
			return pos.Errorf("%w", err)
		}
		for _, term := range selected.Unmatched {
			b.warn(fmt.Sprintf("%s: in group %s, %s", pos, group, b.hints.matchesNothing(term, b.rules.Names)))
		}
		if len(selected.Hosts) == 1 && b.orphans[selected.Hosts[0]] && slices.Equal(p.Names(), selected.Hosts) {
			known := func() []string {
				return slices.DeleteFunc(b.rules.Names(), func(name string) bool { return b.orphans[name] })
			}
			b.warn(fmt.Sprintf("%s: in group %s, %s", pos, group, b.hints.matchesNothing(selected.Hosts[0], known)))
		}
		b.joinLate(pos, group, selected.Hosts...)
		b.noteDisableRule(pos, group, p.String(), selected.Hosts)
		return nil
	})
}

// noteDisableRule records the hosts that a rule of a guarded group has matched.
func (b *builder) noteDisableRule(pos textfile.Pos, group, rule string, ids []string) {
	b.disableRules = append(b.disableRules, disableRule{ruleKey("group "+group, rule), &Disabling{Group: group, Source: pos.String()}, ids})
}

// joinLate puts hosts in a group after their variables were merged, so that must be done again.
func (b *builder) joinLate(pos textfile.Pos, group string, ids ...string) {
	for _, id := range ids {
		b.rules.AddGroup(group)
		if b.rules.Join(id, group, pos.String()) {
			b.changed[id] = true
		}
	}
}

// guardEntry turns an entry of a guarded group into a rule, and returns those of its
// names that also define a host. Under disabled or emergency, a name defines no host
// if it may be a group, or another spelling of some host.
func (b *builder) guardEntry(pos textfile.Pos, group, entry string, names []string, hasVars bool) ([]string, error) {
	p, err := emergency.ParsePattern(entry)
	if err != nil {
		return nil, pos.Errorf("%w", err)
	}
	b.guard(pos, group, p)
	return slices.DeleteFunc(names, func(name string) bool {
		_, notAddress := netip.ParseAddr(name)
		full := strings.Contains(name, ".") && name == strings.ToLower(strings.TrimSuffix(name, ".")) && notAddress != nil
		known := b.hosts[name] != nil && name != Localhost || b.servers[name] != nil
		return emergency.Disables(group) && !hasVars && !full && !known
	}), nil
}

// guardChild makes sure that a child of a guarded group exists, in some letter case.
func (b *builder) guardChild(pos textfile.Pos, parent, child string) error {
	found := emergency.Disables(child) || b.withoutClaims
	for _, name := range sortedKeys(b.defined) {
		if strings.EqualFold(name, child) && name != parent {
			if err := b.rules.AddChild(parent, name, pos.String()); err != nil {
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

// guardCondition applies a condition of a guarded group once more, with all of each host's variables.
func (b *builder) guardCondition(f plugin.Formula, listedBy string) error {
	if err := checkNothingLocked(f, b.vars.Locked); err != nil {
		return err
	}
	ids, err := meetingCondition(f, b.hostsOf(listedBy), b.warn)
	b.noteDisableRule(f.Pos, f.Name, f.Text, ids)
	b.joinLate(f.Pos, plugin.GroupName(f.Name), ids...)
	if b.withoutClaims {
		return nil
	}
	return err
}

// checkNothingLocked refuses a condition that disables if any variables had to be left out.
func checkNothingLocked(f plugin.Formula, locked []vars.LockedFile) error {
	if len(locked) == 0 {
		return nil
	}
	file := locked[0]
	return f.Pos.Errorf("the condition of group %s may depend on %s, which is encrypted with %s; %s", f.Name, file.Name, file.Tool, file.Remedy)
}

// meetingCondition returns the IDs of the hosts for which a condition that disables
// holds, either as it is written or without regard to letter case.
func meetingCondition(f plugin.Formula, hosts []*Host, warn func(string)) ([]string, error) {
	var ids []string
	for _, h := range hosts {
		if err := f.CheckUnlocked(h.marked); err != nil {
			return nil, err
		}
		values := h.withBuiltins(maps.Clone(h.Vars))
		exact, err := f.True(values, false)
		_, undefined := errors.AsType[*expr.UndefinedError](err)
		if err != nil && !undefined {
			return nil, f.Fault(h.ID, err)
		}
		folded, _ := f.True(values, true)
		if exact || folded {
			ids = append(ids, h.ID)
		}
	}
	if ids == nil {
		warn(fmt.Sprintf("%s: the condition of group %s matches no host; correct or remove it", f.Pos, f.Name))
	}
	return ids, nil
}
