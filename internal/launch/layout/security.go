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

type securityGroup struct {
	named
	Description *string `yaml:"description"`
}

func (g *securityGroup) plan(ctx context.Context, s *session) (*change, error) {
	groups := rest.Neutron[described](s.conn, "security group")
	found, err := owned(ctx, groups, g.Name)
	if found != nil && !g.absent() {
		return descriptionChange(groups, http.MethodPut, found, g.Description), nil
	}
	return existence(g, groups, found, rest.Fields{"name": g.Name, "description": *cmp.Or(g.Description, new(""))}), err
}

// traffic is what a rule lets through, as the layout and Neutron both spell it.
type traffic struct {
	Direction string `yaml:"direction" json:"direction"`
	Ethertype string `yaml:"ethertype" json:"ethertype"`
	Protocol  string `yaml:"protocol" json:"protocol"`
	Min       *int   `yaml:"port_range_min" json:"port_range_min"`
	Max       *int   `yaml:"port_range_max" json:"port_range_max"`
	Prefix    string `yaml:"remote_ip_prefix" json:"remote_ip_prefix"`
}

var protocolNames = map[string]string{
	"any": "", "0": "", "1": "icmp", "6": "tcp", "17": "udp", "47": "gre", "50": "esp", "51": "ah", "112": "vrrp", "132": "sctp",
	"58": "ipv6-icmp", "icmpv6": "ipv6-icmp",
}

// String is the same for all the spellings of one kind of traffic.
func (t traffic) String() string {
	protocol := strings.ToLower(t.Protocol)
	if name, ok := protocolNames[protocol]; ok {
		protocol = name
	}
	if protocol == "icmp" && t.Ethertype == "IPv6" {
		protocol = "ipv6-icmp"
	}
	words := []string{t.Direction, t.Ethertype, cmp.Or(protocol, "any")}
	switch low, high := *cmp.Or(t.Min, new(-1)), *cmp.Or(t.Max, new(-1)); {
	case low < 0 && high < 0, low == 1 && high == 65535:
	case high < 0, low == high && !strings.HasSuffix(protocol, "icmp"): // for ICMP they are a type and a code
		words = append(words, fmt.Sprint(low))
	default:
		words = append(words, fmt.Sprintf("%d-%d", low, high))
	}
	prefix, err := parsePrefix(t.Prefix)
	if err == nil && prefix.Bits() > 0 {
		words = append(words, prefix.String())
	}
	return strings.Join(words, " ")
}

