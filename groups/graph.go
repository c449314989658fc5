// Package groups holds hosts and the groups that they are in, selects hosts
// by Ansible's patterns, and reads the files whose rules fill groups.
package groups

import (
	"maps"
	"slices"
)

// All is the group that holds every host.
const All = "all"

// A Graph is a set of hosts and nested groups, in the order of first mention.
type Graph struct {
	hosts  []string
	known  map[string]bool
	groups map[string]*group
}

type group struct{ hosts, children []string }

// New returns an empty Graph.
func New() *Graph { return &Graph{known: map[string]bool{}, groups: map[string]*group{All: {}}} }

// AddGroup makes a group known.
func (g *Graph) AddGroup(name string) {
	if g.groups[name] == nil {
		g.groups[name] = &group{}
	}
}

// AddHost makes a host known and puts it in a group.
func (g *Graph) AddHost(host, group string) {
	if !g.known[host] {
		g.known[host] = true
		g.hosts = append(g.hosts, host)
	}
	g.AddGroup(group)
	g.groups[group].hosts = append(g.groups[group].hosts, host)
}

// AddChild puts one group in another.
func (g *Graph) AddChild(parent, child string) {
	g.AddGroup(parent)
	g.AddGroup(child)
	g.groups[parent].children = append(g.groups[parent].children, child)
}

// Groups returns the names of all groups, sorted.
func (g *Graph) Groups() []string { return slices.Sorted(maps.Keys(g.groups)) }

// Members returns the hosts of a group and of its descendants, breadth first.
func (g *Graph) Members(name string) []string {
	if name == All {
		return slices.Clone(g.hosts)
	}
	var members []string
	seen, queue := map[string]bool{}, []string{name}
	for i := 0; i < len(queue) && g.groups[queue[i]] != nil; i++ {
		for _, host := range g.groups[queue[i]].hosts {
			if !seen[host] {
				seen[host] = true
				members = append(members, host)
			}
		}
		for _, child := range g.groups[queue[i]].children {
			if !slices.Contains(queue, child) {
				queue = append(queue, child)
			}
		}
	}
	return members
}

// Depths returns each group's longest distance from All.
func (g *Graph) Depths() map[string]int {
	depths := map[string]int{}
	var descend func(name string, depth int)
	descend = func(name string, depth int) {
		if depth > depths[name] && depth <= len(g.groups) {
			depths[name] = depth
			for _, child := range g.groups[name].children {
				descend(child, depth+1)
			}
		}
	}
	for name := range g.groups {
		descend(name, 1)
	}
	depths[All] = 0
	return depths
}
