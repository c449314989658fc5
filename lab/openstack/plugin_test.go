//go:build openstack

package openstack

import (
	"strings"
	"testing"
)

func TestThePluginsFileListsAllProjects(t *testing.T) {
	s := newSite(t)
	t.Cleanup(func() { sdk(t, nil, `demo.delete_server('plugin-guest', wait=True)`) })
	var address string
	sdk(t, &address, `
server = demo.create_server('plugin-guest', image='tiny', flavor='m1.tiny', network='private', auto_ip=False, wait=True)
print(json.dumps(server.private_v4))`)
	s.write("bridge.yaml", "inventory: {sources: [openstack.yaml]}\nstate_dir: state\nlog_dir: logs\n")
	const file = "plugin: openstack.cloud.openstack\nclouds_yaml_path: [clouds.yaml]\nonly_clouds: [admin]\nprivate: true\n"
	s.write("openstack.yaml", file)
	hosts, _ := s.bridge(0, "hosts")
	equal(t, strings.Contains(hosts, "plugin-guest"), false)
	s.write("openstack.yaml", file+"all_projects: true\n")
	explained, _ := s.bridge(0, "explain", "plugin-guest")
	contains(t, explained, address+": its private address")
}
