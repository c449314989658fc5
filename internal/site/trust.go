package site

import (
	"errors"
	"maps"
	"slices"

	"bridge/inventory"
)

var errClaimed = errors.New("the play matches it only by its server's metadata or tags, and secrets.trust_cloud_groups is false; " +
	"put it in the group in the inventory's files, or leave it out of the play")

// Trusted returns a host as whatever picks its secrets may know it. Unless the
// site trusts cloud groups, that is without the groups and the variables that
// follow from its server's metadata and tags.
func (g *Generation) Trusted(h *inventory.Host) *inventory.Host {
	if g.unclaimed == nil || g.unclaimed.Host(h.ID) == nil {
		return h
	}
	trusted := *g.unclaimed.Host(h.ID)
	// A host gains no group from the absence of a claim, as it would by !tag-db.
	trusted.Groups = slices.DeleteFunc(slices.Clone(h.Groups), func(group string) bool { return slices.Contains(h.CloudGroups, group) })
	return &trusted
}

// A Recipient returns a host as Trusted does, or an error if the play that
// hands out secrets must give it none.
type Recipient func(*inventory.Host) (*inventory.Host, error)

// Recipient refuses the hosts that a play matches only by claims that the site does not trust.
func (g *Generation) Recipient(play MatchedPlay) (Recipient, error) {
	if g.unclaimed == nil {
		return func(h *inventory.Host) (*inventory.Host, error) { return h, nil }, nil
	}
	hosts, err := g.selectHosts(g.unclaimed, play.Hosts)
	matched := idSet(hosts)
	return func(h *inventory.Host) (*inventory.Host, error) {
		if !matched[h.ID] {
			return nil, errClaimed
		}
		return g.Trusted(h), nil
	}, err
}

// TrustedMatches returns the IDs of the hosts that a pattern matches, apart from
// those that it matches only by claims that the site does not trust.
func (g *Generation) TrustedMatches(pattern string) (map[string]bool, error) {
	hosts, err := g.Fleet.Select(pattern)
	matched := idSet(hosts)
	if err == nil && g.unclaimed != nil {
		hosts, err = g.unclaimed.Select(pattern)
		unclaimed := idSet(hosts)
		maps.DeleteFunc(matched, func(id string, _ bool) bool { return !unclaimed[id] })
	}
	return matched, err
}
