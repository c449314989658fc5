package inventory

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sourcegraph/conc/iter"

	"bridge/groups"
	"bridge/internal/ansible/source"
	"bridge/internal/text/plain"
	"bridge/inventory/internal/emergency"
)

// This file tells which names stand for one machine, and which machines are on
// the way to others.

// An endpoint is where a login goes, normalized so that two can be compared.
type endpoint struct {
	address, port string
	jump          string // "" for Options.Jump
}

func (e endpoint) String() string {
	text := net.JoinHostPort(e.address, e.port)
	if e.jump != "" {
		text += " with the jump host " + e.jump
	}
	return text
}

func foldAddress(address string) string {
	if strings.Contains(address, ":") {
		if ip, err := netip.ParseAddr(strings.Trim(address, "[]")); err == nil {
			return ip.Unmap().String()
		}
	}
	return strings.ToLower(strings.TrimSuffix(address, "."))
}

// hops returns the jump hosts of a list such as gw1,admin@gw2:2222.
func hops(jump string) []endpoint {
	var list []endpoint
	for hop := range strings.SplitSeq(jump, ",") {
		hop = strings.TrimPrefix(strings.TrimSpace(hop), "ssh://")
		address, port := source.CutPort(hop[strings.LastIndex(hop, "@")+1:])
		if address != "" && address != "none" {
			list = append(list, endpoint{address: foldAddress(address), port: strconv.Itoa(cmp.Or(port, 22))})
		}
	}
	return list
}

func (inv *Inventory) jumpOf(h *Host) string {
	if _, own := h.Vars["bridge_jump"]; own {
		return h.Var("bridge_jump")
	}
	return inv.opts.Jump
}

// endpointOf returns where a login to a host goes.
func (inv *Inventory) endpointOf(h *Host) endpoint {
	if inv.opts.Endpoint != nil {
		return inv.newEndpoint(inv.opts.Endpoint(h))
	}
	return inv.writtenEndpoint(h)
}

// writtenEndpoint is endpointOf from the host's variables alone. It is cheap, because it does not ask ssh.
func (inv *Inventory) writtenEndpoint(h *Host) endpoint {
	return inv.newEndpoint(h.Address, cmp.Or(h.Var("ansible_ssh_port"), h.Var("ansible_port")), inv.jumpOf(h))
}

func (inv *Inventory) newEndpoint(address, port, jump string) endpoint {
	e := endpoint{address: foldAddress(address), port: cmp.Or(strings.TrimLeft(port, "0"), "22")}
	if jump != inv.opts.Jump && !slices.Equal(hops(jump), hops(inv.opts.Jump)) {
		var names []string
		for _, hop := range hops(jump) {
			names = append(names, hop.String())
		}
		e.jump = cmp.Or(strings.Join(names, ","), "none")
	}
	return e
}

// machineOf identifies a host's machine whatever its name: by its server, or else by its endpoint.
func (inv *Inventory) machineOf(h *Host) string {
	if h.Server != nil {
		return "server " + h.Server.ID
	}
	return inv.endpointOf(h).String()
}

// addressesOf returns the names and addresses at which a host answers.
func addressesOf(h *Host) []string {
	addresses := []string{foldAddress(h.Address), foldAddress(h.Name)}
	if s := h.Server; s != nil {
		addresses = append(addresses, s.Address, s.PublicV4, s.PublicV6)
	}
	return addresses
}

// reachable returns the hosts that have an endpoint.
func (inv *Inventory) reachable() []*Host {
	return slices.DeleteFunc(inv.lookup(inv.rules.Members(groups.All)), func(h *Host) bool { return h.Local || h.Address == "" })
}

// byEndpoint returns the hosts at each endpoint, and the endpoints that have several.
func byEndpoint(hosts []*Host, of func(*Host) endpoint) (at map[endpoint][]*Host, shared []endpoint) {
	at = make(map[endpoint][]*Host, len(hosts))
	for i, e := range iter.Map(hosts, func(h **Host) endpoint { return of(*h) }) {
		if at[e] == nil {
			at[e] = hosts[i : i+1 : i+1]
			continue
		}
		at[e] = append(at[e], hosts[i])
		if len(at[e]) == 2 {
			shared = append(shared, e)
		}
	}
	return at, shared
}

// An addressBook returns the IDs of the hosts at each address that
// Options.Endpoint gives. It asks for them when it is first used.
type addressBook func() map[string][]string

func (o Options) addressBook(hosts map[string]*Host) addressBook {
	return sync.OnceValue(func() map[string][]string {
		if o.Endpoint == nil {
			return nil
		}
		ids := slices.DeleteFunc(sortedKeys(hosts), func(id string) bool { return hosts[id].Local || hosts[id].Address == "" })
		addresses := iter.Map(ids, func(id *string) string {
			address, _, _ := o.Endpoint(hosts[*id])
			return foldAddress(address)
		})
		book := map[string][]string{}
		for i, address := range addresses {
			book[address] = append(book[address], ids[i])
		}
		return book
	})
}

