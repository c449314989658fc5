package inventory

import (
	"context"
	"fmt"
	"time"

	"bridge/clouds"
	"bridge/inventory/internal/listing"
)

// A RegionState says where a region's servers came from.
type RegionState string

// The states of a region.
const (
	RegionFresh   RegionState = "fresh"   // the cloud answered, now or within CacheTTL
	RegionStale   RegionState = "stale"   // it is down or was not asked, and an older listing stands in
	RegionMissing RegionState = "missing" // it is down or was not asked, and its servers are unknown
)

// ScriptCloud is the Cloud of a Region that stands for an inventory script. Its
// Region is the script's path.
const ScriptCloud = "script"

// A Region is the state of one region's listing.
type Region struct {
	Cloud  string      `json:"cloud"`
	Region string      `json:"region"`
	State  RegionState `json:"state"`
	Listed time.Time   `json:"listed,omitzero"`
	Reason string      `json:"reason,omitempty"` // why it is not fresh
}

// String returns "cloud NAME, region NAME", or "script PATH".
func (r Region) String() string {
	if r.Cloud == ScriptCloud {
		return "script " + r.Region
	}
	return fmt.Sprintf("cloud %s, region %s", r.Cloud, r.Region)
}

// Regions returns the state of each region, and then of each inventory script.
func (inv *Inventory) Regions() []Region {
	regions := make([]Region, 0, len(inv.listings)+len(inv.scripts))
	for _, l := range inv.listings {
		regions = append(regions, regionOf(l.Cloud, l.Status))
	}
	for _, s := range inv.scripts {
		regions = append(regions, regionOf(ScriptCloud, s.Status))
	}
	return regions
}

func regionOf(cloud string, s listing.Status) Region {
	return Region{cloud, s.Region, RegionState(s.State), s.Listed, s.Reason}
}

func (o Options) listing() listing.Options {
	return listing.Options{
		CacheDir: o.CacheDir, CacheTTL: o.CacheTTL, MaxStale: o.MaxStale, ScriptMaxStale: o.ScriptMaxStale,
		Refresh: o.Refresh, Offline: o.Offline, Warn: o.Warn,
	}
}

// listClouds lists the clouds that the files of the openstack plugin ask for. If
// there is no such file, it lists Options.Clouds.
func (s *sources) listClouds(ctx context.Context) (*clouds.Config, []listing.Listing, error) {
	if len(s.plugins) > 0 {
		return listing.ForPlugins(ctx, s.plugins, s.opts.listing(), s.opts.secret)
	}
	listings, err := listing.Regions(ctx, s.opts.Clouds, s.opts.listing())
	return s.opts.Clouds, listings, err
}
