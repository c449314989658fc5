package inventory

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"bridge/clouds"
	"bridge/groups"
	"bridge/internal/ansible/plugin"
	"bridge/internal/ansible/source"
	"bridge/inventory/internal/listing"
)

// isReserved reports whether a name already means something in a pattern.
func isReserved(name string) bool {
	return slices.Contains([]string{groups.All, groups.Ungrouped, Localhost, "127.0.0.1", "_meta"}, strings.ToLower(strings.TrimSuffix(name, ".")))
}

// pluginOf returns the file of the openstack plugin that asked for a listing. If none
// did, it returns the options that bridge lists with.
func (s *sources) pluginOf(l listing.Listing) *plugin.OpenStack {
	for _, f := range s.plugins {
		if f.File == l.Plugin {
			return f
		}
	}
	return &plugin.OpenStack{LegacyGroups: true, ShowAll: true}
}

// addServers makes hosts of the clouds' servers. If a server's name is unsafe, its
// UUID becomes the host's name and ID. If servers share a name, the UUID is only the ID.
func (b *builder) addServers(listings []listing.Listing) {
	uuids, serversNamed := map[string]bool{}, map[string][]string{}
	for _, l := range listings {
		for _, s := range l.Servers {
			uuids[s.ID] = true
			if !slices.Contains(serversNamed[s.Name], s.ID) {
				serversNamed[s.Name] = append(serversNamed[s.Name], s.ID)
			}
		}
	}
	for _, l := range listings {
		file, origin := b.pluginOf(l), regionOf(l.Cloud, l.Status).String()
		if l.State != listing.Missing {
			b.origins[origin] = []string{}
		}
		for i := range l.Servers {
			s := &l.Servers[i]
			if len(s.Addresses) == 0 && !file.ShowAll {
				continue
			}
			uuid := source.SafeName(s.ID)
			if !source.IsHostName(uuid) || isReserved(uuid) {
				uuid = fmt.Sprintf("server-%.100s", uuid)
			}
			id, name := s.Name, s.Name
			switch {
			case !source.IsHostName(name) || source.SafeName(name) != name || isReserved(name) || uuids[name] && name != s.ID:
				id, name = uuid, uuid
				b.warn(fmt.Sprintf("cloud %s, region %s: %q cannot be the name of a host, so that server goes by %s; rename it", s.Cloud, s.Region, s.Name, uuid))
			case file.InventoryHostname == "uuid":
				id, name = uuid, uuid
			case len(serversNamed[name]) > 1:
				id = uuid
			}
			b.addServer(s, id, name, l.State == listing.Stale, file)
			b.origins[origin] = append(b.origins[origin], id)
			for _, key := range []string{name, uuid} {
				if !slices.Contains(b.servers[key], id) {
					b.servers[key] = append(b.servers[key], id)
				}
			}
		}
	}
}

func (b *builder) addServer(s *clouds.Server, id, name string, stale bool, file *plugin.OpenStack) {
	told := *s
	if b.withoutClaims {
		told.Metadata, told.Tags = nil, nil
	}
	// Two entries of clouds.yaml may list one server. The first fresh listing describes it.
	h := b.addHost(id, name)
	if h.Server == nil || h.Stale && !stale {
		h.Server, h.Stale, h.listedBy = s, stale, file.File
		vars := map[string]any{"openstack": b.serverVars.of(s, b.withoutClaims)}
		if s.Address != "" {
			vars["ansible_host"] = s.Address
		}
		if file.UseNames && source.IsHostName(s.Name) && !isReserved(s.Name) {
			vars["ansible_host"] = s.Name
		}
		b.layers.Hosts[id] = []map[string]any{vars}
	}
	for _, alias := range append([]string{s.ID, s.Name, s.PublicV4, s.PublicV6}, s.Addresses...) {
		b.rules.AddAlias(id, alias)
	}
	join := func(why string, names ...string) {
		for _, group := range names {
			group = source.SafeName(group)
			if group != "" && !isReserved(group) {
				b.define(group)
				b.rules.Join(id, group, why)
			}
		}
	}
	placed, claimed := told.Groups()
	switch {
	case !file.LegacyGroups:
		placed, claimed = nil, nil
	case file.InventoryHostname == "uuid":
		placed = append(placed, s.Name)
	}
	join(fmt.Sprintf("cloud %s, region %s", s.Cloud, s.Region), placed...)
	join("the server's metadata or tags", claimed...)
	if id != name && !b.withoutClaims {
		join("the name that it shares", name)
	}
}

// serverVars makes the variable openstack, which is most of the memory that a
// server takes. It shares the parts that are the same, between servers and between builds.
type serverVars struct {
	made  map[*clouds.Server]map[string]any
	alike map[[7]string]map[string]any // one server's, for each location, flavor and image
}

func (v serverVars) of(s *clouds.Server, withoutClaims bool) map[string]any {
	own := v.made[s]
	if own == nil {
		own = s.Vars()
		kind := [7]string{s.Cloud, s.Region, s.Zone, s.ProjectID, s.Flavor, s.Image, s.ImageID}
		if other := v.alike[kind]; other != nil {
			own["location"], own["flavor"], own["image"] = other["location"], other["flavor"], other["image"]
		}
		v.made[s], v.alike[kind] = own, own
	}
	if withoutClaims && len(s.Metadata)+len(s.Tags) > 0 {
		own = maps.Clone(own)
		own["metadata"], own["tags"] = map[string]any{}, []any{}
	}
	return own
}
