package inventory

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"bridge/clouds"
	"bridge/internal/text/suggest"
	"bridge/internal/text/textfile"
	"bridge/internal/text/yaml11"
)

// An openstackFile is a file for Ansible's OpenStack plugin.
type openstackFile struct {
	OnlyClouds     []string `yaml:"only_clouds"`
	CloudsYAMLPath []string `yaml:"clouds_yaml_path"`
	Private        bool     `yaml:"private"`
	OnlyIPv4       bool     `yaml:"only_ipv4"`
	AllProjects    bool     `yaml:"all_projects"`
	FailOnErrors   *bool    `yaml:"fail_on_errors"`

	InventoryHostname string `yaml:"inventory_hostname"`
	UseNames          bool   `yaml:"use_names"`
	LegacyGroups      bool   `yaml:"legacy_groups"`
	ShowAll           bool   `yaml:"show_all"`

	// bridge lists servers with their details, and has a cache of its own.
	ExpandHostvars  bool   `yaml:"expand_hostvars"`
	Cache           bool   `yaml:"cache"`
	CachePlugin     string `yaml:"cache_plugin"`
	CacheConnection string `yaml:"cache_connection"`
	CachePrefix     string `yaml:"cache_prefix"`
	CacheTimeout    int    `yaml:"cache_timeout"`

	pos     textfile.Pos
	listing clouds.Options
}

// constructedKeys are the options that the plugin shares with constructed.
var constructedKeys = []string{"plugin", "strict", "compose", "groups", "keyed_groups", "leading_separator", "use_extra_vars"}

func (s *sources) readOpenStack(root *yaml11.Node) error {
	own, shared := *root, *root
	isShared := func(p yaml11.Pair) bool { return slices.Contains(constructedKeys, p.Key.Text) }
	own.Pairs = slices.DeleteFunc(slices.Clone(root.Pairs), isShared)
	shared.Pairs = slices.DeleteFunc(slices.Clone(root.Pairs), func(p yaml11.Pair) bool { return !isShared(p) })
	f := &openstackFile{InventoryHostname: "name", LegacyGroups: true, pos: textfile.Pos{File: root.File}}
	for _, p := range own.Pairs {
		if near := suggest.Or(p.Key.Text, constructedKeys, ""); near != "" {
			return p.Key.Errorf("unknown key %q; %s", p.Key.Text, near)
		}
	}
	if err := own.Decode(f); err != nil {
		return err
	}
	if f.InventoryHostname != "name" && f.InventoryHostname != "uuid" {
		return root.Get("inventory_hostname").Errorf("inventory_hostname is %q; use name or uuid", f.InventoryHostname)
	}
	c, err := parseConstructed(&shared)
	if err == nil {
		err = cmp.Or(c.checkServerFields(), f.chooseClouds(root, s.opts))
	}
	if err != nil {
		return err
	}
	c.restrict(func(h *Host) bool { return h.listedBy == root.File })
	s.plugins = append(s.plugins, f)
	s.add(func(b *builder) error { return b.construct(c) })
	return nil
}

// chooseClouds lays the file's options over those of bridge.yaml. Where both choose, they must agree.
func (f *openstackFile) chooseClouds(root *yaml11.Node, opts Options) error {
	o := opts.CloudOptions
	o.Private, o.ForceIPv4, o.AllProjects = f.Private, f.OnlyIPv4, f.AllProjects
	for _, name := range f.OnlyClouds {
		if len(o.Clouds) > 0 && !slices.Contains(o.Clouds, name) {
			return root.Get("only_clouds").Errorf("only_clouds has %s, which inventory.openstack.clouds leaves out; keep one of the two lists", name)
		}
	}
	if len(f.OnlyClouds) > 0 {
		o.Clouds = f.OnlyClouds
	}
	for _, path := range f.CloudsYAMLPath {
		if rest, ok := strings.CutPrefix(path, "~/"); ok {
			path = filepath.Join(os.Getenv("HOME"), rest)
		} else if !filepath.IsAbs(path) {
			path = filepath.Join(opts.Dir, path)
		}
		info, err := os.Stat(path)
		if err != nil {
			continue
		}
		named, _ := os.Stat(o.File)
		if o.File != "" && !os.SameFile(info, named) {
			return root.Get("clouds_yaml_path").Errorf("clouds_yaml_path is not inventory.openstack.clouds_file, %s; keep one of the two", o.File)
		}
		o.File = path
		break
	}
	if len(f.CloudsYAMLPath) > 0 && o.File == "" {
		opts.Warn(root.Get("clouds_yaml_path").Errorf("no file of clouds_yaml_path exists, so the usual places are searched; correct it").Error())
	}
	f.listing = o
	return nil
}

