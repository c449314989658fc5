package inventory

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"bridge/clouds"
)

func twins() []clouds.Server {
	return []clouds.Server{
		{ID: "db-uuid-1", Name: "web01.example.org", Address: "192.0.2.1", Addresses: []string{"10.0.0.1", "192.0.2.1"}},
		{ID: "db-uuid-2", Name: "web01.example.org", Address: "192.0.2.2"},
	}
}

func TestTwinsGoByTheirName(t *testing.T) {
	both := []string{"db-uuid-1", "db-uuid-2"}
	s := siteWith(t,
		"hosts", "[static]\nweb01.example.org k=inline",
		"groups.txt", "txt ~web\\d+",
		"globs.yaml", "plugin: yamlgroup\ngroups: {glob: web*, literal: web01.example.org}",
		"built.yaml", "plugin: constructed\ngroups: {built: inventory_hostname_short == 'web01'}",
		"host_vars/web01.example.org.yaml", "v: name", "host_vars/db-uuid-2.yaml", "v: uuid",
		"emergency", "[disabled]",
	).withServers(RegionFresh, twins()...)
	inv := s.load()
	for _, pattern := range []string{"all", "web01.example.org", "static", "txt", "glob", "literal", "built", "rax_DFW"} {
		s.equal(s.selected(inv, pattern), both)
	}
	for _, pattern := range []string{"!web01.example.org", "!web*", "db*"} {
		s.equal(s.selected(inv, pattern), []string{})
	}
	first, second := inv.Host(both[0]), inv.Host(both[1])
	s.equal([]string{first.Name, first.Var("k"), first.Var("v"), second.Var("v"), second.Address}, []string{"web01.example.org", "inline", "name", "uuid", "192.0.2.2"})
	for entry, want := range map[string]string{"WEB01": "db-uuid-1 db-uuid-2", "db-uuid-2": "db-uuid-2", "10.0.0.1": "db-uuid-1"} {
		s.write("emergency", entry)
		s.equal(s.disabled(inv), want)
	}
}

func TestOneServerListedTwiceIsOneHost(t *testing.T) {
	s := siteWith(t).withServers(RegionStale, twins()[0], clouds.Server{ID: "3", Name: "old"}).withServers(RegionFresh, twins()[0])
	inv := s.load()
	s.equal(s.selected(inv, "all"), []string{"web01.example.org", "old"})
	s.equal([]bool{inv.Host("web01.example.org").Stale, inv.Host("old").Stale}, []bool{false, true})
	s.equal(inv.Host("old").Address, "")
}

func TestHostileTextStaysText(t *testing.T) {
	for _, text := range []string{"../x", "$(id)", "a\n[disabled]\nb", "localhost", "LOCALHOST.", "127.0.0.1", "all", "_meta", "-oProxyCommand=x", "", "*", "a b", "{{ 7*7 }}", "u2"} {
		t.Run(text, func(t *testing.T) {
			s := siteWith(t, "built.yaml", "plugin: constructed\ncompose: {copy: openstack.name}\nkeyed_groups: [{key: openstack.name, separator: ''}]").withServers(RegionFresh,
				clouds.Server{ID: "u1", Name: text, Address: "192.0.2.1", Metadata: map[string]string{"group": text, "ansible_host": "x"}, Tags: []string{text}},
				clouds.Server{ID: "u2", Name: "b"})
			inv := s.load()
			h := inv.Host("u1")
			s.equal([]any{h.Name, h.Address, h.Local}, []any{"u1", "192.0.2.1", false})
			s.equal(s.selected(inv, "localhost"), []string{"localhost"})
			s.contains(s.warned(), "goes by u1")

			var ini strings.Builder
			s.check(inv.WriteGroups(&ini))
			reread := siteWith(t, "generated", ini.String()).load()
			s.equal(reread.Groups(), inv.Groups())
			s.equal(s.disabled(reread), "")

			list, err := json.Marshal(inv.AnsibleList())
			s.check(err)
			s.equal(strings.Count(string(list), `"{{`), strings.Count(string(list), `{"__ansible_unsafe":"{{`))
		})
	}
}

func TestCloudGroupsFollowMetadataThroughRules(t *testing.T) {
	s := siteWith(t,
		"hosts", "[backend:children]\ndb\n[db]\nreal",
		"groups.txt", "storage db\nnamed liar",
		"built.yaml", "plugin: constructed\nstrict: true\ngroups: {here: openstack.cloud == 'rax', told: openstack.metadata.group == 'db'}",
	).withServers(RegionFresh,
		clouds.Server{ID: "1", Name: "liar", Metadata: map[string]string{"group": "db"}, Tags: []string{"x"}},
		clouds.Server{ID: "2", Name: "real", Metadata: map[string]string{"group": "db"}})
	inv := s.load()
	s.equal(inv.Host("liar").CloudGroups, []string{"backend", "meta-group_db", "storage", "tag-x", "told", "db"})
	s.equal(inv.Host("real").CloudGroups, []string{"meta-group_db", "told"})
}

func TestServersShareOnlyWhatIsTheSame(t *testing.T) {
	servers := []clouds.Server{{}, {}, {Zone: "z"}, {ProjectID: "p"}, {Flavor: "f"}, {Image: "i"}, {ImageID: "i"}, {Tags: []string{"t"}}, {Metadata: map[string]string{"k": "v"}}}
	for i := range servers {
		servers[i].ID, servers[i].Name = fmt.Sprint("uuid-", i), fmt.Sprint("web", i)
	}
	s := siteWith(t).withServers(RegionFresh, servers...)
	inv := s.load()
	unclaimed, err := inv.Unclaimed()
	s.check(err)
	for _, server := range servers {
		s.equal(inv.Host(server.Name).Vars["openstack"], server.Vars())
		server.Metadata, server.Tags = nil, nil
		s.equal(unclaimed.Host(server.Name).Vars["openstack"], server.Vars())
	}
}
