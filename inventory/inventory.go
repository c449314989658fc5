// Package inventory gathers hosts from clouds and files, applies the group
// rules, and says which hosts are disabled.
package inventory

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"bridge/clouds"
	"bridge/groups"
	"bridge/internal/textfile"
)

// Options say where hosts come from.
type Options struct {
	Clouds          *clouds.Config // nil for a static fleet
	CacheDir        string         // where regions' listings are kept; none if empty
	CacheTTL        time.Duration  // how long a listing is reused
	MaxStale        time.Duration  // how old a listing may stand in for a region that is down
	Refresh         bool           // ask the clouds even within CacheTTL
	Offline         bool           // ask no cloud and save nothing: use each region's last listing, however old
	Sources         []string       // files or folders, in order
	Emergency       string         // the emergency file, which must exist if named
	GeneratedGroups string         // the output of WriteGroups, never read as a source
	Warn            func(string)   // receives what is odd but no error; may be nil
}

// An Inventory is the fleet at one moment. It is safe for concurrent use.
type Inventory struct {
	opts      Options
	listings  []listing
	graph     *groups.Graph
	hosts     map[string]*Host
	groupVars map[string]map[string]any
	local     *Host
}

// Load lists the clouds and reads the sources.
func Load(ctx context.Context, opts Options) (*Inventory, error) {
	if opts.Warn == nil {
		opts.Warn = func(string) {}
	}
	listings, err := list(ctx, opts)
	if err != nil {
		return nil, err
	}
	return (&Inventory{opts: opts, listings: listings}).Reload()
}

// Reload returns a new Inventory from the same cloud listings and the files as
// they are now.
func (inv *Inventory) Reload() (*Inventory, error) {
	next := &Inventory{
		opts: inv.opts, listings: inv.listings, graph: groups.New(),
		hosts: map[string]*Host{}, groupVars: map[string]map[string]any{},
		local: &Host{ID: Localhost, Name: Localhost, Address: Localhost, Groups: []string{groups.All}, Local: true},
	}
	next.addServers()
	for _, source := range inv.opts.Sources {
		text, err := textfile.Read(source)
		if err == nil && strings.HasSuffix(source, ".txt") {
			err = next.graph.ApplyRules(source, text)
		} else if err == nil {
			err = next.readINI(source, text)
		}
		if err != nil {
			return nil, err
		}
	}
	next.resolve()
	_, err := next.Disabled(next.local)
	return next, err
}

func (inv *Inventory) add(id, group string) *Host {
	inv.graph.AddHost(id, group)
	if inv.hosts[id] == nil {
		inv.hosts[id] = &Host{ID: id, Name: id, Address: id, Vars: map[string]any{}, Local: id == Localhost}
	}
	return inv.hosts[id]
}

// resolve gives each host its groups and their variables.
func (inv *Inventory) resolve() {
	names, depths := inv.graph.Groups(), inv.graph.Depths()
	slices.SortStableFunc(names, func(a, b string) int { return depths[a] - depths[b] })
	for _, name := range names {
		for _, id := range inv.graph.Members(name) {
			inv.hosts[id].Groups = append(inv.hosts[id].Groups, name)
		}
	}
	for _, h := range inv.hosts {
		vars := map[string]any{}
		for _, name := range h.Groups {
			maps.Copy(vars, inv.groupVars[name])
		}
		maps.Copy(vars, h.Vars)
		h.Vars = vars
		h.Address = cmp.Or(h.Var("ansible_host"), h.Address)
	}
}

// Hosts returns every host, disabled ones included.
func (inv *Inventory) Hosts() []*Host { return inv.lookup(inv.graph.Members(groups.All)) }

// Host returns the host with an ID, or nil.
func (inv *Inventory) Host(id string) *Host {
	if id == Localhost {
		return cmp.Or(inv.hosts[id], inv.local)
	}
	return inv.hosts[id]
}

// Select returns the hosts that a pattern matches, in Ansible's order and
// disabled ones included. It warns of each term that matches nothing.
func (inv *Inventory) Select(pattern string) ([]*Host, error) {
	if pattern == Localhost {
		return []*Host{inv.Host(Localhost)}, nil
	}
	p, err := groups.ParsePattern(pattern)
	if err != nil {
		return nil, err
	}
	ids, unmatched, err := inv.graph.Select(p)
	for _, term := range unmatched {
		inv.opts.Warn(fmt.Sprintf("%q matches no host or group", term))
	}
	return inv.lookup(ids), err
}

func (inv *Inventory) lookup(ids []string) []*Host {
	hosts := make([]*Host, len(ids))
	for i, id := range ids {
		hosts[i] = inv.hosts[id]
	}
	return hosts
}
