package inventory

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"bridge/lab/cloud"
)

// pluginSite has a cloud lab with the servers web and old, a cloud other with
// the server far, a static host, and a file for the plugin with some options.
func pluginSite(t *testing.T, options string) *testSite {
	lab, other := cloud.Start("east"), cloud.Start("west")
	t.Cleanup(lab.Close)
	t.Cleanup(other.Close)
	lab.Add(cloud.Server{ID: "u1", Name: "web", Address: "198.51.100.1", Metadata: map[string]string{"role": "web"}})
	lab.Add(cloud.Server{ID: "u2", Name: "old", Address: "198.51.100.2"})
	other.Add(cloud.Server{ID: "u3", Name: "far", Address: "198.51.100.3"})
	t.Setenv("OS_CLIENT_SECURE_FILE", os.DevNull)
	t.Setenv("OS_AUTH_URL", "")
	s := siteWith(t, "hosts", "static", "openstack.yaml", "plugin: openstack.cloud.openstack\nclouds_yaml_path: [gone.yaml, c.yaml]\n"+options)
	s.write("c.yaml", "clouds:\n"+lab.Entry("lab")+other.Entry("other"))
	return s
}

func TestTheOpenStackPluginsFile(t *testing.T) {
	s := pluginSite(t, `only_clouds: [lab]
expand_hostvars: true
cache: true
compose: {ansible_user: "'ubuntu'"}
keyed_groups: [{key: openstack.metadata.role, prefix: role}]
groups: {disabled: openstack.metadata.role is not defined}
`)
	inv := s.load()
	s.equal(s.selected(inv, "lab_east"), []string{"web", "old"})
	s.equal(len(inv.Hosts()), 3)
	s.equal(s.selected(inv, "role_web"), []string{"web"})
	s.equal(s.disabled(inv), "old")
	s.equal([]string{inv.Host("web").Var("ansible_user"), inv.Host("static").Var("ansible_user")}, []string{"ubuntu", ""})
	s.equal(inv.Clouds().Secrets, []string{cloud.Password})
	s.equal(s.warned(), "")

	s.write("second.yaml", "plugin: openstack\nclouds_yaml_path: c.yaml\nonly_clouds: other\nuse_names: true\nlegacy_groups: false")
	s.opts.Sources = append(s.opts.Sources, "second.yaml")
	far := s.load().Host("far")
	s.equal([]any{far.Address, far.Groups}, []any{"far", []string{"all", "ungrouped"}})

	s.write("openstack.yaml", "plugin: openstack\nclouds_yaml_path: c.yaml\ninventory_hostname: uuid")
	inv, err := inv.Reload()
	s.check(err)
	s.equal(s.selected(inv, "all:!static"), []string{"u1", "u2", "u3"})
	s.equal(s.selected(inv, "web"), []string{"u1"})
	_, err = s.try()
	s.contains(fmt.Sprint(err), "openstack.yaml lists cloud other, region west too")
}

// These are the hosts of openstack.cloud 2.
func TestWhichServersThePluginLists(t *testing.T) {
	wide := cloud.Start("east", "west")
	t.Cleanup(wide.Close)
	wide.Add(cloud.Server{Name: "first", Address: "198.51.100.1"})
	wide.Add(cloud.Server{Name: "second", Address: "198.51.100.2", Region: "west"})
	wide.Add(cloud.Server{Name: "unplugged"})
	for options, want := range map[string][]string{
		"": {"first", "second"}, "only_clouds: [wide]": {"first"}, "show_all: true": {"first", "second", "unplugged"},
	} {
		s := pluginSite(t, options)
		s.write("c.yaml", "clouds:\n"+wide.Entry("wide"))
		s.equal(slices.Sorted(slices.Values(s.selected(s.load(), "wide"))), want)
		s.equal(strings.Contains(s.warned(), "region west is left out"), len(want) == 1)
	}
}

func TestThePluginsOptionsThatAreRefused(t *testing.T) {
	for options, want := range map[string]string{
		"server_filters: {status: ACTIVE}":            `openstack.yaml:3: unknown key "server_filters"`,
		"keyed_group: []":                             `did you mean "keyed_groups"`,
		"only_cloud: [lab]":                           `did you mean "only_clouds"`,
		"only_clouds: [lba]":                          `no cloud "lba"`,
		"inventory_hostname: id":                      "use name or uuid",
		"groups: {off: openstack.vm_state == 'x'}":    "uses openstack.vm_state, which bridge does not have",
		"compose: {at: \"openstack['launched_at']\"}": "uses openstack.launched_at",
	} {
		s := pluginSite(t, options)
		_, err := s.try()
		s.contains(fmt.Sprint(err), want)
	}
	s := pluginSite(t, "only_clouds: [lab]")
	s.opts.CloudOptions.Clouds = []string{"other"}
	_, err := s.try()
	s.contains(fmt.Sprint(err), "keep one of the two lists")
}
