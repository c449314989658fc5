// Package clouds turns clouds.yaml into regions, and a region into its servers.
//
// It reads the files as openstacksdk does, so that one clouds.yaml serves both,
// and makes its calls through gophercloud.
package clouds

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"bridge/internal/secrets/mask"
	"bridge/internal/text/suggest"
	"bridge/internal/text/textfile"
	"bridge/internal/yaml11"
)

// Options choose the clouds to load.
type Options struct {
	File     string       // clouds.yaml; by default, openstacksdk's search order
	Clouds   []string     // by default, every cloud in the file
	CacheDir string       // keeps fetched profiles for when their site is down; none if empty
	Offline  bool         // fetch no profile; only those in CacheDir are known
	Warn     func(string) // receives warnings; may be nil

	Private     bool // set private for every cloud
	ForceIPv4   bool // set force_ipv4 for every cloud
	AllProjects bool // list the servers of every project, which only an administrator may
}

// A Config is what clouds.yaml and its companions say.
type Config struct {
	// Source is the clouds.yaml that was read, if any.
	Source string
	// Regions are those of the chosen clouds, in the file's order.
	Regions []*Region
	// Files hold credentials, or would if they existed: clouds.yaml, secure.yaml
	// and client keys, whether or not their cloud was chosen.
	Files []string
	// Secrets are the passwords and tokens of every cloud, for masking.
	Secrets []string
	// AllowMissing is set by `ansible: {fail_on_errors: false}`: work may go on
	// without a region that cannot be listed.
	AllowMissing bool
}

// A cloud is one entry under clouds:, with that of secure.yaml laid over it.
type cloud struct {
	name string
	pos  textfile.Pos
	settings
	// spare is set for a cloud that is listed only if Options.Clouds names it.
	spare bool
}

// A loader gathers a Config.
type loader struct {
	Options
	Config
	clouds   []*cloud
	defaults settings
	public   *yaml11.Node // public-clouds in clouds-public.yaml
	mask     *mask.Masker
}

// Load reads clouds.yaml, secure.yaml, clouds-public.yaml and the OS_*
// variables. It uses the network only for a chosen cloud that names no regions,
// and whose vendor publishes them at a URL.
func Load(opts Options) (*Config, error) {
	if opts.Warn == nil {
		opts.Warn = func(string) {}
	}
	l := &loader{Options: opts, defaults: settings{}, mask: &mask.Masker{}}
	if err := l.readFiles(); err != nil {
		return nil, err
	}
	l.readEnvironment()
	l.mask.Add(l.Secrets...)

	chosen, err := l.choose()
	if err != nil {
		return nil, err
	}
	l.Source = l.File
	for _, c := range chosen {
		for key, set := range map[string]bool{"private": l.Private, "force_ipv4": l.ForceIPv4} {
			if set {
				c.settings[key] = &yaml11.Node{Pos: c.pos, Kind: yaml11.Scalar, Typed: true, Text: "true"}
			}
		}
		if err := l.addRegions(c); err != nil {
			return nil, err
		}
	}
	slices.Sort(l.Files)
	slices.Sort(l.Secrets)
	l.Files, l.Secrets = slices.Compact(l.Files), slices.Compact(l.Secrets)
	return &l.Config, nil
}

func (l *loader) cloud(name string) *cloud {
	for _, c := range l.clouds {
		if c.name == name {
			return c
		}
	}
	return nil
}

// add reads the clouds of one file. Those of secure.yaml are laid over those of clouds.yaml.
func (l *loader) add(root *yaml11.Node, secure bool) error {
	entries := root.Get("clouds")
	if err := errors.Join(wantMapping("the file", root), wantMapping("clouds", entries)); err != nil {
		return err
	}
	for _, p := range entries.Pairs {
		name := p.Key.Text
		if entries.Get(name) != p.Value {
			l.Warn(fmt.Sprintf("%s: cloud %q is defined again further down, and only that one counts; rename or remove one", p.Key.Pos, name))
			continue
		}
		s, err := flatten("cloud "+name, p.Value)
		if err != nil {
			return err
		}
		if c := l.cloud(name); c != nil {
			maps.Copy(c.settings, s)
		} else {
			l.clouds = append(l.clouds, &cloud{name, p.Key.Pos, s, secure && !s.located()})
		}
	}
	for section, keys := range map[string][]string{"client": {"force_ipv4", "prefer_ipv6"}, "ansible": {"fail_on_errors", "expand_hostvars"}} {
		s, err := flatten(section, root.Get(section))
		if err != nil {
			return err
		}
		maps.Copy(l.defaults, s.only(keys...))
	}
	var policy struct {
		FailOnErrors *bool `yaml:"fail_on_errors"`
	}
	err := l.defaults.decode(&policy)
	l.AllowMissing = policy.FailOnErrors != nil && !*policy.FailOnErrors
	return err
}

