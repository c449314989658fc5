package layout

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"bridge/internal/openstack/rest"
)

type network struct{ named }

func (n *network) plan(ctx context.Context, s *session) (*change, error) {
	found, err := owned(ctx, rest.Networks(s.conn), n.Name)
	return existence(n, rest.Networks(s.conn), found, rest.Fields{"name": n.Name}), err
}

type subnet struct {
	named
	Network string `yaml:"network_name"`
	CIDR    string `yaml:"cidr"`

	prefix netip.Prefix
}

type cloudSubnet struct {
	rest.Named
	NetworkID string `json:"network_id"`
	CIDR      netip.Prefix
}

func (n *subnet) needs() []string { return []string{"network " + n.Network} }

func (n *subnet) check(e entry) (err error) {
	err = n.named.check(e)
	if err != nil || n.absent() {
		return err
	}
	if err := cmp.Or(e.require("network_name", n.Network != ""), e.require("cidr", n.CIDR != "")); err != nil {
		return err
	}
	if n.prefix, err = netip.ParsePrefix(n.CIDR); err != nil {
		return e.Errorf("cidr %q is not a range of addresses; write it as 192.0.2.0/24 or 2001:db8::/64", n.CIDR)
	}
	n.prefix = n.prefix.Masked()
	return nil
}

func (n *subnet) plan(ctx context.Context, s *session) (*change, error) {
	subnets := rest.Neutron[cloudSubnet](s.conn, "subnet")
	found, err := owned(ctx, subnets, n.Name)
	if err != nil || found == nil && n.absent() {
		return nil, err
	}
	network := ""
	if n.Network != "" {
		if network, err = s.refer(ctx, "network", n.Network); err != nil {
			return nil, err
		}
	}
	switch {
	case found == nil:
		version := map[bool]int{true: 4, false: 6}[n.prefix.Addr().Is4()]
		return creation(subnets, rest.Fields{"name": n.Name, "network_id": network, "cidr": n.prefix, "ip_version": version}), nil
	case n.absent() && network != "" && found.NetworkID != network:
		return nil, nil
	case n.absent():
		return &change{verb: "delete", apply: func(ctx context.Context) error {
			if err := s.detachFromRouters(ctx, found); err != nil {
				return err
			}
			return subnets.Delete(ctx, found.ID)
		}}, nil
	case found.NetworkID != network:
		return nil, fixed("the cloud has it in network %s, and the layout in %s", found.NetworkID, n.Network)
	case found.CIDR != n.prefix:
		return nil, fixed("the cloud has cidr %s, and the layout %s", found.CIDR, n.prefix)
	}
	return nil, nil
}

// detachFromRouters takes a subnet off its routers, unless that would cut something off.
func (s *session) detachFromRouters(ctx context.Context, subnet *cloudSubnet) error {
	ports, err := rest.Ports(s.conn).List(ctx, url.Values{"network_id": {subnet.NetworkID}})
	if err != nil {
		return err
	}
	var routers []string
	for _, port := range ports {
		switch {
		case !onSubnet(port, subnet.ID), port.DeviceOwner == "network:dhcp", port.DeviceOwner == "network:distributed":
		case isInterface(port):
			routers = append(routers, port.DeviceID)
		default:
			return fmt.Errorf("port %s still has an address in it; delete that port or its server first", port.ID)
		}
	}
	for _, id := range routers {
		err = cmp.Or(err, s.attach(ctx, id, "remove", rest.Fields{"subnet_id": subnet.ID}))
	}
	return err
}

func onSubnet(port rest.Port, id string) bool {
	for _, address := range port.FixedIPs {
		if address.SubnetID == id {
			return true
		}
	}
	return false
}

func isInterface(port rest.Port) bool {
	return strings.HasPrefix(port.DeviceOwner, "network:") && strings.Contains(port.DeviceOwner, "_interface")
}

type router struct {
	named
	Network    string   `yaml:"network"`
	Interfaces []string `yaml:"interfaces"`
}

type cloudRouter struct {
	rest.Named
	Gateway struct {
		NetworkID string `json:"network_id"`
	} `json:"external_gateway_info"`
}

func (s *session) routers() rest.Collection[cloudRouter] {
	return rest.Neutron[cloudRouter](s.conn, "router")
}

// attach adds or removes an interface of a router.
func (s *session) attach(ctx context.Context, router, verb string, which rest.Fields) error {
	return s.routers().Do(ctx, http.MethodPut, []string{router, verb + "_router_interface"}, nil, which, nil)
}

func (r *router) needs() []string {
	names := []string{"network " + r.Network}
	for _, name := range r.Interfaces {
		names = append(names, "subnet "+name)
	}
	return names
}

func (r *router) plan(ctx context.Context, s *session) (*change, error) {
	found, err := owned(ctx, s.routers(), r.Name)
	if err != nil || found == nil && r.absent() {
		return nil, err
	}
	var ports []rest.Port
	if found != nil {
		if ports, err = rest.Ports(s.conn).List(ctx, url.Values{"device_id": {found.ID}}); err != nil {
			return nil, err
		}
		ports = slices.DeleteFunc(ports, func(p rest.Port) bool { return !isInterface(p) })
	}
	if r.absent() {
		return &change{verb: "delete", apply: func(ctx context.Context) error { return s.deleteRouter(ctx, found.ID, ports) }}, nil
	}
	return r.complete(ctx, s, found, ports)
}

// complete plans the changes that give a router what it lacks, creating it if need be. Interfaces
// that the layout does not mention stay.
func (r *router) complete(ctx context.Context, s *session, found *cloudRouter, ports []rest.Port) (*change, error) {
	fields := rest.Fields{}
	var details, subnets []string
	if r.Network != "" {
		gateway, err := s.refer(ctx, "network", r.Network)
		if err != nil {
			return nil, err
		}
		if found == nil || found.Gateway.NetworkID != gateway {
			fields["external_gateway_info"], details = rest.Fields{"network_id": gateway}, []string{"gateway " + r.Network}
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(r.Interfaces))) {
		id, err := s.refer(ctx, "subnet", name)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(ports, func(p rest.Port) bool { return onSubnet(p, id) }) {
			subnets, details = append(subnets, id), append(details, "interface "+name)
		}
	}
	c := &change{verb: "update", detail: strings.Join(details, ", ")}
	if found == nil {
		c.verb, c.detail, fields["name"] = "create", "", r.Name
	} else if len(details) == 0 {
		return nil, nil
	}
	c.apply = func(ctx context.Context) (err error) {
		if found == nil {
			found, err = s.routers().Create(ctx, fields)
		} else if len(fields) > 0 {
			err = s.routers().Update(ctx, http.MethodPut, found.ID, fields)
		}
		for i := 0; i < len(subnets) && err == nil; i++ {
			err = s.attach(ctx, found.ID, "add", rest.Fields{"subnet_id": subnets[i]})
		}
		return err
	}
	return c, nil
}

// deleteRouter deletes a router with its interfaces, or leaves it whole if it is in use.
func (s *session) deleteRouter(ctx context.Context, id string, ports []rest.Port) error {
	floating, err := rest.FloatingIPs(s.conn).List(ctx, url.Values{"router_id": {id}})
	if err != nil {
		return err
	} else if len(floating) > 0 {
		return fmt.Errorf("floating IP %s still goes through it; release that first", floating[0].Address)
	}
	for _, port := range ports {
		if err := s.attach(ctx, id, "remove", rest.Fields{"port_id": port.ID}); err != nil {
			return err
		}
	}
	return s.routers().Delete(ctx, id)
}
