//go:build openstack

package openstack

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"bridge/clouds"
)

// seed makes more servers than two of Nova's pages hold.
const seed = `
n = demo.network
dual = n.create_network(name='inv-dual')
n.create_subnet(network_id=dual.id, ip_version=4, cidr='10.1.0.0/24')
n.create_subnet(network_id=dual.id, ip_version=6, cidr='2001:db8::/64')
private = n.find_network('private')
image, flavor = demo.get_image('tiny').id, demo.get_flavor('m1.tiny').id
def boot(name, *networks, **more):
    return demo.compute.create_server(name=name, image_id=image, flavor_id=flavor,
                                      networks=[{'uuid': x.id} for x in networks] or 'none', **more)
servers = dict(
    web=boot('inv-web.example.org', private, metadata={'group': 'web', 'groups': 'a,b'}, tags=['prod']),
    twin1=boot('inv-twin', private), twin2=boot('inv-twin', private), stopped=boot('inv-stopped', private),
    dual=boot('inv-dual', private, dual), bare=boot('inv-bare'),
    access=boot('inv-access', private, access_ipv4='198.51.100.250'),
    odd=boot('../$(id) [inv]', private, metadata={'group': 'x]\n[disabled'}))
for s in servers.values():
    demo.compute.wait_for_server(s, wait=600, interval=1)
n.create_ip(floating_network_id=n.find_network('public').id, port_id=next(n.ports(device_id=servers['web'].id)).id)
demo.compute.stop_server(servers['stopped'])
demo.compute.wait_for_server(servers['stopped'], status='SHUTOFF', wait=600, interval=1)
print(json.dumps({key: s.id for key, s in servers.items()}))
`

const unseed = `
servers = [s for s in demo.compute.servers() if 'inv' in s.name]
for s in servers:
    for port in demo.network.ports(device_id=s.id):
        for ip in demo.network.ips(port_id=port.id):
            demo.network.delete_ip(ip)
    demo.compute.delete_server(s)
for s in servers:
    demo.compute.wait_for_delete(s, wait=600, interval=1)
demo.delete_network('inv-dual')
`

// A view is what openstacksdk and bridge must agree on.
type view struct {
	Name, Status, Address, PublicV4, PublicV6, PrivateV4 string
	Groups                                               []string
}

// withFile points openstacksdk at another clouds.yaml.
const withFile = "import os\nos.environ['OS_CLIENT_CONFIG_FILE'] = %q\n"

// The zone is passed as az, where the SDK's grouping looks and its servers have nothing.
const witness = withFile + `
from openstack.cloud import meta
c = openstack.connect('demo')
print(json.dumps({s.id: dict(
    Name=s.name, Status=s.status, Address=s.interface_ip, PublicV4=s.public_v4, PublicV6=s.public_v6, PrivateV4=s.private_v4,
    Groups=meta.get_groups_from_server(c, s, dict(c.get_openstack_vars(s), az=s.availability_zone))
    + ['tag-' + tag for tag in s.tags],
) for s in c.list_servers()}))
`

func TestInventory(t *testing.T) {
	var ids map[string]string
	t.Cleanup(func() { sdk(t, nil, unseed) })
	sdk(t, &ids, seed)

	for name, settings := range map[string]string{
		"defaults":          "",
		"private":           "private: true",
		"force_ipv4":        "force_ipv4: true",
		"routes_externally": "networks: [{name: inv-dual, routes_externally: true}]",
		"default_interface": "networks: [{name: inv-dual, default_interface: true}]",
	} {
		t.Run("the same as openstacksdk with "+name, func(t *testing.T) {
			s := newSite(t)
			s.write("clouds.yaml", s.read("clouds.yaml")+"    "+settings+"\n")
			var want map[string]view
			sdk(t, &want, fmt.Sprintf(witness, s.path("clouds.yaml")))
			for id, v := range want {
				if v.Address == "" { // the one difference, and a deliberate one
					v.Address = v.PrivateV4
				}
				slices.Sort(v.Groups)
				want[id] = v
			}
			got := map[string]view{}
			for _, server := range servers(t, s.path("clouds.yaml")) {
				groups := slices.Concat(server.Groups())
				slices.Sort(groups)
				got[server.ID] = view{server.Name, server.Status, server.Address, server.PublicV4, server.PublicV6, server.PrivateV4, groups}
			}
			equal(t, len(got) >= len(ids), true)
			equal(t, got, want)
		})
	}

	s := newSite(t)
	hosts := func(pattern string) []string {
		out, _ := s.bridge(0, "hosts", pattern)
		return slices.Sorted(strings.FieldsSeq(out))
	}
	equal(t, hosts("inv-twin"), slices.Sorted(slices.Values([]string{ids["twin1"], ids["twin2"]})))
	equal(t, hosts("web:&tag-prod:&flavor-m1.tiny:&image-tiny:&demo_RegionOne_nova"), []string{"inv-web.example.org"})
	equal(t, hosts("instance-"+ids["odd"]), []string{ids["odd"]})

	s.bridge(0, "expand-groups")
	text := s.read("generated-groups")
	contains(t, text, "[inv-twin]", "inv-stopped", ids["twin2"])
	if strings.Contains(text, "$(id)") || strings.Contains(text, "[disabled") {
		t.Errorf("a server's text got into:\n%s", text)
	}

	// A deleted server leaves every group.
	sdk(t, nil, fmt.Sprintf("demo.delete_server(%q, wait=True)", ids["twin2"]))
	s.bridge(0, "expand-groups")
	equal(t, strings.Contains(s.read("generated-groups"), ids["twin2"]), false)
	equal(t, hosts("inv-twin"), []string{"inv-twin"})

	// A refused login falls back on the last listing, floating IP and all.
	s.write("secure.yaml", "clouds: {demo: {auth: {password: not-the-password}}}")
	out, warnings := s.bridge(0, "inventory", "--host", "inv-web.example.org")
	contains(t, warnings, "stale listing", "401", "check the credentials")
	var vars map[string]any
	must(t, json.Unmarshal([]byte(out), &vars))
	contains(t, fmt.Sprint(vars["ansible_host"]), "198.51.100.")

	// Without that listing, the groups stay as they were.
	text = s.read("generated-groups")
	must(t, os.RemoveAll(s.path("state")))
	s.bridge(1, "expand-groups")
	equal(t, s.read("generated-groups"), text)
}

