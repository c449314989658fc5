package site

import (
	"errors"
	"maps"
	"slices"

	"bridge/inventory"
)

var errClaimed = errors.New("the play matches it only by its server's metadata or tags, and secrets.trust_cloud_groups is false; " +
	"put it in the group in the inventory's files, or leave it out of the play")

// Trusted returns a host with only the groups and variables that may choose its secrets.
// With secrets.trust_cloud_groups: false, that leaves out whatever follows from its
// server's metadata and tags, which are called its claims.
func (g *Generation) Trusted(h *inventory.Host) *inventory.Host {
	if g.unclaimed == nil || g.unclaimed.Host(h.ID) == nil {
		return h
	}
	trusted := *g.unclaimed.Host(h.ID)
	// Without its claims a host could match a rule such as !tag-db. It must gain no group that way.
	trusted.Groups = slices.DeleteFunc(slices.Clone(h.Groups), func(group string) bool { return slices.Contains(h.CloudGroups, group) })
	return &trusted
}

// A Recipient returns a host as Trusted does, or an error if the play that
// hands out secrets must give it none.
type Recipient func(*inventory.Host) (*inventory.Host, error)

// Recipient returns a play's Recipient, which refuses the hosts that the play matches only by untrusted claims.
func (g *Generation) Recipient(play MatchedPlay) (Recipient, error) {
	if g.unclaimed == nil {
		return func(h *inventory.Host) (*inventory.Host, error) { return h, nil }, nil
	}
	hosts, err := g.selectHosts(g.unclaimed, play.Hosts)
	matched := IDSet(hosts)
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
	matched := IDSet(hosts)
	if err == nil && g.unclaimed != nil {
		hosts, err = g.unclaimed.Select(pattern)
		unclaimed := IDSet(hosts)
		maps.DeleteFunc(matched, func(id string, _ bool) bool { return !unclaimed[id] })
	}
	return matched, err
}
