package plugin

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"bridge/clouds"
	"bridge/internal/system/fspath"
	"bridge/internal/text/suggest"
	"bridge/internal/yaml11"
)

// OpenStack is a file for the plugin of that name, which lists the servers of clouds.
type OpenStack struct {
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

	// bridge always lists servers with their details, and has its own cache. Of these
	// options, only a shorter cache_timeout has any effect.
	ExpandHostvars  bool   `yaml:"expand_hostvars"`
	Cache           bool   `yaml:"cache"`
	CachePlugin     string `yaml:"cache_plugin"`
	CacheConnection string `yaml:"cache_connection"`
	CachePrefix     string `yaml:"cache_prefix"`
	CacheTimeout    int    `yaml:"cache_timeout"`

	File         string
	Constructed  *Constructed   // the options that it shares with that plugin
	CloudOptions clouds.Options // set by ChooseClouds
	root         *yaml11.Node
}

// constructedKeys are the options that the plugin shares with constructed.
var constructedKeys = []string{"plugin", "strict", "compose", "groups", "keyed_groups", "leading_separator", "use_extra_vars"}

// ParseOpenStack reads a file for the openstack plugin.
func ParseOpenStack(root *yaml11.Node) (*OpenStack, error) {
	own, shared := *root, *root
	isShared := func(p yaml11.Pair) bool { return slices.Contains(constructedKeys, p.Key.Text) }
	own.Pairs = slices.DeleteFunc(slices.Clone(root.Pairs), isShared)
	shared.Pairs = slices.DeleteFunc(slices.Clone(root.Pairs), func(p yaml11.Pair) bool { return !isShared(p) })
	f := &OpenStack{InventoryHostname: "name", LegacyGroups: true, File: root.File, root: root}
	for _, p := range own.Pairs {
		if near := suggest.Or(p.Key.Text, constructedKeys, ""); near != "" {
			return nil, p.Key.Errorf("unknown key %q; %s", p.Key.Text, near)
		}
	}
	if err := own.Decode(f); err != nil {
		return nil, err
	}
	if f.InventoryHostname != "name" && f.InventoryHostname != "uuid" {
		return nil, root.Get("inventory_hostname").Errorf("inventory_hostname is %q; use name or uuid", f.InventoryHostname)
	}
	var err error
	if f.Constructed, err = ParseConstructed(&shared); err != nil {
		return nil, err
	}
	return f, f.Constructed.CheckServerFields()
}

// ChooseClouds sets f.CloudOptions to those of bridge.yaml with the file's own laid
// over them. Where both choose, they must agree. A relative path starts in dir.
func (f *OpenStack) ChooseClouds(o clouds.Options, dir string, warn func(string)) error {
	o.Private, o.ForceIPv4, o.AllProjects = f.Private, f.OnlyIPv4, f.AllProjects
	for _, name := range f.OnlyClouds {
		if len(o.Clouds) > 0 && !slices.Contains(o.Clouds, name) {
			return f.root.Get("only_clouds").Errorf("only_clouds has %s, which inventory.openstack.clouds leaves out; keep one of the two lists", name)
		}
	}
	if len(f.OnlyClouds) > 0 {
		o.Clouds = f.OnlyClouds
	}
	for _, path := range f.CloudsYAMLPath {
		path = fspath.Abs(dir, path)
		info, err := os.Stat(path)
		if err != nil {
			continue
		}
		named, _ := os.Stat(o.File)
		if o.File != "" && !os.SameFile(info, named) {
			return f.root.Get("clouds_yaml_path").Errorf("clouds_yaml_path is not inventory.openstack.clouds_file, %s; keep one of the two", o.File)
		}
		o.File = path
		break
	}
	if len(f.CloudsYAMLPath) > 0 && o.File == "" {
		warn(f.root.Get("clouds_yaml_path").Errorf("no file of clouds_yaml_path exists, so the usual places are searched; correct it").Error())
	}
	f.CloudOptions = o
	return nil
}

// Regions returns the regions that the plugin lists. With only_clouds, it lists only the first of each cloud.
func (f *OpenStack) Regions(all []*clouds.Region, warn func(string)) (listed []*clouds.Region) {
	for i, r := range all {
		if len(f.OnlyClouds) == 0 || i == 0 || all[i-1].Cloud != r.Cloud {
			listed = append(listed, r)
		} else {
			warn(fmt.Sprintf("%s: %s is left out, since only_clouds takes a cloud's first region, as in Ansible; "+
				"to list it, name the clouds in inventory.openstack.clouds instead, or else take it out of clouds.yaml", f.File, r))
		}
	}
	return listed
}

// Address returns the address that the plugin gives a server. The plugin ignores what clouds.yaml says of networks.
func (f *OpenStack) Address(s clouds.Server) string {
	if len(s.IPs) == 0 {
		return s.Address
	}
	fixed := ""
	for _, ip := range s.IPs {
		switch {
		case ip.Type == "": // the plugin fails on a cloud that gives no types, so there is nothing to follow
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

// CheckServerFields refuses an expression that uses a field which openstacksdk may
// give and bridge does not. The field would be undefined, so a condition on it would silently be false.
func (c *Constructed) CheckServerFields() error {
	fields := (&clouds.Server{}).Vars()
	for _, f := range c.Formulas() {
		for _, m := range serverField.FindAllStringSubmatch(f.Text, -1) {
			_, ok := fields[m[1]]
			if !ok && m[1] != "keys" && m[1] != "get" {
				return f.Pos.Errorf("%s uses openstack.%s, which bridge does not have; %s", f.Name, m[1], suggest.OneOf(m[1], slices.Sorted(maps.Keys(fields))))
			}
		}
	}
	return nil
}
