package inventory

import (
	"context"
	"maps"
	"slices"

	"bridge/clouds"
)

// A Claim is what any user of a cloud's project can change about a running server.
// Changing it can move the server between groups.
type Claim struct {
	Name           string            `json:"name"`
	Metadata       map[string]string `json:"metadata,omitempty"`
	Tags           []string          `json:"tags,omitempty"`
	SecurityGroups []string          `json:"security_groups,omitempty"`
}

// ClaimOf returns what a server claims now.
func ClaimOf(s *clouds.Server) Claim {
	return Claim{s.Name, s.Metadata, slices.Sorted(slices.Values(s.Tags)), slices.Sorted(slices.Values(s.SecurityGroups))}
}

// Equal reports whether two claims are the same.
func (c Claim) Equal(other Claim) bool {
	return c.Name == other.Name && maps.Equal(c.Metadata, other.Metadata) && slices.Equal(c.Tags, other.Tags) && slices.Equal(c.SecurityGroups, other.SecurityGroups)
}

// ListedServers returns the IDs of the servers in the clouds' listings. That
// includes servers which did not become hosts because they have no address.
func (inv *Inventory) ListedServers() map[string]bool {
	ids := map[string]bool{}
	for _, l := range inv.listings {
		for i := range l.Servers {
			ids[l.Servers[i].ID] = true
		}
	}
	return ids
}

// Claiming returns the inventory as it would be if some servers, by their IDs, made other claims.
// It gives no warnings and stores nothing.
func (inv *Inventory) Claiming(ctx context.Context, claims map[string]Claim) (*Inventory, error) {
	other := &Inventory{opts: inv.opts, listings: slices.Clone(inv.listings), clouds: inv.clouds, cloudsKey: inv.cloudsKey}
	other.opts.Warn, other.opts.Offline, other.opts.NoteOffline = func(string) {}, true, false
	for i := range other.listings {
		servers := slices.Clone(other.listings[i].Servers)
		for j := range servers {
			if c, ok := claims[servers[j].ID]; ok {
				s := &servers[j]
				s.Name, s.Metadata, s.Tags, s.SecurityGroups = c.Name, c.Metadata, c.Tags, c.SecurityGroups
			}
		}
		other.listings[i].Servers = servers
	}
	return other.ReloadContext(ctx)
}
