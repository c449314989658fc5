package inventory

import (
	"cmp"
	"fmt"

	"bridge/inventory/internal/emergency"
)

// This file matches the entries of the emergency file to hosts.

// emergencyRules returns a rule for each entry of a text, with the hosts that it matches.
func (inv *Inventory) emergencyRules(text []byte, warn func(string), m *emergency.Notes) ([]disableRule, error) {
	f, err := emergency.Parse(inv.opts.Emergency, text)
	if err != nil {
		return nil, err
	}
	var disableRules []disableRule
	var hinted hints
	for _, e := range f.Entries {
		var warnings []string
		ids, err := inv.match(e, func(text string) { warnings = append(warnings, text) }, &hinted)
		if err != nil {
			return nil, err
		}
		// Do not advise removing an entry that still disables a renamed machine.
		if len(ids) > 0 || !inv.anyInFleet(m.Entries[keyOf(e)]) {
			for _, text := range warnings {
				warn(text)
			}
		}
		disableRules = append(disableRules, disableRule{keyOf(e), disablingOf(e), ids})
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

func disabledBy(disableRules []disableRule) map[string]*Disabling {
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
	disableRules, err := inv.emergencyRules(text, func(string) {}, &emergency.Notes{})
	return disabledBy(disableRules), err
}

// match returns the IDs of the hosts that an entry disables.
func (inv *Inventory) match(e emergency.Entry, warn func(string), hinted *hints) ([]string, error) {
	if e.Condition != nil {
		if err := checkNothingLocked(*e.Condition, inv.locked); err != nil {
			return nil, err
		}
		return meetingCondition(*e.Condition, inv.hostsOf(""), warn)
	}
	selected, err := inv.addresses.selectToDisable(inv.rules, e.Pattern)
	switch {
	case err != nil:
		return nil, e.Pos.Errorf("%w", err)
	case e.Kind == emergency.Misplaced:
		for _, h := range inv.lookup(selected.Hosts) {
			if !inGroup(h, e.Text) {
				return nil, e.Pos.Errorf("[%s] is the header of an empty section, and disables nothing; remove the brackets", e.Text)
			}
		}
		return nil, nil
	case e.Kind == emergency.Child && len(selected.Unmatched) > 0:
		return nil, undefinedGroup(e.Pos, e.Text, inv.rules.Groups())
	case e.Kind != emergency.Optional:
		for _, term := range selected.Unmatched {
			warn(fmt.Sprintf("%s: %s", e.Pos, hinted.matchesNothing(term, inv.rules.Names)))
		}
	}
	return selected.Hosts, nil
}
