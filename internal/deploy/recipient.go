package deploy

import (
	"errors"

	"bridge/internal/action"
	"bridge/inventory"
)

var errClaimed = errors.New("the play matches it only by its server's metadata or tags, and secrets.trust_cloud_groups is false; " +
	"put it in the group in the inventory's files, or leave it out of the play")

// recipient keeps a server's metadata and tags from picking what a play hands
// out, whether by its hosts or by a variable, unless the site trusts them.
func (s *Site) recipient(play Planned) (action.Recipient, error) {
	if s.Secrets.TrustCloudGroups || s.Clouds == nil {
		return func(h *inventory.Host) (*inventory.Host, error) { return h, nil }, nil
	}
	fleet, err := s.Fleet.Unclaimed()
	if err != nil {
		return nil, err
	}
	hosts, err := fleet.Select(play.Hosts)
	matched := map[string]*inventory.Host{}
	for _, h := range hosts {
		matched[h.ID] = h
	}
	return func(h *inventory.Host) (*inventory.Host, error) {
		if matched[h.ID] == nil {
			return nil, errClaimed
		}
		return matched[h.ID], nil
	}, err
}
