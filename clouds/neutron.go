package clouds

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"bridge/internal/text/suggest"
)

type neutronNetwork struct {
	ID, Name string
	External bool   `json:"router:external"`
	Physical string `json:"provider:physical_network"`
}

// addressBook sorts the region's networks into external and internal ones.
func (c *Connection) addressBook(ctx context.Context) (*addressBook, error) {
	book := &addressBook{addressRules: c.spec.addressRules, routesIPv6: routesIPv6(), loopback: c.local()}
	var networks []neutronNetwork
	neutron, err := c.Network()
	if err == nil {
		networks, err = all[neutronNetwork](ctx, neutron, "networks", nil)
	}
	if essential(err) {
		return nil, c.failed("cannot list networks", err)
	} else if err != nil {
		return book, nil // without Neutron, the networks setting is ignored
	}
	return book, book.sort(networks)
}

func (b *addressBook) sort(networks []neutronNetwork) error {
	var names []string
	for _, n := range networks {
		names = append(names, n.Name)
		external := n.External || n.Physical != ""
		for _, rule := range b.networks {
			if rule.names(n) {
				external = rule.external()
				if rule.Default {
					b.preferred = n.Name
				}
			}
		}
		if external {
			b.external = append(b.external, n.Name)
		} else {
			b.internal = append(b.internal, n.Name)
		}
	}
	for _, rule := range b.networks {
		if !slices.ContainsFunc(networks, rule.names) {
			return rule.pos.Errorf("the region has no network %q; %s", rule.Name, suggest.Or(rule.Name, names, "correct or remove the entry"))
		}
	}
	return nil
}

// addFloatingIPs adds those that Neutron has attached and Nova does not show
// yet. It costs two calls at most, however many servers there are.
func (c *Connection) addFloatingIPs(ctx context.Context, servers []*novaServer) error {
	lacking, fixed := map[string]*novaServer{}, map[string]bool{}
	for _, n := range servers {
		if n.Status == "ACTIVE" && !slices.ContainsFunc(n.Addresses, isFloating) {
			lacking[n.ID] = n
			for _, ip := range n.Addresses {
				fixed[ip.Address] = true
			}
		}
	}
	source := strings.ToLower(c.spec.text("floating_ip_source"))
	if len(fixed) == 0 || source != "" && source != "neutron" {
		return nil
	}
	neutron, err := c.Network()
	if err != nil {
		return err
	}
	type floatingIP struct {
		Address string `json:"floating_ip_address"`
		Fixed   string `json:"fixed_ip_address"`
		Port    string `json:"port_id"`
	}
	floating, err := all[floatingIP](ctx, neutron, "floatingips", nil)
	if floating = slices.DeleteFunc(floating, func(f floatingIP) bool { return !fixed[f.Fixed] }); len(floating) == 0 {
		return err
	}
	// Networks can share a range, so only the port tells which server has a fixed address.
	type port struct {
		ID     string
		Server string `json:"device_id"`
	}
	ports, err := all[port](ctx, neutron, "ports", url.Values{"fields": {"id", "device_id"}})
	owners := map[string]*novaServer{}
	for _, p := range ports {
		owners[p.ID] = lacking[p.Server]
	}
	for _, f := range floating {
		if n := owners[f.Port]; n != nil {
			if i := slices.IndexFunc(n.Addresses, func(ip IP) bool { return ip.Address == f.Fixed }); i >= 0 {
				n.Addresses = append(n.Addresses, IP{n.Addresses[i].Network, f.Address, "floating", n.Addresses[i].MAC})
			}
		}
	}
	return err
}
