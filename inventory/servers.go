package inventory

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"bridge/clouds"
	"bridge/groups"
)

// isReserved reports whether a name already means something in a pattern.
func isReserved(name string) bool {
	return slices.Contains([]string{groups.All, groups.Ungrouped, Localhost, "127.0.0.1", "_meta"}, strings.ToLower(strings.TrimSuffix(name, ".")))
}

var unsafeInName = regexp.MustCompile(`^[^\pL\pN_]|[^\pL\pM\pN_.-]`)

// sanitize makes a cloud's text safe as the name of a group or a host.
func sanitize(text string) string {
	if isHostName(text) && text[0] < 0x80 {
		return text
	}
	return unsafeInName.ReplaceAllString(text, "_")
}

// addServers makes hosts of the clouds' servers. A server goes by its UUID if
// its name is unsafe, and is kept apart by its UUID if its name is shared.
func (b *builder) addServers(listings []listing) {
	uuids, serversNamed := map[string]bool{}, map[string][]string{}
	for _, l := range listings {
		for _, s := range l.servers {
			uuids[s.ID] = true
			if !slices.Contains(serversNamed[s.Name], s.ID) {
				serversNamed[s.Name] = append(serversNamed[s.Name], s.ID)
			}
		}
	}
	for _, l := range listings {
		plugin := b.pluginOf(l)
		if l.State != RegionMissing {
			b.origins[l.String()] = []string{}
		}
		for i := range l.servers {
			s := &l.servers[i]
			if len(s.Addresses) == 0 && !plugin.ShowAll {
				continue
			}
			uuid := sanitize(s.ID)
			if !isHostName(uuid) || isReserved(uuid) {
				uuid = fmt.Sprintf("server-%.100s", uuid)
			}
			id, name := s.Name, s.Name
			switch {
			case !isHostName(name) || sanitize(name) != name || isReserved(name) || uuids[name] && name != s.ID:
				id, name = uuid, uuid
				b.warn(fmt.Sprintf("cloud %s, region %s: %q cannot be the name of a host, so that server goes by %s; rename it", s.Cloud, s.Region, s.Name, uuid))
			case plugin.InventoryHostname == "uuid":
				id, name = uuid, uuid
			case len(serversNamed[name]) > 1:
				id = uuid
			}
			b.addServer(s, id, name, l.State == RegionStale, plugin)
			b.origins[l.String()] = append(b.origins[l.String()], id)
			for _, key := range []string{name, uuid} {
				if !slices.Contains(b.servers[key], id) {
					b.servers[key] = append(b.servers[key], id)
				}
			}
		}
	}
}

func (b *builder) addServer(s *clouds.Server, id, name string, stale bool, plugin *openstackFile) {
	told := *s
	if b.withoutClaims {
		told.Metadata, told.Tags = nil, nil
	}
	// Two entries of clouds.yaml may list one server. The first fresh listing describes it.
	h := b.addHost(id, name)
	if h.Server == nil || h.Stale && !stale {
		h.Server, h.Stale, h.listedBy = s, stale, plugin.pos.File
		vars := map[string]any{"openstack": told.Vars()}
		if s.Address != "" {
			vars["ansible_host"] = s.Address
		}
		if plugin.UseNames && isHostName(s.Name) && !isReserved(s.Name) {
			vars["ansible_host"] = s.Name
		}
		b.hostVars[id] = []map[string]any{vars}
	}
	for _, alias := range append([]string{s.ID, s.Name, s.PublicV4, s.PublicV6}, s.Addresses...) {
		b.graph.AddAlias(id, alias)
	}
	join := func(source string, names ...string) {
		for _, group := range names {
			group = sanitize(group)
			if group != "" && !isReserved(group) {
				b.define(group)
				b.graph.Join(id, group, source)
			}
		}
	}
	placed, claimed := told.Groups()
	switch {
	case !plugin.LegacyGroups:
		placed, claimed = nil, nil
	case plugin.InventoryHostname == "uuid":
		placed = append(placed, s.Name)
	}
	join(fmt.Sprintf("cloud %s, region %s", s.Cloud, s.Region), placed...)
	join("the server's metadata or tags", claimed...)
	if id != name && !b.withoutClaims {
		join("the name that it shares", name)
	}
}
