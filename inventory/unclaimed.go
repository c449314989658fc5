package inventory

import "slices"

// Unclaimed returns the same hosts as they would be if no server had metadata
// or tags: without their CloudGroups, and without the variables that follow.
// It comes from the same reading of the files as inv, and warns of nothing.
func (inv *Inventory) Unclaimed() (*Inventory, error) {
	opts := inv.opts
	opts.Warn = func(string) {}
	unclaimed := &Inventory{opts: opts, listings: inv.listings, hosts: inv.hosts, rules: inv.rules, graph: inv.rules}
	unclaimed.at, unclaimed.addresses, unclaimed.byMachine, unclaimed.disableRules = inv.at, inv.addresses, inv.byMachine, inv.disableRules
	unclaimed.opts.Offline, unclaimed.opts.NoteOffline = true, false // inv notes the machines
	if b := inv.unclaimed; b != nil {
		unclaimed.hosts, unclaimed.rules, unclaimed.graph = b.hosts, b.graph, b.graph
	}
	return unclaimed, nil
}

// markCloudGroups finds each host's CloudGroups by building the inventory again,
// in silence, as if no server had metadata or tags. That follows their influence
// through parent groups, patterns and expressions alike. It returns that build,
// or nil if no server claims anything.
func (b *builder) markCloudGroups(listings []listing) (*builder, error) {
	claims := false
	for _, h := range b.hosts {
		claims = claims || h.Server != nil && (len(h.Server.Metadata)+len(h.Server.Tags) > 0 || h.ID != h.Name)
	}
	if !claims {
		return nil, nil
	}
	second := newBuilder(b.sources, func(string) {})
	second.withoutClaims = true
	if err := second.build(listings); err != nil {
		return nil, err
	}
	for id, h := range b.hosts {
		for _, group := range h.Groups {
			if h.Server != nil && !slices.Contains(second.hosts[id].Groups, group) {
				h.CloudGroups = append(h.CloudGroups, group)
			}
		}
	}
	return second, nil
}
