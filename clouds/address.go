package clouds

import (
	"cmp"
	"net/netip"
	"os"
	"slices"
	"strings"

	"bridge/internal/text/textfile"
	"bridge/internal/yaml11"
)

// addressRules are the settings that choose among a server's addresses.
type addressRules struct {
	Private     bool `yaml:"private"`
	ForceIPv4   bool `yaml:"force_ipv4"`
	PreferIPv6  bool `yaml:"prefer_ipv6"`
	UseExternal bool `yaml:"use_external_network"`
	UseInternal bool `yaml:"use_internal_network"`

	networks []networkRule
}

// A networkRule is an entry of the networks setting.
type networkRule struct {
	Name       string `yaml:"name"` // or ID
	External   bool   `yaml:"routes_externally"`
	ExternalV4 *bool  `yaml:"routes_ipv4_externally"`
	Default    bool   `yaml:"default_interface"`

	pos textfile.Pos
}

func (r networkRule) names(n neutronNetwork) bool { return r.Name == n.Name || r.Name == n.ID }
func (r networkRule) external() bool              { return *cmp.Or(r.ExternalV4, &r.External) }

func (a *addressRules) readNetworks(s settings) error {
	var list struct {
		Entries []*yaml11.Node `yaml:"networks"`
	}
	if err := s.decode(&list); err != nil {
		return err
	}
	for _, entry := range list.Entries {
		rule := networkRule{pos: entry.Pos}
		keys, err := flatten("an entry of networks", entry)
		err = cmp.Or(err, keys.decode(&rule))
		if err != nil {
			return err
		}
		switch {
		case rule.Name == "":
			return entry.Errorf("an entry of networks has no name; add `name: NETWORK`")
		case rule.Default && slices.ContainsFunc(a.networks, func(r networkRule) bool { return r.Default }):
			return entry.Errorf("a second network is the default_interface; keep one")
		}
		a.networks = append(a.networks, rule)
	}
	if len(a.networks) == 0 { // openstacksdk also accepts these two older settings
		if n := s["external_network"]; n != nil {
			a.networks = append(a.networks, networkRule{Name: n.Text, External: true, Default: true, pos: n.Pos})
		}
		if n := s["internal_network"]; n != nil {
			a.networks = append(a.networks, networkRule{Name: n.Text, pos: n.Pos})
		}
	}
	return nil
}

// An addressBook applies openstacksdk's rules for one region, except that it
// probes no port. It also falls back on a private address, which openstacksdk does not.
type addressBook struct {
	addressRules
	external, internal []string // network names
	preferred          string   // the default_interface network
	routesIPv6         bool     // this machine has an IPv6 default route
	loopback           bool     // the cloud runs on this machine, so its servers may too
}

// assign fills in a server's addresses.
func (b *addressBook) assign(s *Server, n *novaServer) {
	for _, ip := range n.Addresses {
		ip.Address = b.checked(ip.Address)
		if ip.Address != "" {
			s.IPs, s.Addresses = append(s.IPs, ip), append(s.Addresses, ip.Address)
		}
	}
	access4, access6 := b.checked(n.AccessIPv4), b.checked(n.AccessIPv6)
	s.Addresses = distinct(append(s.Addresses, access4, access6))

	ips := ipList(s.IPs)
	v4, v6 := ips.where(func(ip IP) bool { return ip.version() == 4 }), ips.where(func(ip IP) bool { return ip.version() == 6 })
	if b.ForceIPv4 || !b.PreferIPv6 {
		v6, access6 = nil, ""
	}
	s.PublicV6 = cmp.Or(access6, v6.first())
	if b.UseExternal {
		s.PublicV4 = cmp.Or(access4, v4.on(b.external...), v4.where(isFloating).first(), v4.on("public"), v4.where(isPublic).first())
	}
	if b.UseInternal {
		behind := v4 // the addresses on the same port as the floating one, if there is one
		floating := v4.where(isFloating)
		if len(floating) > 0 && floating[0].MAC != "" {
			behind = v4.where(func(ip IP) bool { return ip.MAC == floating[0].MAC })
		}
		s.PrivateV4 = cmp.Or(behind.where(isFixed).on(b.internal...), behind.on(b.internal...), behind.where(isFixed).on("private"), v4.on("private"))
	}

	var order []string
	if b.preferred != "" {
		order = append(order, when(b.routesIPv6, v6.on(b.preferred)), v4.on(b.preferred))
	}
	order = append(order, when(b.Private, s.PrivateV4), when(b.routesIPv6, s.PublicV6), s.PublicV4)
	// openstacksdk stops here, so it gives no address to a server that has only a private one.
	s.Address = cmp.Or(append(order, s.PrivateV4, v4.first(), s.PublicV6)...)
}

// checked returns an address in its usual form, or "" if no server can have
// it. Anyone in the project can set accessIPv4, and must not be able to aim a
// server's secrets at this machine or at a metadata service.
func (b *addressBook) checked(text string) string {
	ip := parseIP(text)
	if ip.Zone() == "" && (ip.IsGlobalUnicast() || ip.IsLoopback() && b.loopback) {
		return ip.String()
	}
	return ""
}

func parseIP(text string) netip.Addr {
	ip, _ := netip.ParseAddr(text)
	return ip.Unmap()
}

func when(condition bool, address string) string {
	if condition {
		return address
	}
	return ""
}

type ipList []IP

func (l ipList) where(keep func(IP) bool) ipList {
	return slices.DeleteFunc(slices.Clone(l), func(ip IP) bool { return !keep(ip) })
}

// first returns the first floating address, or else the first, or "".
func (l ipList) first() string {
	if len(l) == 0 {
		return ""
	}
	return l[max(0, slices.IndexFunc(l, isFloating))].Address
}

// on returns the first address on the first of some networks that has any.
func (l ipList) on(networks ...string) string {
	for _, network := range networks {
		if here := func(ip IP) bool { return ip.Network == network }; slices.ContainsFunc(l, here) {
			return l.where(here).first()
		}
	}
	return ""
}

func isFloating(ip IP) bool { return ip.Type == "floating" }
func isFixed(ip IP) bool    { return ip.Type == "fixed" }

// reserved are the ranges that Python counts as private and Go does not.
var reserved = []netip.Prefix{
	netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("192.0.2.0/24"), netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("198.51.100.0/24"), netip.MustParsePrefix("203.0.113.0/24"), netip.MustParsePrefix("240.0.0.0/4"),
}

func isPublic(ip IP) bool {
	address := parseIP(ip.Address)
	return !address.IsPrivate() && !slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(address) })
}

// routesIPv6 reports whether this machine has a default route for IPv6.
func routesIPv6() bool {
	table, _ := os.ReadFile("/proc/net/ipv6_route") // absent if IPv6 is off
	for line := range strings.Lines(string(table)) {
		// The prefix length is second and the device last. The kernel's own
		// "unreachable" default is on lo.
		f := strings.Fields(line)
		if len(f) == 10 && f[1] == "00" && f[9] != "lo" {
			return true
		}
	}
	return false
}
