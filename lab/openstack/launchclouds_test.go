//go:build openstack

package openstack

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"bridge/internal/record"
)

// launchClouds reconciles a layout, and returns the record and its resources, each
// as "cloud: name: status".
func (s *site) launchClouds(code int, layout string, flags ...string) (run record.Run, resources []string) {
	s.t.Helper()
	s.write("layout.yaml", layout)
	out, _ := s.bridge(code, append([]string{"launch-clouds", "layout.yaml", "--json"}, flags...)...)
	must(s.t, json.Unmarshal([]byte(out), &run))
	for _, h := range run.Hosts {
		for _, r := range h.Resources {
			resources = append(resources, fmt.Sprintf("%s: %s: %s", h.Host, r.Name, r.Status))
		}
	}
	return run, resources
}

// layoutWitness prints what openstacksdk finds of testdata/layout.yaml.
const layoutWitness = `
ours = lambda things: sorted((t for t in things if t.name.startswith('lay-')), key=lambda t: t.name)
i, n, found = admin.identity, demo.network, []
for p in ours(i.projects()):
    grants = i.role_assignments_filter(project=p.id, user=i.find_user('demo').id)
    found.append(f'project {p.name} {p.description} {p.domain_id} {[g.name for g in grants]}')
found += [f'role {r.name}' for r in ours(i.roles())]
found += [f'flavor {f.name} {f.ram} {f.vcpus} {f.disk}' for f in ours(admin.compute.flavors())]
for c in admin, demo:
    found += [f'keypair {k.name} {k.public_key.count("ssh-ed25519")}' for k in ours(c.compute.keypairs())]
    for g in ours(c.network.security_groups(project_id=c.current_project_id)):
        found.append(f'group {g.name} {g.description}')
        found += sorted(f"{r['direction']} {r['ethertype']} {r['protocol']} {r['port_range_min']} {r['remote_group_id'] == g.id}" for r in g.security_group_rules)
found += [f'network {x.name}' for x in ours(n.networks())]
found += [f'subnet {x.name} {x.cidr} {n.get_network(x.network_id).name}' for x in ours(n.subnets())]
for r in ours(n.routers()):
    inside = [p.fixed_ips[0]['ip_address'] for p in n.ports(device_id=r.id, device_owner='network:router_interface')]
    found.append(f"router {r.name} {n.get_network(r.external_gateway_info['network_id']).name} {inside}")
found += [f'image {m.name} {m.status} {m.disk_format} {m.size}' for m in ours(demo.image.images())]
print(json.dumps(found))`

func TestLaunchCloudsLifeCycle(t *testing.T) {
	s := newSite(t)
	downloads := 0
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		downloads++
		_, _ = io.WriteString(w, strings.Repeat("d", 4096))
	}))
	defer web.Close()
	s.write("disk.img", strings.Repeat("f", 2048))
	text, err := os.ReadFile("testdata/layout.yaml")
	must(t, err)
	layout := func(state string) string {
		return strings.NewReplacer("STATE", state, "URL", web.URL).Replace(string(text))
	}
	witness := func() (found []string) {
		sdk(t, &found, layoutWitness)
		return found
	}
	t.Cleanup(func() { s.launchClouds(0, layout("absent")) })

	_, plan := s.launchClouds(0, layout("present"), "--noop")
	equal(t, witness(), []string{})
	equal(t, downloads, 0)
	run, done := s.launchClouds(0, layout("present"))
	equal(t, len(done), 21)
	equal(t, strings.ReplaceAll(strings.Join(plan, "\n"), "would-change", "changed"), strings.Join(done, "\n"))
	var want []string
	want = append(want, "project lay-project For the layout default ['lay-role']", "role lay-role", "flavor lay-flavor 768 2 3")
	for range 2 {
		want = append(want, "keypair lay-keys 2", "group lay-group For the layout",
			"egress IPv4 None None False", "ingress IPv4 tcp 22 False", "ingress IPv4 udp None True", "ingress IPv6 ipv6-icmp None False")
	}
	equal(t, witness(), append(want, "network lay-network", "subnet lay-subnet 10.9.0.0/24 lay-network",
		"router lay-router public ['10.9.0.1']", "image lay-download active raw 4096", "image lay-file active raw 2048"))
	stored, err := record.Load(s.path("logs/latest"))
	must(t, err)
	equal(t, stored, &run)
	contains(t, s.read("logs/latest/run.log"), "demo-one: network lay-network: created")

	_, done = s.launchClouds(0, layout("present"))
	equal(t, done, nil)
	equal(t, downloads, 1)

	// Descriptions change in place. Nothing else can, and it is left as it is.
	s.write("disk.img", strings.Repeat("g", 2048))
	edit := strings.NewReplacer("For the layout", "Reworded", "ram: 768", "ram: 1024", "10.9.0.0", "10.8.0.0", "AAAAIAEB", "AAAAIAIB")
	run, done = s.launchClouds(2, edit.Replace(layout("present")))
	equal(t, done, []string{
		"admin: project lay-project: changed", "admin: flavor lay-flavor: failed", "admin: keypair lay-keys: failed", "admin: security group lay-group: changed",
		"demo-one: keypair lay-keys: failed", "demo-one: security group lay-group: changed", "demo-one: subnet lay-subnet: failed", "demo-one: image lay-file: failed",
	})
	contains(t, run.Hosts[0].Reason, "the cloud has ram 768, vcpus 2, disk 3", "cannot be changed in place")
	contains(t, strings.Join(witness(), "\n"), "project lay-project Reworded", "group lay-group Reworded", "lay-flavor 768", "10.9.0.0/24")

	_, done = s.launchClouds(0, layout("absent"))
	equal(t, len(done), 19)
	equal(t, witness(), []string{})
	_, done = s.launchClouds(0, layout("absent"))
	equal(t, done, nil)
	if _, err := os.Stat(s.path("state")); err == nil {
		t.Error("launch-clouds touched the inventory's cache")
	}
}

