package inventory

import (
	"context"
	"fmt"
	"time"

	"github.com/sourcegraph/conc/iter"

	"bridge/clouds"
)

// A RegionState says where a region's servers came from.
type RegionState string

// The states of a region.
const (
	RegionFresh   RegionState = "fresh"   // the cloud answered, now or within CacheTTL
	RegionStale   RegionState = "stale"   // it is down, and an older listing stands in
	RegionMissing RegionState = "missing" // it is down, and its servers are unknown
)

// A Region is the state of one region's listing.
type Region struct {
	Cloud  string      `json:"cloud"`
	Region string      `json:"region"`
	State  RegionState `json:"state"`
	Listed time.Time   `json:"listed,omitzero"`
	Reason string      `json:"reason,omitempty"` // why it is not fresh
}

type listing struct {
	Region
	servers []clouds.Server
}

// Regions returns the state of each region.
func (inv *Inventory) Regions() []Region {
	regions := make([]Region, len(inv.listings))
	for i, l := range inv.listings {
		regions[i] = l.Region
	}
	return regions
}

func list(ctx context.Context, opts Options) ([]listing, error) {
	if opts.Clouds == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	regions := opts.Clouds.Regions
	return iter.Mapper[*clouds.Region, listing]{MaxGoroutines: len(regions)}.MapErr(regions, func(r **clouds.Region) (listing, error) {
		servers, err := (*r).Servers(ctx)
		if err != nil {
			err = fmt.Errorf("cloud %s, region %s: %w", (*r).Cloud, (*r).Name, err)
		}
		return listing{Region{Cloud: (*r).Cloud, Region: (*r).Name, State: RegionFresh, Listed: time.Now().UTC()}, servers}, err
	})
}
