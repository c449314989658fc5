// Package clouds turns clouds.yaml into regions, and a region into its servers.
package clouds

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/gophercloud/gophercloud/v2"

	"bridge/internal/suggest"
	"bridge/internal/yaml11"
)

// Options choose the clouds to load.
type Options struct {
	File   string       // clouds.yaml; by default, openstacksdk's search order
	Clouds []string     // by default, every cloud in the file
	Warn   func(string) // receives what is odd but no error; may be nil
}

// A Config is what clouds.yaml and its companions say.
type Config struct {
	Regions []*Region // every region of the chosen clouds
	Files   []string  // the files that were read; they hold credentials
	Secrets []string  // their passwords and tokens, for masking
}

// A Region is one region of one cloud.
type Region struct {
	Cloud, Name string

	auth gophercloud.AuthOptions
}

// Load reads clouds.yaml.
func Load(opts Options) (*Config, error) {
	file := cmp.Or(opts.File, find())
	if file == "" {
		return nil, errors.New("no clouds.yaml found; name one in inventory.openstack.clouds_file")
	}
	root, err := yaml11.Read(file)
	if err != nil {
		return nil, err
	}
	config := &Config{Files: []string{file, filepath.Join(filepath.Dir(file), "secure.yaml")}}
	var names []string
	for _, p := range root.Get("clouds").Pairs {
		names = append(names, p.Key.Text)
		if len(opts.Clouds) == 0 || slices.Contains(opts.Clouds, p.Key.Text) {
			config.add(p.Key.Text, p.Value)
		}
	}
	for _, name := range opts.Clouds {
		if !slices.Contains(names, name) {
			return nil, root.Errorf("no cloud %q; %s", name, suggest.OneOf(name, names))
		}
	}
	return config, nil
}

func find() string {
	home, _ := os.UserHomeDir()
	for _, file := range []string{os.Getenv("OS_CLIENT_CONFIG_FILE"), home + "/.config/openstack/clouds.yaml", "/etc/openstack/clouds.yaml"} {
		if _, err := os.Stat(file); err == nil {
			return file
		}
	}
	return ""
}

func (c *Config) add(name string, cloud *yaml11.Node) {
	get := func(key string) string { return cloud.Get("auth", key).Text }
	auth := gophercloud.AuthOptions{
		IdentityEndpoint: get("auth_url"), Username: get("username"), Password: get("password"),
		DomainName: cmp.Or(get("user_domain_name"), "Default"), TenantName: get("project_name"), AllowReauth: true,
	}
	c.Secrets = append(c.Secrets, auth.Password)
	regions := cloud.Get("regions").Items
	if len(regions) == 0 {
		regions = append(regions, cloud.Get("region_name"))
	}
	for _, region := range regions {
		c.Regions = append(c.Regions, &Region{Cloud: name, Name: region.Text, auth: auth})
	}
}