// readEnvironment makes a cloud of the OS_* variables, if they describe one.
func (l *loader) readEnvironment() {
	s := settings{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		key, ok := strings.CutPrefix(name, "OS_")
		if ok && value != "" && key != "CLOUD" {
			key, node := canonical(strings.ToLower(key)), &yaml11.Node{Pos: textfile.Pos{File: "$" + name}, Kind: yaml11.Scalar, Text: value}
			s[key] = node
			l.notePrivate(key, node)
		}
	}
	l.noteCertificate(s)
	maps.Copy(l.defaults, s.only("force_ipv4", "prefer_ipv6"))
	name := cmp.Or(s.text("cloud_name"), "envvars")
	if s.located() && l.cloud(name) == nil {
		inFile := slices.ContainsFunc(l.clouds, func(c *cloud) bool { return !c.spare })
		l.clouds = append(l.clouds, &cloud{name, textfile.Pos{File: "the OS_* variables"}, s, inFile})
	}
}

func (l *loader) choose() ([]*cloud, error) {
	var names []string
	var chosen []*cloud
	for _, c := range l.clouds {
		names = append(names, c.name)
		switch {
		case slices.Contains(l.Clouds, c.name), len(l.Clouds) == 0 && !c.spare:
			chosen = append(chosen, c)
		case len(l.Clouds) == 0:
			l.Warn(fmt.Sprintf("%s: cloud %q is not in clouds.yaml, so it is left out; to list it, name it in inventory.openstack.clouds", c.pos, c.name))
		}
	}
	for _, name := range l.Clouds {
		if len(names) > 0 && !slices.Contains(names, name) {
			return nil, fmt.Errorf("no cloud %q in %s; %s", name, cmp.Or(l.File, "the OS_* variables"), suggest.OneOf(name, names))
		}
	}
	switch {
	case len(chosen) > 0:
		return chosen, nil
	case l.File == "":
		return nil, fmt.Errorf("no clouds.yaml in %s, and OS_AUTH_URL is not set; name the file in inventory.openstack.clouds_file", strings.Join(searchPath(), ", "))
	}
	return nil, fmt.Errorf("%s: no clouds are defined; put each under a top-level clouds: key", l.File)
}

// Region returns one region of a cloud. An empty cloud stands for the only one
// or else $OS_CLOUD, and an empty region for the cloud's first.
func (c *Config) Region(cloud, region string) (*Region, error) {
	var clouds, regions []string
	for _, r := range c.Regions {
		clouds = append(clouds, r.Cloud)
	}
	clouds = slices.Compact(clouds)
	if len(clouds) == 1 {
		cloud = cmp.Or(cloud, clouds[0])
	}
	cloud = cmp.Or(cloud, os.Getenv("OS_CLOUD"))
	if cloud == "" {
		return nil, fmt.Errorf("no cloud was named; use one of %s", strings.Join(clouds, ", "))
	}
	for _, r := range c.Regions {
		switch {
		case r.Cloud != cloud:
		case region == "" || r.Name == region:
			return r, nil
		case r.Name == "": // the file leaves the choice to the catalog
			named := *r
			named.Name = region
			return &named, nil
		default:
			regions = append(regions, r.Name)
		}
	}
	if len(regions) == 0 {
		return nil, fmt.Errorf("no cloud %q; use one of %s", cloud, strings.Join(clouds, ", "))
	}
	return nil, fmt.Errorf("cloud %s has no region %q; use one of %s", cloud, region, strings.Join(regions, ", "))
}