func TestLaunchCloudsRefusals(t *testing.T) {
	s := newSite(t)
	t.Cleanup(func() {
		sdk(t, nil, `
n = demo.network
for p in list(n.ports(name='ref-port')): n.delete_port(p)
for r in list(n.routers(name='ref-router')):
    for p in list(n.ports(device_id=r.id, device_owner='network:router_interface')): n.remove_interface_from_router(r, port_id=p.id)
    n.delete_router(r)
for x in list(n.networks()):
    if x.name.startswith('ref-'): n.delete_network(x)
for m in list(demo.image.images(name='ref-image')): demo.image.delete_image(m)`)
	})
	sdk(t, nil, `
n = demo.network
for _ in 1, 2: n.create_network(name='ref-twin')
net = n.create_network(name='ref-net')
used = n.create_subnet(name='ref-used', network_id=net.id, ip_version=4, cidr='10.7.0.0/24')
n.create_port(name='ref-port', network_id=net.id)
idle = n.create_subnet(name='ref-idle', network_id=net.id, ip_version=4, cidr='10.7.1.0/24')
router = n.create_router(name='ref-router')
for subnet in used, idle: n.add_interface_to_router(router, subnet_id=subnet.id)
demo.image.post('/images', json=dict(name='ref-image', disk_format='raw', container_format='bare'))`)
	s.write("disk.img", "data")
	s.write("all-clouds.yaml", s.read("clouds.yaml")+`  locked:
    auth: {auth_url: "http://127.0.0.1:5000/v3", username: demo, password: not-the-password, project_name: demo, domain_name: Default}
`)
	run, done := s.launchClouds(2, `
clouds:
  - {name: locked, networks: [{name: ref-never}]}
  - {name: unlisted}
  - name: admin
    roles: [{name: Member}, {name: READER, state: absent}]
    networks: [{name: ref-net, state: absent}]
  - name: demo
    flavors: [{name: ref-flavor, ram: 1, vcpus: 1}, {name: m1.tiny, state: absent}]
    networks: [{name: ref-twin, state: absent}]
    subnets: [{name: ref-used, state: absent}, {name: ref-idle, state: absent}]
    routers: [{name: ref-router, network: public}]
    images: [{name: ref-image, filename: disk.img}]
`, "--clouds-file", "all-clouds.yaml")
	var statuses []string
	for _, h := range run.Hosts {
		statuses = append(statuses, string(h.Status))
	}
	equal(t, statuses, []string{"unreachable", "failed", "unchanged", "failed"})
	equal(t, done, []string{
		"demo: flavor ref-flavor: failed", "demo: router ref-router: changed", "demo: image ref-image: changed",
		"demo: subnet ref-idle: changed", "demo: subnet ref-used: failed", "demo: network ref-twin: failed", "demo: flavor m1.tiny: blocked",
	})
	contains(t, s.read("logs/latest/run.log"), "403 Forbidden: Policy", `2 networks are called "ref-twin"`, "still has an address in it")
	var left []string
	sdk(t, &left, `
n = demo.network
ports = n.ports(device_id=n.find_router('ref-router').id, device_owner='network:router_interface')
print(json.dumps(sorted(x.name for x in n.networks() if x.name.startswith('ref-')) + [p.fixed_ips[0]['ip_address'] for p in ports]))`)
	equal(t, left, []string{"ref-net", "ref-twin", "ref-twin", "10.7.0.1"})
}
