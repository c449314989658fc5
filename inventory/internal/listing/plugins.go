package listing

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"bridge/clouds"
	"bridge/internal/ansible/plugin"
)

// Key returns a text that changes whenever the files of the openstack plugin ask for other listings.
func Key(files []*plugin.OpenStack) string {
	key := ""
	for _, f := range files {
		o := f.CloudOptions
		key += fmt.Sprintln(f.File, o.File, o.Clouds, f.OnlyClouds, o.Private, o.ForceIPv4, o.AllProjects, f.FailOnErrors == nil || *f.FailOnErrors)
	}
	return key
}

// ForPlugins lists the regions that files of the openstack plugin ask for, and also
// returns their clouds. It gives the clouds' credentials to secret.
func ForPlugins(ctx context.Context, files []*plugin.OpenStack, opts Options, secret func(...string)) (*clouds.Config, []Listing, error) {
	all, listedBy := &clouds.Config{}, map[string]string{}
	var listings []Listing
	for _, f := range files {
		opts := opts
		config, err := clouds.Load(f.CloudOptions)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", f.File, err)
		}
		secret(config.Secrets...)
		config.Regions = f.Regions(config.Regions, opts.Warn)
		for _, r := range config.Regions {
			if other := listedBy[r.String()]; other != "" {
				return nil, nil, fmt.Errorf("%s: %s lists %s too; merge the two files, or give each its own only_clouds", f.File, other, r)
			}
			listedBy[r.String()] = f.File
		}
		if f.FailOnErrors != nil {
			config.AllowMissing = !*f.FailOnErrors
		}
		if f.Cache && f.CacheTimeout > 0 {
			opts.CacheTTL = min(opts.CacheTTL, time.Duration(f.CacheTimeout)*time.Second)
		}
		more, err := Regions(ctx, config, opts)
		if err != nil {
			return nil, nil, err
		}
		for _, l := range more {
			l.Plugin = f.File
			for i, server := range l.Servers {
				l.Servers[i].Address = f.Address(server)
			}
			listings = append(listings, l)
		}
		all.Source = cmp.Or(all.Source, config.Source)
		all.Regions, all.Files, all.Secrets = append(all.Regions, config.Regions...), append(all.Files, config.Files...), append(all.Secrets, config.Secrets...)
	}
	return all, listings, nil
}
