// Package layout reads a clouds_layouts.yml file, and brings each cloud's
// resources in line with it.
package layout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"slices"

	"bridge/internal/text/suggest"
	"bridge/internal/text/textfile"
	"bridge/internal/yaml11"
)

// A Cloud is one entry of a layout's clouds, with its profiles filled in.
type Cloud struct {
	Pos    textfile.Pos
	Name   string
	Login  string // its name in clouds.yaml
	Region string // empty for the cloud's first

	entries []entry // in the order of lists
}

// An item is what a list says about one resource.
type item interface {
	// check refuses what no cloud would accept, and fills in defaults.
	check(e entry) error
	// label tells the resource from the others of its list.
	label() string
	// plan returns what would bring the cloud in line, or nil if it is already.
	plan(ctx context.Context, s *session) (*change, error)
	absent() bool
}

// A dependent item names other resources.
type dependent interface{ needs() []string }

// An entry is an item at its place in the file.
type entry struct {
	item
	textfile.Pos
	list *list
}

// String returns a name such as "network private".
func (e entry) String() string { return e.list.noun + " " + e.label() }

// A list is one kind of resource.
type list struct {
	key, noun string
	new       func() item
}

// lists are in dependency order.
var lists = []*list{
	{"projects", "project", func() item { return new(project) }},
	{"roles", "role", func() item { return new(role) }},
	{"user_roles", "user role", func() item { return new(userRole) }},
	{"flavors", "flavor", func() item { return new(flavor) }},
	{"keypairs", "keypair", func() item { return new(keypair) }},
	{"security_groups", "security group", func() item { return new(securityGroup) }},
	{"security_groups_rules", "rule", func() item { return new(rule) }},
	{"networks", "network", func() item { return new(network) }},
	{"subnets", "subnet", func() item { return new(subnet) }},
	{"routers", "router", func() item { return new(router) }},
	{"images", "image", func() item { return new(image) }},
}

// withState is the field that every item has.
type withState struct {
	State absence `yaml:"state"`
}

func (s *withState) absent() bool { return bool(s.State) }

type absence bool

func (a *absence) UnmarshalText(text []byte) error {
	*a = string(text) == "absent"
	if !*a && string(text) != "present" {
		return fmt.Errorf("%q is neither present nor absent; write one of those", text)
	}
	return nil
}

// named is an item that goes by its name.
type named struct {
	withState
	Name string `yaml:"name"`
}

func (n *named) label() string       { return n.Name }
func (n *named) check(e entry) error { return e.require("name", n.Name != "") }

func (e entry) require(field string, given bool) error {
	if given {
		return nil
	}
	return e.Errorf("this %s has no %s; add one", e.list.noun, field)
}

// Load reads a layout, and refuses any fault that shows without asking a cloud.
func Load(file string) ([]*Cloud, error) {
	root, err := yaml11.Read(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the layout %s does not exist; correct its path", file)
	} else if err != nil {
		return nil, err
	}
	if root.Kind == yaml11.List || root.Kind == yaml11.Scalar {
		return nil, root.Errorf("this is %s, not a layout; write profiles: and clouds: at the top", root.Kind)
	}
	var top struct {
		Profiles []*yaml11.Node `yaml:"profiles"`
		Clouds   []*yaml11.Node `yaml:"clouds"`
	}
	if err := root.Decode(&top); err != nil {
		return nil, err
	}
	profiles := map[string]*section{}
	for _, node := range top.Profiles {
		profile, err := readSection(node, "profile", profiles)
		if err != nil {
			return nil, err
		}
		profiles[profile.Name] = profile
	}
	var all []*Cloud
	seen := map[string]*section{}
	for _, node := range top.Clouds {
		s, err := readSection(node, "cloud", seen, "oscc_cloud", "region_name", "profiles")
		if err != nil {
			return nil, err
		}
		cloud, err := s.cloud(profiles)
		if err != nil {
			return nil, err
		}
		seen[s.Name], all = s, append(all, cloud)
	}
	if len(all) == 0 {
		return nil, textfile.Pos{File: file}.Errorf("no clouds; list them under clouds:, each with a name")
	}
	return all, nil
}

// A section is a profile or a cloud, as written.
type section struct {
	Name     string         `yaml:"name"`
	Login    string         `yaml:"oscc_cloud"`
	Region   string         `yaml:"region_name"`
	Profiles []*yaml11.Node `yaml:"profiles"`

	pos     textfile.Pos
	entries []entry
}

