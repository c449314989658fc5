package inventory

import (
	"cmp"
	"maps"
	"slices"

	"bridge/inventory/internal/listing"
)

// Any user of a cloud's project can set a server's metadata and tags, and so claim
// groups for it. This file works out what the fleet would be without those claims.

// Unclaimed returns the same hosts as they would be if no server had metadata
// or tags: without their CloudGroups, and without the variables that follow.
// It comes from the same reading of the files as inv, and warns of nothing.
func (inv *Inventory) Unclaimed() (*Inventory, error) {
	f := cmp.Or(inv.unclaimed, &inv.fleet)
	unclaimed := &Inventory{opts: inv.opts, listings: inv.listings, fleet: fleet{hosts: f.hosts, rules: f.rules}, graph: f.rules}
	unclaimed.at, unclaimed.addresses, unclaimed.byMachine, unclaimed.disableRules = inv.at, inv.addresses, inv.byMachine, inv.disableRules
	unclaimed.opts.Warn = func(string) {}
	unclaimed.opts.Offline, unclaimed.opts.NoteOffline = true, false // only inv writes the notes of machines
	return unclaimed, nil
}

// markCloudGroups finds each host's CloudGroups by building the fleet again, in
// silence, as if no server had metadata or tags. That finds their effects through
// parent groups, patterns and expressions alike. It returns the second fleet, or
// nil if no server claims anything.
func (b *builder) markCloudGroups(listings []listing.Listing) (*fleet, error) {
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
	return new(second.fleet), nil // a copy, so that the rest of the builder can be freed
}

// withholdClaimedSecrets leaves each host only the secrets that it has in the unclaimed fleet.
func withholdClaimedSecrets(hosts, unclaimed map[string]*Host, opts Options) error {
	for id, h := range hosts {
		if len(h.CloudGroups) == 0 || h.marked == nil {
			continue
		}
		kept := maps.Clone(h.marked)
		maps.DeleteFunc(kept, func(name string, _ any) bool { return h.Secret(name) })
		for name, value := range unclaimed[id].withMarks() {
			if h.Secret(name) {
				kept[name] = value
			}
		}
		h.setVars(kept)
		if err := h.checkNeeded(opts); err != nil {
			return err
		}
	}
	return nil
}
