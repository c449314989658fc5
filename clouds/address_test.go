package clouds

import (
	"encoding/json"
	"net/netip"
	"strings"
	"testing"
)

func TestAddressRules(t *testing.T) {
	networks := []neutronNetwork{{ID: "1", Name: "a"}, {ID: "2", Name: "b"}, {Name: "ext", External: true}, {Name: "provider", Physical: "physnet"}}
	// An address is NETWORK,ADDRESS and maybe ,TYPE,MAC.
	for _, test := range []struct {
		name, settings, access, ips string
		routesIPv6                  bool
		want                        string
	}{
		{name: "none"},
		{name: "only private", ips: "a,10.0.0.1", want: "10.0.0.1"},
		{name: "only private, on an unknown network", ips: "x,10.0.0.1", want: "10.0.0.1"},
		{name: "only IPv6", ips: "a,2001:db8::1", want: "2001:db8::1"},
		{name: "only IPv6, forbidden", settings: "force_ipv4: yes", ips: "a,2001:db8::1"},
		{name: "floating", ips: "a,10.0.0.1 a,192.0.2.1,floating,m", want: "192.0.2.1"},
		{name: "access", access: "192.0.2.9", ips: "a,192.0.2.1,floating,m", want: "192.0.2.9"},
		{name: "external beats floating", ips: "a,192.0.2.1,floating,m ext,192.0.2.2", want: "192.0.2.2"},
		{name: "provider network", ips: "a,10.0.0.1 provider,10.9.0.1", want: "10.9.0.1"},
		{name: "called public", ips: "a,10.0.0.1 public,10.9.0.1", want: "10.9.0.1"},
		{name: "outside the private ranges", ips: "a,10.0.0.1 b,100.64.0.1", want: "100.64.0.1"},
		{name: "configured external", settings: "networks: [{name: b, routes_externally: true}]", ips: "a,10.0.0.1 b,10.0.1.1", want: "10.0.1.1"},
		{name: "configured by ID", settings: "networks: [{name: 2, routes-ipv4-externally: true}]", ips: "a,10.0.0.1 b,10.0.1.1", want: "10.0.1.1"},
		{name: "configured internal", settings: "networks: [{name: ext}]", ips: "ext,10.9.0.1 a,192.0.2.1,floating,m", want: "192.0.2.1"},
		{name: "the older setting", settings: "external_network: b", ips: "ext,192.0.2.1 b,10.0.1.1", want: "10.0.1.1"},
		{name: "private", settings: "private: true", ips: "a,192.0.2.1,floating,m a,10.0.0.1,fixed,m a,2001:db8::1", routesIPv6: true, want: "10.0.0.1"},
		{name: "private, behind the floating one", settings: "private: true", ips: "a,10.0.0.1,fixed,m b,10.0.1.1,fixed,n b,192.0.2.1,floating,n", want: "10.0.1.1"},
		{name: "private, with none", settings: "private: true", ips: "ext,192.0.2.1", want: "192.0.2.1"},
		{name: "default beats private", settings: "private: true, networks: [{name: b, default_interface: true}]", ips: "a,10.0.0.1 b,2001:db8::1 b,10.0.1.1", want: "10.0.1.1"},
		{name: "default, by IPv6", settings: "networks: [{name: b, default_interface: true}]", ips: "a,2001:db8::2 b,10.0.1.1 b,2001:db8::1", routesIPv6: true, want: "2001:db8::1"},
		{name: "IPv6 with a route", ips: "ext,192.0.2.5 ext,2001:db8::5", routesIPv6: true, want: "2001:db8::5"},
		{name: "IPv6 without one", ips: "ext,2001:db8::5 ext,192.0.2.5", want: "192.0.2.5"},
		{name: "force_ipv4", settings: "force_ipv4: true", ips: "ext,2001:db8::5 ext,192.0.2.5", routesIPv6: true, want: "192.0.2.5"},
		{name: "prefer_ipv6", settings: "prefer_ipv6: false", ips: "ext,2001:db8::5 ext,192.0.2.5", routesIPv6: true, want: "192.0.2.5"},
		{name: "access to the bastion", access: "127.0.0.1", ips: "a,10.0.0.1", want: "10.0.0.1"},
		{name: "access to it in disguise", access: "::ffff:127.0.0.1", ips: "a,0.0.0.0 a,::1 a,fe80::1"},
		{name: "not an address", access: "localhost", ips: "a,$(id) a,-oProxyCommand=x"},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := load(t, "clouds: {c: {"+login+", "+test.settings+"}}").Regions[0]
			book := addressBook{addressRules: resolved(t, r).addressRules, routesIPv6: test.routesIPv6}
			must(t, book.sort(networks))
			n := novaServer{AccessIPv4: test.access}
			for ip := range strings.FieldsSeq(test.ips) {
				f := strings.Split(ip+",,", ",")
				n.Addresses = append(n.Addresses, IP{f[0], f[1], f[2], f[3]})
			}
			var s Server
			book.assign(&s, &n)
			equal(t, s.Address, test.want)
		})
	}
}

func FuzzNovaServer(f *testing.F) {
	f.Add(`{"accessIPv4": "192.0.2.1", "image": "", "addresses": {"b": [{"addr": "10.0.0.1"}], "a": [{"addr": "2001:db8::1", "OS-EXT-IPS:type": "fixed"}]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var n novaServer
		if json.Unmarshal([]byte(text), &n) != nil {
			return
		}
		var s Server
		(&addressBook{addressRules: addressRules{PreferIPv6: true, UseExternal: true, UseInternal: true}}).assign(&s, &n)
		if ip, err := netip.ParseAddr(s.Address); s.Address != "" && (err != nil || ip.IsLoopback()) {
			t.Errorf("the address is %q", s.Address)
		}
	})
}
