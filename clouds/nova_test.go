package clouds

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"golang.org/x/crypto/ssh"
)

func addresses(servers []Server) string {
	var list []string
	for _, s := range servers {
		list = append(list, s.Name+"="+s.Address)
	}
	return strings.Join(list, " ")
}

func TestServers(t *testing.T) {
	f := newFake(t)
	servers, err := f.region("").Servers(t.Context())
	must(t, err)
	equal(t, addresses(servers), "stopped=10.0.0.64 nonet= dual=10.1.0.189 twin=10.0.0.235 twin=10.0.0.194 web01.example.org=198.51.100.81")
	equal(t, []bool{servers[0].Stopped(), servers[1].Stopped()}, []bool{true, false})
	web := servers[5]
	placed, claimed := web.Groups()
	equal(t, placed, []string{"lab", "RegionOne", "lab_RegionOne", "instance-" + webID, "flavor-m1.tiny", "image-tiny", "nova", "RegionOne_nova", "lab_RegionOne_nova"})
	equal(t, claimed, []string{"web", "a", "b", "meta-ansible_user_debian", "meta-group_web", "meta-groups_a, b", "tag-prod", "tag-web"})
	equal(t, web.Addresses, []string{"10.0.0.28", "198.51.100.81"})

	var saved Server
	text, err := json.Marshal(web)
	must(t, err)
	must(t, json.Unmarshal(text, &saved))
	equal(t, saved.Vars(), web.Vars())
	equal[any](t, web.Vars()["private_v4"], "10.0.0.28")
}

func TestListingNeverShrinks(t *testing.T) {
	later := func(code int, body string) func(*fake) {
		return func(f *fake) {
			f.on(listing, answer(code, body))
			f.first(1, listing, f.page)
		}
	}
	down := func(route string) func(*fake) { return func(f *fake) { f.on(route, answer(500, "")) } }
	for want, fault := range map[string]func(*fake){
		"answered 500":                   later(500, ""),
		"page 2 of the servers answered": later(404, ""),
		"is not a list of servers":       later(200, `{"servers": null}`),
		"page 2 is not":                  later(200, "{}"),
		"invalid character":              later(200, "<html>"),
		"unexpected EOF":                 later(200, `{"servers": [{"id": "1"`),
		"broken link":                    later(200, `{"servers": [], "servers_links": 7}`),
		"circle":                         later(200, `{"servers": [], "servers_links": [{"rel": "next", "href": "?marker=1"}]}`),
		"cells is down":                  later(200, `{"servers": [{"id": "1", "status": "UNKNOWN"}]}`),
		"cannot reach Nova":              down("GET /nova/v2.1/"),
		"cannot list networks":           down("GET /neutron/v2.0/networks"),
		"cannot list floating IPs":       down("GET /neutron/v2.0/floatingips"),
		"networks answered 401":          func(f *fake) { f.on("GET /neutron/v2.0/networks", answer(401, "")) },
		"cannot list images":             down("GET /glance/v2/images"),
	} {
		t.Run(want, func(t *testing.T) {
			f := newFake(t)
			fault(f)
			servers, err := f.region("").Servers(t.Context())
			fails(t, err, want)
			equal(t, len(servers), 0)
		})
	}
}

func TestServicesThatAreNotNeeded(t *testing.T) {
	for settings, code := range map[string]int{"": 403, "has_network: false, expand_hostvars: false": 500} {
		f := newFake(t)
		for _, route := range []string{"GET /neutron/v2.0/networks", "GET /neutron/v2.0/floatingips", "GET /glance/v2/images"} {
			f.on(route, answer(code, ""))
		}
		servers, err := f.region(settings).Servers(t.Context())
		must(t, err)
		equal(t, addresses(servers[5:]), "web01.example.org=198.51.100.81")
	}
}

func TestPagesStayOnTheEndpoint(t *testing.T) {
	f, elsewhere := newFake(t), newFake(t)
	f.on(listing, answer(200, `{"servers": [{"id": "1", "name": "a"}, {"id": "2", "name": "b"}, {"id": "3", "name": "gone", "status": "DELETED"}]}`))
	f.first(1, listing, answer(200, `{"servers": [{"id": "1", "name": "a"}], "servers_links": [{"rel": "next", "href": "`+elsewhere.URL+`/nova/v2.1/servers/detail?marker=1"}]}`))
	servers, err := f.region("").Servers(t.Context())
	must(t, err)
	equal(t, addresses(servers), "a= b=")
	equal(t, len(elsewhere.bodies(listing)), 0)
}

