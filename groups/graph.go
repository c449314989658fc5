// Package groups holds hosts and the groups that they are in, selects hosts
// by Ansible's patterns, and reads the files whose rules fill groups.
package groups

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
)

// Names that every Graph knows.
const (
	All       = "all"       // the group of every host
	Ungrouped = "ungrouped" // the group of hosts that are in no other
	Localhost = "localhost" // a host that is selected only by name, unless it is added
)

// MaxDepth is how deep groups may be nested.
const MaxDepth = 100

// A Graph is a set of hosts and nested groups, in the order of first mention.
// Once built, it is safe for concurrent use.
type Graph struct {
	hosts  []*host // the first is the implicit localhost
	heads  []head  // of each host's name
	byID   map[string]*host
	byName map[string][]*host // hosts whose name is not their ID
	groups map[string]*group
	listed []string // groups in order, without the reserved ones
	base   *Graph   // the Graph that With made this one from

	mu    sync.Mutex
	index *index // built on demand
}

type host struct {
	index    int
	id, name string
	aliases  []string
	in       []Membership
}

type group struct {
	hosts    []*host
	children []string
	parents  []Membership
	depth    int // the longest path from All
	priority int
	listed   bool
}

// A Membership says why a host is in a group.
type Membership struct {
	Group  string
	Source string // the file and line that put it there
	Via    string // the child group that holds the host, if it is no direct member
}

// New returns a Graph without hosts.
func New() *Graph {
	g := &Graph{
		hosts: []*host{{id: Localhost, name: Localhost, aliases: []string{"127.0.0.1", "::1"}}},
		heads: []head{headOf(Localhost)},
		byID:  map[string]*host{}, byName: map[string][]*host{}, groups: map[string]*group{},
	}
	g.AddGroup(All)
	g.AddGroup(Ungrouped)
	g.groups[All].depth, g.groups[All].children = 0, []string{Ungrouped}
	return g
}

// AddHost makes a host known. Its ID is unique; its name is what patterns go
// by, and may be shared.
func (g *Graph) AddHost(id, name string) {
	if g.byID[id] != nil {
		return
	}
	h := &host{index: len(g.hosts), id: id, name: name}
	if id == Localhost {
		h.aliases, h.in = g.hosts[0].aliases, g.hosts[0].in
	}
	g.hosts, g.byID[id], g.index = append(g.hosts, h), h, nil
	g.heads = append(g.heads, headOf(name))
	if name != id {
		g.byName[name] = append(g.byName[name], h)
	}
}

func (g *Graph) host(id string) *host {
	if id == Localhost {
		return cmp.Or(g.byID[id], g.hosts[0])
	}
	return g.byID[id]
}

// AddAlias gives a known host another name, an address or a UUID, which only
// SelectGenerously goes by.
func (g *Graph) AddAlias(id, alias string) {
	h := g.host(id)
	if alias != "" && alias != h.name && !slices.Contains(h.aliases, alias) {
		h.aliases, g.index = append(h.aliases, alias), nil
	}
}

// Reserve adds a group that patterns can name, but that Groups does not list.
func (g *Graph) Reserve(name string) {
	if g.groups[name] == nil {
		g.groups[name], g.index = &group{depth: 1, priority: 1}, nil
	}
}

// AddGroup makes a group known.
func (g *Graph) AddGroup(name string) {
	g.Reserve(name)
	if gr := g.groups[name]; !gr.listed {
		gr.listed, g.listed = true, append(g.listed, name)
	}
}

// HasGroup reports whether a group has been added or reserved.
func (g *Graph) HasGroup(name string) bool { return g.groups[name] != nil }

// SetPriority orders a known group among those of its depth. The default is 1.
func (g *Graph) SetPriority(name string, priority int) { g.groups[name].priority = priority }

// Join puts a known host in a group, and reports whether it is new there.
func (g *Graph) Join(id, name, source string) bool {
	if g.groups[name] == nil {
		g.AddGroup(name)
	}
	h := g.host(id)
	if name == Ungrouped || slices.ContainsFunc(h.in, func(m Membership) bool { return m.Group == name }) {
		return false
	}
	h.in = append(h.in, Membership{Group: name, Source: source})
	g.groups[name].hosts = append(g.groups[name].hosts, h)
	return true
}

