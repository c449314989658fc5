// Package launch makes new servers, and the cloud resources of a layout file.
package launch

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"bridge/clouds"
	"bridge/internal/secrets/mask"
	"bridge/internal/site"
	"bridge/internal/site/config"
)

// loginTimeout bounds the login to a cloud.
const loginTimeout = 2 * time.Minute

// findRegion finds a cloud's region in a clouds.yaml, by default the inventory's, and adds that
// file's passwords to the mask. The cloud need not be one that the inventory lists.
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

// inventoryCloudsFile returns the clouds.yaml that the inventory reads, which a file
// for Ansible's OpenStack plugin may name. It returns "" if there is none.
func inventoryCloudsFile(ctx context.Context, cfg *config.Config, warn func(string)) string {
	gen, err := site.Open(ctx, cfg, site.Options{Offline: true, Warn: func(string) {}})
	if err != nil {
		warn(fmt.Sprintf("the inventory does not load, so any clouds_yaml_path in it is not used; give --clouds-file, or mend this: %v", err))
		return ""
	}
	defer gen.Close()
	if gen.Clouds == nil {
		return ""
	}
	return gen.Clouds.Source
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
