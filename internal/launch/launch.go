// Package launch makes new servers, and the cloud resources of a layout file.
package launch

import (
	"cmp"
	"context"
	"time"

	"bridge/clouds"
	"bridge/internal/config"
	"bridge/internal/mask"
)

// loginTimeout bounds the login to a cloud.
const loginTimeout = 2 * time.Minute

// findRegion looks in a clouds.yaml, by default the inventory's, and teaches
// the mask its passwords. The inventory's choice of clouds does not apply.
func findRegion(cfg *config.Config, file, cloud, region string, m *mask.Masker, warn func(string)) (*clouds.Region, error) {
	if o := cfg.Inventory.OpenStack; o != nil {
		file = cmp.Or(file, o.CloudsFile)
	}
	loaded, err := clouds.Load(clouds.Options{File: file, Clouds: []string{cloud}, Warn: warn})
	if err != nil {
		return nil, err
	}
	m.Add(loaded.Secrets...)
	return loaded.Region(cloud, region)
}

func connect(ctx context.Context, region *clouds.Region) (*clouds.Connection, error) {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	return region.Connect(ctx)
}

// place names a region in messages.
func place(region *clouds.Region) string {
	if region.Name == "" {
		return region.Cloud
	}
	return region.Cloud + "/" + region.Name
}
