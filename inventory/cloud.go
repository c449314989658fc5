package inventory

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sourcegraph/conc/iter"

	"bridge/clouds"
)

// A RegionState says where a region's servers came from.
type RegionState string

// The states of a region.
const (
	RegionFresh   RegionState = "fresh"   // the cloud answered, now or within CacheTTL
	RegionStale   RegionState = "stale"   // it is down or was not asked, and an older listing stands in
	RegionMissing RegionState = "missing" // it is down or was not asked, and its servers are unknown
)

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

type listing struct {
	Region
	servers []clouds.Server
	plugin  string // the file that asked for it, if any
}

// Regions returns the state of each region, and then of each inventory script.
func (inv *Inventory) Regions() []Region {
	regions := make([]Region, len(inv.listings))
	for i, l := range inv.listings {
		regions[i] = l.Region
	}
	return append(regions, inv.scripts...)
}

// list lists all regions at once, each with its own deadline and cache. A
// region that is down and has no recent listing is an error, unless clouds.yaml
// allows it to be missing.
func list(ctx context.Context, opts Options) ([]listing, error) {
	if opts.Clouds == nil {
		return nil, nil
	}
	regions := opts.Clouds.Regions
	outcomes := iter.Mapper[*clouds.Region, outcome]{MaxGoroutines: len(regions)}.Map(regions, func(r **clouds.Region) outcome {
		return listRegion(ctx, *r, opts)
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	listings := make([]listing, len(regions))
	var missing []error
	advice := ""
	for i, o := range outcomes {
		listings[i] = o.listing
		if o.warning != "" {
			opts.Warn(o.warning)
		}
		trouble := "is down"
		if o.misconfigured {
			trouble = "cannot be listed"
		}
		switch {
		case opts.Offline: // nothing was asked, so nothing is known to be down
		case o.State == RegionStale:
			opts.Warn(fmt.Sprintf("%s %s, so its stale listing from %s ago stands in: %s", regions[i], trouble, ageOf(o.Listed), o.Reason))
		case o.State == RegionMissing && opts.Clouds.AllowMissing:
			opts.Warn(fmt.Sprintf("%s %s and %s, so its servers are missing: %s", regions[i], trouble, o.unusable, o.Reason))
		case o.State == RegionMissing && o.misconfigured:
			missing = append(missing, fmt.Errorf("%s: %s", regions[i], o.Reason))
		case o.State == RegionMissing:
			advice = "\nto go on without a region that is down, put `ansible: {fail_on_errors: false}` in clouds.yaml"
			missing = append(missing, fmt.Errorf("%s is down and %s: %s", regions[i], o.unusable, o.Reason))
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("%w%s", errors.Join(missing...), advice)
	}
	return listings, nil
}

// An outcome is a listing and what there is to say about it. Regions report in
// order once all are done.
type outcome struct {
	listing
	unusable      string // why no saved listing stands in
	warning       string
	misconfigured bool // the cloud is up, and clouds.yaml is wrong
}

func listRegion(ctx context.Context, r *clouds.Region, opts Options) outcome {
	o := outcome{listing: listing{Region: Region{Cloud: r.Cloud, Region: r.Name, State: RegionFresh}}}
	cache := newCache(opts.CacheDir, r)
	now := time.Now().UTC()
	saved, unusable := cache.read()
	if unusable == nil && !opts.Refresh && !saved.Listed.After(now) && now.Sub(saved.Listed) < opts.CacheTTL {
		o.Listed, o.servers = saved.Listed, saved.Servers
		return o
	}
	if opts.Offline {
		o.State, o.Reason = RegionMissing, "the cloud was not asked"
		if unusable == nil {
			o.State, o.Listed, o.servers = RegionStale, saved.Listed, saved.Servers
		}
		return o
	}
	servers, err := r.Servers(ctx)
	if err == nil {
		o.Listed, o.servers = now, servers
		if err := cache.write(now, servers); err != nil {
			o.warning = fmt.Sprintf("the listing of %s is not saved: %v", r, err)
		}
		return o
	}
	o.State, o.Reason, o.misconfigured = RegionMissing, err.Error(), errors.Is(err, clouds.ErrSettings)
	switch {
	case unusable != nil:
		o.unusable = unusable.Error()
	case time.Since(saved.Listed).Abs() > opts.MaxStale:
		o.unusable = fmt.Sprintf("its last listing, from %s ago, is past max_stale", ageOf(saved.Listed))
	default:
		o.State, o.Listed, o.servers = RegionStale, saved.Listed, saved.Servers
	}
	return o
}

// ageOf returns "42s", "7m" or "3h20m".
func ageOf(t time.Time) string {
	d := time.Since(t).Round(time.Second)
	if d.Abs() < time.Minute {
		return d.String()
	}
	return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
}
