package layout

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const publicKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"

func load(t *testing.T, text string) ([]*Cloud, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "layout.yaml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(file)
}

func TestLoadJoinsProfilesInDependencyOrder(t *testing.T) {
	const text = `profiles:
  - name: security
    security_groups_rules:
      - security_group: default
        ethertype: IPv6
        remote_ip_prefix: ::/0
    keypairs:
      - name: keys
        public_key: |
          ` + publicKey + ` one

          ` + publicKey + ` two
clouds:
  - name: gra
    oscc_cloud: ovh
    region_name: GRA1
    profiles: [security, security]
    routers: [{name: edge}]
    projects: [{name: ci, domain: default}, {name: ci, domain: other}]
  - name: bare
`
	want := []string{"ovh GRA1", "project ci", "project ci in other", "keypair keys", "rule of default: ingress IPv6 any", "router edge", "bare "}
	for name, text := range map[string]string{"clean": text, "from Windows": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		all, err := load(t, text)
		if err != nil {
			t.Fatal(name, err)
		}
		var got []string
		for _, c := range all {
			got = append(got, c.Login+" "+c.Region)
			for _, e := range c.entries {
				got = append(got, e.String())
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestLoadRefuses(t *testing.T) {
	const cloud, rules = "clouds:\n- name: c\n  ", "clouds:\n- name: c\n  security_groups_rules: "
	for text, want := range map[string]string{
		"":                                 "no clouds",
		"- hosts: all":                     "not a layout",
		"cloud: []":                        `:1: unknown key "cloud"; did you mean "clouds"?`,
		"clouds: [ovh]":                    "write it as name: NAME",
		"clouds: [{region_name: a}]":       "this cloud has no name",
		"clouds: [{name: a}, {name: a}]":   `the cloud "a" is already on line 1`,
		"profiles: [{region_name: a}]":     `unknown key "region_name" in a profile`,
		cloud + "profiles: [nope]":         `:3: no profile "nope"`,
		cloud + "security_group_rules: []": `did you mean "security_groups_rules"?`,
		cloud + "roles: []\n  roles: []":   "already set on line 3",
		cloud + "roles: [admin]":           "write it as key: value",

		cloud + "projects: [{name: p}, {name: p, domain: d}]\n  user_roles: [{role: r, user: u, project: p, state: absent}]": ":4: lines 3 and 3 each have a project",

		cloud + "networks: [{name: n, shared: true}]":                     `:3: unknown key "shared"`,
		cloud + "networks: [{name: n, state: gone}]":                      "neither present nor absent",
		cloud + "networks: [{state: absent}]":                             "this network has no name",
		cloud + "networks: [{name: n}, {name: n, state: absent}]":         "a different network n from line 3",
		cloud + "flavors: [{name: f, vcpus: 1}]":                          "this flavor has no ram",
		cloud + "flavors: [{name: f, ram: 8G}]":                           "ram is not a whole number",
		cloud + "user_roles: [{role: r, user: u}]":                        "has no project",
		cloud + "subnets: [{name: s, network_name: n, cidr: 10.0.0.0}]":   "not a range of addresses",
		cloud + "images: [{name: i}]":                                     "has no filename",
		cloud + "images: [{name: i, download_image_url: /hidden}]":        "not a web address",
		cloud + "keypairs: [{name: k, public_key: BEGIN PRIVATE hidden}]": "line 1 of this public_key is not a public key",

		cloud + "subnets: [{name: s, state: absent}]\n  routers: [{name: r, interfaces: [s]}]": ":4: router r needs subnet s, which line 3 marks absent",

		rules + "[{protocol: tcp}]":                                "has no security_group",
		rules + "[{direction: in}]":                                "use ingress or egress",
		rules + "[{ethertype: IPv4, remote_ip_prefix: '::/0'}]":    "::/0 is not IPv4",
		rules + "[{remote_group: g, remote_ip_prefix: 192.0.2.1}]": "make it two rules",
		rules + "[{port_range_min: 22, port_range_max: 22}]":       "ports and no protocol",
		rules + "[{protocol: tcp, port_range_min: 22}]":            "half a range",
		rules + "[{protocol: tcp, port_range_min: 70000}]":         "not a port",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestRulesMatchByMeaning(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"protocol: 6", "protocol: TCP", true},
		{"protocol: any", "remote_ip_prefix: 0.0.0.0/0", true},
		{"protocol: icmp, ethertype: ipv6", "protocol: 58, remote_ip_prefix: '::/0'", true},
		{"protocol: udp, port_range_min: 1, port_range_max: 65535", "protocol: udp, port_range_min: -1, port_range_max: -1", true},
		{"remote_ip_prefix: 192.0.2.7", "remote_ip_prefix: 192.0.2.7/32", true},
		{"remote_ip_prefix: 192.0.2.7/24", "remote_ip_prefix: 192.0.2.0/24", true},
		{"protocol: icmp, port_range_min: 3", "protocol: icmp, port_range_min: 3, port_range_max: 3", false},
		{"protocol: icmp, port_range_min: 0", "protocol: icmp", false},
		{"remote_group: g", "remote_ip_prefix: 0.0.0.0/0", false},
		{"direction: egress", "direction: ingress", false},
	} {
		all, err := load(t, "clouds:\n- {name: a, security_groups_rules: {security_group: g, "+c.a+"}}\n- {name: b, security_groups_rules: {security_group: g, "+c.b+"}}")
		if err != nil {
			t.Fatal(err)
		}
		if a, b := all[0].entries[0].String(), all[1].entries[0].String(); (a == b) != c.same {
			t.Errorf("%s is %q, and %s is %q", c.a, a, c.b, b)
		}
	}
}