// regions returns those that the plugin lists. Of a cloud in only_clouds, that is the first.
func (f *openstackFile) regions(all []*clouds.Region, warn func(string)) (listed []*clouds.Region) {
	for i, r := range all {
		if len(f.OnlyClouds) == 0 || i == 0 || all[i-1].Cloud != r.Cloud {
			listed = append(listed, r)
		} else {
			warn(fmt.Sprintf("%s: %s is left out, since only_clouds takes a cloud's first region, as in Ansible; "+
				"to list it, name the clouds in inventory.openstack.clouds instead, or else take it out of clouds.yaml", f.pos.File, r))
		}
	}
	return listed
}

// address returns the one that the plugin gives a server, whatever clouds.yaml says of networks.
func (f *openstackFile) address(s clouds.Server) string {
	if len(s.IPs) == 0 {
		return s.Address
	}
	fixed := ""
	for _, ip := range s.IPs {
		switch {
		case ip.Type == "": // the plugin cannot list such a cloud
			return s.Address
		case ip.Type == "floating" && !f.Private:
			return ip.Address
		case ip.Type == "fixed" && (!f.OnlyIPv4 || !strings.Contains(ip.Address, ":")):
			fixed = cmp.Or(fixed, ip.Address)
		}
	}
	return fixed
}

var serverField = regexp.MustCompile(`(?:^|[^\w.'"])openstack(?:\.get\(\s*['"]|\.|\[\s*['"])(\w+)`)

// checkServerFields refuses an expression over a field that openstacksdk may
// give and bridge does not. It would be undefined, and so silently false.
func (c *constructed) checkServerFields() error {
	fields := (&clouds.Server{}).Vars()
	for _, f := range c.formulas() {
		for _, m := range serverField.FindAllStringSubmatch(f.text, -1) {
			_, ok := fields[m[1]]
			if !ok && m[1] != "keys" && m[1] != "get" {
				return f.pos.Errorf("%s uses openstack.%s, which bridge does not have; %s", f.name, m[1], suggest.OneOf(m[1], sortedKeys(fields)))
			}
		}
	}
	return nil
}

// cloudsKey changes when the plugin's files ask for other listings.
func (s *sources) cloudsKey() string {
	key := ""
	for _, f := range s.plugins {
		o := f.listing
		key += fmt.Sprintln(f.pos, o.File, o.Clouds, f.OnlyClouds, o.Private, o.ForceIPv4, o.AllProjects, f.FailOnErrors == nil || *f.FailOnErrors)
	}
	return key
}

// pluginOf returns the file that asked for a listing, or one with the defaults.
func (s *sources) pluginOf(l listing) *openstackFile {
	for _, f := range s.plugins {
		if f.pos.File == l.plugin {
			return f
		}
	}
	return &openstackFile{LegacyGroups: true, ShowAll: true}
}

// listClouds lists the clouds of the plugin's files, or without any, those of the options.
func (s *sources) listClouds(ctx context.Context) (*clouds.Config, []listing, error) {
	if len(s.plugins) == 0 {
		listings, err := list(ctx, s.opts)
		return s.opts.Clouds, listings, err
	}
	all, listedBy := &clouds.Config{}, map[string]string{}
	var listings []listing
	for _, f := range s.plugins {
		opts := s.opts
		config, err := clouds.Load(f.listing)
		if err != nil {
			return nil, nil, f.pos.Errorf("%w", err)
		}
		opts.Secret(config.Secrets...)
		config.Regions = f.regions(config.Regions, opts.Warn)
		for _, r := range config.Regions {
			if other := listedBy[r.String()]; other != "" {
				return nil, nil, f.pos.Errorf("%s lists %s too; merge the two files, or give each its own only_clouds", other, r)
			}
			listedBy[r.String()] = f.pos.File
		}
		opts.Clouds = config
		if f.FailOnErrors != nil {
			config.AllowMissing = !*f.FailOnErrors
		}
		if f.Cache && f.CacheTimeout > 0 {
			opts.CacheTTL = min(opts.CacheTTL, time.Duration(f.CacheTimeout)*time.Second)
		}
		more, err := list(ctx, opts)
		if err != nil {
			return nil, nil, err
		}
		for _, l := range more {
			l.plugin = f.pos.File
			for i, server := range l.servers {
				l.servers[i].Address = f.address(server)
			}
			listings = append(listings, l)
		}
		all.Source = cmp.Or(all.Source, config.Source)
		all.Regions, all.Files, all.Secrets = append(all.Regions, config.Regions...), append(all.Files, config.Files...), append(all.Secrets, config.Secrets...)
	}
	return all, listings, nil
}