func region(t *testing.T, file string) *clouds.Region {
	t.Helper()
	config, err := clouds.Load(clouds.Options{File: file, Clouds: []string{"demo"}})
	must(t, err)
	return config.Regions[0]
}

func servers(t *testing.T, file string) []clouds.Server {
	t.Helper()
	list, err := region(t, file).Servers(t.Context())
	must(t, err)
	return list
}

func TestLogins(t *testing.T) {
	var known struct{ User, Project, Token, ID, Secret string }
	sdk(t, &known, `
user = demo.current_user_id
credential = demo.identity.create_application_credential(user, 'logins')
print(json.dumps(dict(User=user, Project=demo.current_project_id, Token=demo.auth_token, ID=credential.id, Secret=credential.secret)))`)
	t.Cleanup(func() {
		sdk(t, nil, fmt.Sprintf("demo.identity.delete_application_credential(%q, %q)", known.User, known.ID))
	})
	const credential = "auth_type: v3applicationcredential, application_credential_secret: "
	for name, auth := range map[string]string{
		"password":           "username: demo, password: secret, tenant_name: demo, domain_name: Default",
		"password by IDs":    "auth_type: v3password, password: secret, user_domain_id: default, user_id: " + known.User + ", project_id: " + known.Project,
		"token":              "auth_type: token, token: " + known.Token,
		"token with a scope": "auth_type: v3token, project_name: demo, token: " + known.Token,
		"credential by ID":   credential + known.Secret + ", application_credential_id: " + known.ID,
		"credential by name": credential + known.Secret + ", application_credential_name: logins, username: demo",
		"endpoint overrides": `username: demo, password: secret, project_name: demo, region_name: Elsewhere, compute_endpoint_override: "http://127.0.0.1:8774"`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.write("clouds.yaml", `clouds: {demo: {auth_url: "http://127.0.0.1:5000", `+auth+"}}")
			servers(t, s.path("clouds.yaml"))
		})
	}

	t.Run("again after the token is lost", func(t *testing.T) {
		c, err := region(t, cloudsFile).Connect(t.Context())
		must(t, err)
		nova, err := c.Compute()
		must(t, err)
		nova.SetToken("expired")
		_, err = nova.Get(t.Context(), nova.ServiceURL("servers"), nil, nil)
		must(t, err)
	})
}

// Neither side logs in, and vexxhost is left out, so no vendor is contacted.
// So are the profiles that have changed since the release that the lab has.
func TestProfilesHaveTheRegionsOfOpenstacksdk(t *testing.T) {
	var text strings.Builder
	text.WriteString("clouds:\n")
	for name := range strings.FieldsSeq(`auro betacloud bluebox catalyst conoha dreamcompute elastx entercloudsuite fuga
		ibmcloud internap limestonenetworks otc ovh rackspace switchengines unitedstack zetta`) {
		fmt.Fprintf(&text, "  %s: {profile: %[1]s, auth: {auth_url: 'http://127.0.0.1:5000', username: u, password: p}}\n", name)
	}
	s := newSite(t)
	s.write("clouds.yaml", text.String())
	var want map[string]bool
	sdk(t, &want, fmt.Sprintf(withFile+`print(json.dumps({c.name + '/' + c.region_name: True for c in openstack.config.OpenStackConfig().get_all()}))`, s.path("clouds.yaml")))
	config, err := clouds.Load(clouds.Options{File: s.path("clouds.yaml"), Offline: true})
	must(t, err)
	var got []string
	for _, r := range config.Regions {
		got = append(got, r.Cloud+"/"+r.Name)
	}
	slices.Sort(got)
	equal(t, got, slices.Sorted(maps.Keys(want)))
}