func TestFloatingIPThatNovaLacks(t *testing.T) {
	f := newFake(t)
	f.on("GET /neutron/v2.0/floatingips", answer(200, `{"floatingips": [
		{"floating_ip_address": "198.51.100.1", "fixed_ip_address": "10.0.0.235", "port_id": "same-address-on-another-network"},
		{"floating_ip_address": "198.51.100.2", "fixed_ip_address": "10.0.0.194", "port_id": "p"},
		{"floating_ip_address": "198.51.100.3", "fixed_ip_address": null, "port_id": null}]}`))
	f.on("GET /neutron/v2.0/ports", answer(200, `{"ports": [{"id": "p", "device_id": "ac4fa207-6021-4294-b011-60e596572a2c"}]}`))
	for settings, want := range map[string]string{"": "twin=10.0.0.235 twin=198.51.100.2", "floating_ip_source: None": "twin=10.0.0.235 twin=10.0.0.194"} {
		servers, err := f.region(settings).Servers(t.Context())
		must(t, err)
		equal(t, addresses(servers[3:5]), want)
	}
}

func TestMissingNetwork(t *testing.T) {
	_, err := newFake(t).region("networks: [{name: pubic}]").Servers(t.Context())
	fails(t, err, `clouds.yaml:1: the region has no network "pubic"; did you mean "public"?`)
}

func TestOneServer(t *testing.T) {
	f := newFake(t)
	f.on("GET /nova/v2.1/servers/1", answer(200, `{"server": {"id": "1", "status": "ERROR", "fault": {"message": "No valid host"}, "accessIPv4": "192.0.2.1", "addresses": null}}`))
	c, err := f.region("").Connect(t.Context())
	must(t, err)
	s, err := c.Server(t.Context(), "1")
	must(t, err)
	equal(t, []string{s.Address, s.Fault}, []string{"192.0.2.1", "No valid host"})
	_, err = c.Server(t.Context(), "2")
	equal(t, gophercloud.ResponseCodeIs(err, http.StatusNotFound), true)
}

func testKey(seed byte) string {
	key, _ := ssh.NewPublicKey(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize)).Public())
	return string(ssh.MarshalAuthorizedKey(key))
}

const begin, end = "-----BEGIN SSH HOST KEY KEYS-----\n", "-----END SSH HOST KEY KEYS-----\n"

func TestConsoleHostKeys(t *testing.T) {
	a, b := testKey(1), testKey(2)
	f := newFake(t)
	c, err := f.region("").Connect(t.Context())
	must(t, err)
	for log, want := range map[string]string{
		"":                                "",
		begin + a:                         "",
		a + end:                           "",
		b + begin + a + end + b:           a,
		begin + a + b + a + end:           a + b,
		begin + a + end + begin + b + end: b,
		begin + a[:30] + "[ 9.1] eth0\n" + b + end:                                            b,
		strings.ReplaceAll("\n"+begin+a+end, "\n", " root@web\r\n[  8.52] cloud-init[700]: "): a,
	} {
		reply, err := json.Marshal(map[string]string{"output": log})
		must(t, err)
		f.on("POST /nova/v2.1/servers/1/action", answer(200, string(reply)))
		keys, err := c.ConsoleHostKeys(t.Context(), "1")
		must(t, err)
		var got string
		for _, key := range keys {
			got += string(ssh.MarshalAuthorizedKey(key))
		}
		equal(t, got, want)
	}
}

func FuzzHostKeys(f *testing.F) {
	f.Add("boot\n" + begin + testKey(1) + end)
	f.Fuzz(func(t *testing.T, before string) {
		equal(t, len(hostKeys(before+begin+testKey(2)+end)), 1)
		if len(hostKeys(before)) > 0 && !strings.Contains(before, strings.TrimSpace(begin)) {
			t.Error("a key from outside the block")
		}
	})
}
