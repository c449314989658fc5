package listing

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sourcegraph/conc/iter"

	"bridge/clouds"
)

// A Listing is the servers of one region.
type Listing struct {
	Status
	Servers []clouds.Server
	Plugin  string // the file for the openstack plugin that asked for it, if any
}

// Regions lists all regions at once, each with its own deadline and cache. A
// region that is down and has no recent listing is an error, unless clouds.yaml
// allows it to be missing. config may be nil.
func Regions(ctx context.Context, config *clouds.Config, opts Options) ([]Listing, error) {
	if config == nil {
		return nil, nil
	}
	regions := config.Regions
	outcomes := iter.Mapper[*clouds.Region, outcome]{MaxGoroutines: len(regions)}.Map(regions, func(r **clouds.Region) outcome {
		return listRegion(ctx, *r, opts)
	})
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	listings := make([]Listing, len(regions))
	var missing []error
	advice := ""
	for i, o := range outcomes {
		listings[i] = o.Listing
		if o.warning != "" {
			opts.Warn(o.warning)
		}
		trouble := "is down"
		if o.misconfigured {
			trouble = "cannot be listed"
		}
		switch {
		case opts.Offline: // nothing was asked, so nothing is known to be down
		case o.State == Stale:
			opts.Warn(fmt.Sprintf("%s %s, so its stale listing from %s ago stands in: %s", regions[i], trouble, ageOf(o.Listed), o.Reason))
		case o.State == Missing && config.AllowMissing:
			opts.Warn(fmt.Sprintf("%s %s and %s, so its servers are missing: %s", regions[i], trouble, o.unusable, o.Reason))
		case o.State == Missing && o.misconfigured:
			missing = append(missing, fmt.Errorf("%s: %s", regions[i], o.Reason))
		case o.State == Missing:
			advice = "\nto go on without a region that is down, put `ansible: {fail_on_errors: false}` in clouds.yaml"
			missing = append(missing, fmt.Errorf("%s is down and %s: %s", regions[i], o.unusable, o.Reason))
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("%w%s", errors.Join(missing...), advice)
	}
	return listings, nil
}

// An outcome is a listing and what there is to say about it. That is said once all
// regions are done, so that the messages come in a fixed order.
type outcome struct {
	Listing
	unusable      string // why no saved listing stands in
	warning       string
	misconfigured bool // the cloud is up, and clouds.yaml is wrong
}

func listRegion(ctx context.Context, r *clouds.Region, opts Options) outcome {
	o := outcome{Listing: Listing{Status: Status{Cloud: r.Cloud, Region: r.Name, State: Fresh}}}
	cache := newCache(opts.CacheDir, r)
	now := time.Now().UTC()
	saved, unusable := cache.read()
	if unusable == nil && !opts.Refresh && !saved.Listed.After(now) && now.Sub(saved.Listed) < opts.CacheTTL {
		o.Listed, o.Servers = saved.Listed, saved.Servers
		return o
	}
	if opts.Offline {
		o.State, o.Reason = Missing, "the cloud was not asked"
		if unusable == nil {
			o.State, o.Listed, o.Servers = Stale, saved.Listed, saved.Servers
		}
		return o
	}
	servers, err := r.Servers(ctx)
	if err == nil {
		o.Listed, o.Servers = now, servers
		if err := cache.write(now, servers); err != nil {
			o.warning = fmt.Sprintf("the listing of %s is not saved: %v", r, err)
		}
		return o
	}
	o.State, o.Reason, o.misconfigured = Missing, err.Error(), errors.Is(err, clouds.ErrSettings)
	switch {
	case unusable != nil:
		o.unusable = unusable.Error()
	case time.Since(saved.Listed).Abs() > opts.MaxStale:
		o.unusable = fmt.Sprintf("its last listing, from %s ago, is past max_stale", ageOf(saved.Listed))
	default:
		o.State, o.Listed, o.Servers = Stale, saved.Listed, saved.Servers
	}
	return o
}