// readSection reads a profile or a cloud. It has a name and lists of resources, and may also have
// the given keys.
func readSection(node *yaml11.Node, noun string, earlier map[string]*section, keys ...string) (*section, error) {
	if node.Kind != yaml11.Map {
		return nil, node.Errorf("this %s is %s; write it as name: NAME", noun, node.Kind)
	}
	keys = append([]string{"name"}, keys...)
	for _, l := range lists {
		keys = append(keys, l.key)
	}
	var once map[string]*yaml11.Node // decoding refuses a repeated key
	if err := node.Decode(&once); err != nil {
		return nil, err
	}
	s, own := &section{pos: node.Pos}, yaml11.Node{Kind: yaml11.Map}
	for _, p := range node.Pairs {
		if !slices.Contains(keys, p.Key.Text) {
			return nil, p.Key.Errorf("unknown key %q in a %s; %s", p.Key.Text, noun, suggest.OneOf(p.Key.Text, keys))
		}
		if i := slices.IndexFunc(lists, func(l *list) bool { return l.key == p.Key.Text }); i < 0 {
			own.Pairs = append(own.Pairs, p)
		} else if err := s.readList(lists[i], p.Value); err != nil {
			return nil, err
		}
	}
	if err := own.Decode(s); err != nil {
		return nil, err
	}
	if s.Name == "" {
		return nil, node.Errorf("this %s has no name; add one", noun)
	}
	if other := earlier[s.Name]; other != nil {
		return nil, node.Errorf("the %s %q is already on line %d; rename one of the two", noun, s.Name, other.pos.Line)
	}
	return s, nil
}

func (s *section) readList(l *list, node *yaml11.Node) error {
	var nodes []*yaml11.Node
	if err := node.Decode(&nodes); err != nil {
		return err
	}
	for _, node := range nodes {
		e := entry{l.new(), node.Pos, l}
		if err := node.Decode(e.item); err != nil {
			return err
		}
		if err := e.check(e); err != nil {
			return err
		}
		s.entries = append(s.entries, e)
	}
	return nil
}

// cloud joins a cloud's own entries to those of its profiles.
func (s *section) cloud(profiles map[string]*section) (*Cloud, error) {
	var entries []entry
	for _, name := range s.Profiles {
		profile := profiles[name.Text]
		if profile == nil {
			return nil, name.Errorf("no profile %q; %s", name.Text, suggest.Or(name.Text, slices.Sorted(maps.Keys(profiles)), "define it under profiles: at the top"))
		}
		entries = append(entries, profile.entries...)
	}
	c := &Cloud{Pos: s.pos, Name: s.Name, Login: cmp.Or(s.Login, s.Name), Region: s.Region}
	byName := map[string]entry{}
	for _, e := range append(entries, s.entries...) {
		if other, twice := byName[e.String()]; !twice {
			byName[e.String()], c.entries = e, append(c.entries, e)
		} else if !reflect.DeepEqual(e.item, other.item) {
			return nil, e.Errorf("cloud %s has a different %s from line %d; keep one of the two", c.Name, e, other.Line)
		}
	}
	slices.SortStableFunc(c.entries, func(a, b entry) int { return slices.Index(lists, a.list) - slices.Index(lists, b.list) })
	for _, e := range c.entries {
		d, ok := e.item.(dependent)
		if !ok || e.absent() {
			continue
		}
		for _, name := range d.needs() {
			other, listed := byName[name]
			if listed && other.absent() {
				return nil, e.Errorf("%s needs %s, which line %d marks absent in cloud %s; mark both absent, or neither", e, other, other.Line, c.Name)
			}
		}
	}
	return c, c.checkRevocations()
}

// checkRevocations refuses to revoke a role in a project that the layout has in
// two domains, since a user role names its project without a domain.
func (c *Cloud) checkRevocations() error {
	projects := map[string][]entry{}
	for _, e := range c.entries { // projects come first
		switch item := e.item.(type) {
		case *project:
			projects[item.Name] = append(projects[item.Name], e)
		case *userRole:
			same := projects[item.Project]
			if item.absent() && len(same) > 1 {
				return e.Errorf("lines %d and %d each have a project %q, in different domains; write the ID of the one in which to revoke this role", same[0].Line, same[1].Line, item.Project)
			}
		}
	}
	return nil
}