// selectToDisable is SelectGenerously, but also matches the addresses that only ssh's config gives.
func (book addressBook) selectToDisable(g *groups.Graph, p *groups.Pattern) (groups.Selection, error) {
	selected, err := g.SelectGenerously(p)
	var more []string
	if network, notNetwork := netip.ParsePrefix(p.String()); notNetwork == nil {
		for address, ids := range book() {
			if ip, _ := netip.ParseAddr(address); network.Contains(ip) {
				more, selected.Unmatched = append(more, ids...), nil
			}
		}
	} else if p.Names() != nil {
		selected.Unmatched = slices.DeleteFunc(selected.Unmatched, func(name string) bool {
			ids := book()[foldAddress(name)]
			more = append(more, ids...)
			return len(ids) > 0
		})
	}
	if len(more) > 0 {
		selected.Hosts = slices.Compact(slices.Sorted(slices.Values(append(selected.Hosts, more...))))
	}
	return selected, err
}

// disableSameAddress also disables each host whose login would reach a disabled one.
func (inv *Inventory) disableSameAddress(disabled map[string]*Disabling, warn func(string)) {
	twins, seen := map[string]*Disabling{}, map[endpoint]bool{}
	for _, h := range inv.lookup(inv.rules.Members(groups.All)) {
		if h.Local || disabled[h.ID] == nil && !slices.ContainsFunc(h.Groups, emergency.Disables) {
			continue
		}
		e := inv.endpointOf(h)
		for _, e.address = range append(addressesOf(h), e.address) {
			if seen[e] {
				continue
			}
			seen[e] = true
			for _, twin := range inv.at()[e] {
				if disabled[twin.ID] != nil || slices.ContainsFunc(twin.Groups, emergency.Disables) {
					continue
				}
				why := cmp.Or(disabled[h.ID], inv.disabledByGroup(h))
				twins[twin.ID] = why.noting(fmt.Sprintf("that disables %s, and %s has its address", h.ID, twin.ID))
				twins[twin.ID].SameAs = h.ID
				if len(twins) <= maxHints {
					warn(fmt.Sprintf("%s is left alone, because %s is the address of %s, which is disabled; correct its ansible_host, or disable it too", twin.ID, e, h.ID))
				}
			}
		}
	}
	maps.Copy(disabled, twins)
}

// warnOfSharedAddresses warns if several hosts that are not disabled are the same machine.
func (inv *Inventory) warnOfSharedAddresses(disabled map[string]*Disabling) {
	at, shared := byEndpoint(inv.reachable(), inv.writtenEndpoint)
	var suspects []*Host // ssh's config may still send these to different machines
	for _, e := range shared {
		suspects = append(suspects, at[e]...)
	}
	at, shared = byEndpoint(suspects, inv.endpointOf)
	shared = slices.DeleteFunc(shared, func(e endpoint) bool {
		h := at[e][0]
		return disabled[h.ID] != nil || slices.ContainsFunc(h.Groups, emergency.Disables)
	})
	for _, e := range shared[:min(len(shared), maxHints)] {
		inv.opts.Warn(fmt.Sprintf("%s are all at %s, so one machine gets the plays and secrets of each; correct ansible_host, or keep one name",
			plain.Clip(strings.Join(idsOf(at[e]), ", "), 200), e))
	}
	if more := len(shared) - maxHints; more > 0 {
		inv.opts.Warn(fmt.Sprintf("%d more addresses each belong to several hosts", more))
	}
}

// KnownOnlyByName reports whether nothing but its name says which machine a host
// is, so that a disable cannot follow it through a rename.
func (inv *Inventory) KnownOnlyByName(h *Host) bool {
	_, notAddress := netip.ParseAddr(h.Name)
	return h.Server == nil && !h.Local && notAddress != nil && inv.endpointOf(h).address == foldAddress(h.Name)
}

// JumpHosts returns, for each host that others are reached through, the IDs of
// the live hosts behind it. bridge logs in to a jump host even if it is
// disabled, and runs nothing there.
func (inv *Inventory) JumpHosts() (map[string][]string, error) {
	disabled, err := inv.Disablings()
	if err != nil {
		return nil, err
	}
	jumps := map[*Host]string{}
	gateways := map[endpoint][]*Host{} // a host's name is a key with no port
	for e, hosts := range inv.at() {
		for _, h := range hosts {
			jumps[h] = cmp.Or(e.jump, inv.opts.Jump)
			short, _, _ := strings.Cut(foldAddress(h.Name), ".")
			keys := []endpoint{{address: foldAddress(h.Name)}, {address: short}}
			for _, address := range append(addressesOf(h), e.address) {
				keys = append(keys, endpoint{address: address, port: e.port})
			}
			for _, key := range keys {
				gateways[key] = append(gateways[key], h)
			}
		}
	}
	behind := map[string][]string{}
	for _, h := range inv.Hosts() {
		for _, hop := range hops(jumps[h]) {
			for _, gateway := range slices.Concat(gateways[hop], gateways[endpoint{address: hop.address}]) {
				ids := behind[gateway.ID]
				if gateway != h && disabled[h.ID] == nil && (ids == nil || ids[len(ids)-1] != h.ID) {
					behind[gateway.ID] = append(ids, h.ID)
				}
			}
		}
	}
	return behind, nil
}