// AddChild puts one group in another. After an error, do not use the Graph.
func (g *Graph) AddChild(parent, child, source string) error {
	g.AddGroup(parent)
	g.AddGroup(child)
	p, c := g.groups[parent], g.groups[child]
	if slices.ContainsFunc(c.parents, func(m Membership) bool { return m.Group == parent }) {
		return nil
	}
	p.children = append(p.children, child)
	c.parents = append(c.parents, Membership{Group: parent, Source: source, Via: child})
	var deepen func(gr *group, depth int) error
	deepen = func(gr *group, depth int) error {
		switch {
		case gr == p || gr.depth == 0:
			return fmt.Errorf("group %s would contain itself through %s; break the loop", parent, child)
		case depth > MaxDepth:
			return fmt.Errorf("groups are nested deeper than the limit of %d levels; flatten them", MaxDepth)
		case depth <= gr.depth:
			return nil
		}
		gr.depth = depth
		for _, name := range gr.children {
			if err := deepen(g.groups[name], depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	return deepen(c, p.depth+1)
}

// With returns a view of a finished Graph in which a group also holds the
// given hosts, for Members and Select. An exclusion does not see them.
func (g *Graph) With(name string, ids []string) *Graph {
	view := &Graph{base: g, hosts: g.hosts, heads: g.heads, byID: g.byID, byName: g.byName, groups: maps.Clone(g.groups), listed: slices.Clip(g.listed)}
	view.Reserve(name)
	gr := *view.groups[name]
	gr.hosts, view.groups[name] = slices.Clip(gr.hosts), &gr
	for _, id := range ids {
		gr.hosts = append(gr.hosts, g.host(id))
		view.AddGroup(name)
	}
	return view
}

// Groups returns the names of all groups, sorted.
func (g *Graph) Groups() []string { return slices.Sorted(slices.Values(g.listed)) }

// Members returns the IDs of the hosts of a group and of its descendants,
// breadth first.
func (g *Graph) Members(name string) []string { return ids(g.members(name)) }

func (g *Graph) members(name string) []*host {
	if g.groups[name] == nil {
		return nil
	}
	var found []*host
	if name == All {
		found = make([]*host, 0, 2*len(g.hosts))
	}
	queue, queued := []string{name}, map[string]bool{name: true}
	for i := 0; i < len(queue); i++ {
		gr := g.groups[queue[i]]
		found = append(found, gr.hosts...)
		children := gr.children
		switch queue[i] {
		case Ungrouped:
			found = append(found, filter(g.hosts[1:], (*host).ungrouped)...)
		case All:
			children = slices.Concat(children, filter(g.listed, func(name string) bool { return len(g.groups[name].parents) == 0 }))
		}
		for _, child := range children {
			if !queued[child] {
				queue, queued[child] = append(queue, child), true
			}
		}
	}
	if name == All { // some hosts may be in reserved groups alone
		found = append(slices.DeleteFunc(found, func(h *host) bool { return h.index == 0 }), g.hosts[1:]...)
	}
	return unique(found)
}

func (h *host) ungrouped() bool {
	return !slices.ContainsFunc(h.in, func(m Membership) bool { return m.Group != All })
}

// GroupsOf returns the groups of a known host, reserved ones included, in
// rising order of precedence: by depth, then priority, then name.
func (g *Graph) GroupsOf(id string) []Membership {
	h := g.host(id)
	in := append(make([]Membership, 0, len(h.in)+2), Membership{Group: All})
	if h.index > 0 && h.ungrouped() {
		in = append(in, Membership{Group: Ungrouped})
	}
	add := func(more []Membership) {
		for _, m := range more {
			if !slices.ContainsFunc(in, func(seen Membership) bool { return seen.Group == m.Group }) {
				in = append(in, m)
			}
		}
	}
	add(h.in)
	for i := 1; i < len(in); i++ {
		add(g.groups[in[i].Group].parents)
	}
	slices.SortFunc(in[1:], func(a, b Membership) int {
		x, y := g.groups[a.Group], g.groups[b.Group]
		return cmp.Or(x.depth-y.depth, cmp.Compare(x.priority, y.priority), cmp.Compare(a.Group, b.Group))
	})
	return in
}

// Names returns the names of all groups and hosts.
func (g *Graph) Names() []string {
	names := slices.Sorted(maps.Keys(g.groups))
	for _, h := range g.hosts {
		names = append(names, h.name)
	}
	return names
}

func filter[T any](list []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range list {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// unique drops repeated hosts, in place.
func unique(hosts []*host) []*host {
	last := 0
	for _, h := range hosts {
		last = max(last, h.index)
	}
	seen := make([]uint64, last/64+1) // a bit for each host
	return slices.DeleteFunc(hosts, func(h *host) bool {
		word, bit := &seen[h.index/64], uint64(1)<<(h.index%64)
		again := *word&bit != 0
		*word |= bit
		return again
	})
}

func ids(hosts []*host) []string {
	list := make([]string, len(hosts))
	for i, h := range hosts {
		list[i] = h.id
	}
	return list
}