// parsePrefix reads a range of addresses, or one address.
func parsePrefix(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Prefix(address.BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	return prefix.Masked(), err
}

type rule struct {
	withState
	Group string `yaml:"security_group"`
	traffic
	RemoteGroup string `yaml:"remote_group"`
}

func (r *rule) label() string {
	if r.RemoteGroup != "" {
		return fmt.Sprintf("of %s: %s group %s", r.Group, r.traffic, r.RemoteGroup)
	}
	return fmt.Sprintf("of %s: %s", r.Group, r.traffic)
}

func (r *rule) needs() []string {
	return []string{"security group " + r.Group, "security group " + r.RemoteGroup}
}

func (r *rule) check(e entry) error {
	family := "IPv4"
	if r.Prefix != "" {
		prefix, err := parsePrefix(r.Prefix)
		if err != nil {
			return e.Errorf("remote_ip_prefix %q is not a range of addresses; write it as 192.0.2.0/24 or 2001:db8::/32", r.Prefix)
		}
		r.Prefix = prefix.String()
		if prefix.Addr().Is6() {
			family = "IPv6"
		}
	}
	r.Direction, r.Protocol = cmp.Or(strings.ToLower(r.Direction), "ingress"), strings.ToLower(r.Protocol)
	r.Ethertype = cmp.Or(strings.Replace(strings.ToLower(r.Ethertype), "ipv", "IPv", 1), family)
	if r.Protocol == "any" {
		r.Protocol = ""
	}
	for _, port := range []**int{&r.Min, &r.Max} {
		if *port != nil && **port == -1 { // Ansible's word for any
			*port = nil
		} else if *port != nil && (**port < 0 || **port > 65535) {
			return e.Errorf("%d is not a port; use one up to 65535", **port)
		}
	}
	switch {
	case r.Direction != "ingress" && r.Direction != "egress":
		return e.Errorf("the direction is %q; use ingress or egress", r.Direction)
	case r.Ethertype != "IPv4" && r.Ethertype != "IPv6":
		return e.Errorf("the ethertype is %q; use IPv4 or IPv6", r.Ethertype)
	case r.Prefix != "" && r.Ethertype != family:
		return e.Errorf("%s is not %s; correct ethertype or remote_ip_prefix", r.Prefix, r.Ethertype)
	case r.Prefix != "" && r.RemoteGroup != "":
		return e.Errorf("this rule has both remote_ip_prefix and remote_group; make it two rules")
	case r.Protocol == "" && cmp.Or(r.Min, r.Max) != nil:
		return e.Errorf("this rule has ports and no protocol; add one, such as tcp")
	case (r.Protocol == "tcp" || r.Protocol == "udp") && (r.Min == nil) != (r.Max == nil):
		return e.Errorf("this rule has half a range of ports; give both port_range_min and port_range_max")
	}
	return e.require("security_group", r.Group != "")
}

type cloudRule struct {
	ID string `json:"id"`
	traffic
	RemoteGroup     string `json:"remote_group_id"`
	RemoteAddresses string `json:"remote_address_group_id"`
}

// groupID returns the ID of one of the project's security groups, or "".
func (s *session) groupID(ctx context.Context, name string) (string, error) {
	if s.pending["security group "+name] {
		return pendingID, nil
	}
	found, err := owned(ctx, rest.Neutron[rest.Named](s.conn, "security group"), name)
	if found == nil {
		return "", err
	}
	return found.ID, nil
}

func (r *rule) plan(ctx context.Context, s *session) (*change, error) {
	var ids [2]string
	for i, name := range []string{r.Group, r.RemoteGroup} {
		if name == "" {
			continue
		}
		var err error
		ids[i], err = s.groupID(ctx, name)
		if err != nil || ids[i] == "" && r.absent() {
			return nil, err
		} else if ids[i] == "" {
			return nil, missing("security group", name, "add it to security_groups, or correct the name")
		}
	}
	group, remote := ids[0], ids[1]
	rules := rest.Neutron[cloudRule](s.conn, "security group rule")
	// A new group lets all traffic out.
	all := []cloudRule{{traffic: traffic{Direction: "egress", Ethertype: "IPv4"}}, {traffic: traffic{Direction: "egress", Ethertype: "IPv6"}}}
	if group != pendingID {
		var err error
		if all, err = rules.List(ctx, url.Values{"security_group_id": {group}}); err != nil {
			return nil, err
		}
	}
	same := slices.DeleteFunc(all, func(other cloudRule) bool {
		return other.String() != r.String() || other.RemoteGroup != remote || other.RemoteAddresses != ""
	})
	switch {
	case (len(same) == 0) == r.absent():
		return nil, nil
	case r.absent():
		return &change{verb: "delete", apply: func(ctx context.Context) (err error) {
			for _, other := range same {
				err = cmp.Or(err, rules.Delete(ctx, other.ID))
			}
			return err
		}}, nil
	}
	fields := rest.Fields{"security_group_id": group, "direction": r.Direction, "ethertype": r.Ethertype, "port_range_min": r.Min, "port_range_max": r.Max}
	for key, value := range map[string]string{"protocol": r.Protocol, "remote_ip_prefix": r.Prefix, "remote_group_id": remote} {
		if value != "" {
			fields[key] = value
		}
	}
	return creation(rules, fields), nil
}
