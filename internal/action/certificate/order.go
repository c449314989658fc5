package certificate

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"bridge/internal/ansible/template"
	"bridge/internal/secrets/pki"
	"bridge/inventory"
)

// checkNames reports a play's name that no host could be given.
func checkNames(names []string) error {
	_, err := pki.Canonical(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.Contains(name, "{{") })...)
	return err
}

// order returns what a host should have, and where. It depends on the
// inventory and the play alone, and never on what the host says.
func (a *Action) order(h *inventory.Host) (o pki.Order, p paths, err error) {
	p = paths{a.Play.Key, a.Play.Cert, a.Play.CACert, a.Play.CRL}
	for _, file := range []*string{&p.key, &p.cert, &p.caCert, &p.crl} {
		written := *file
		if *file, err = template.Text(written, a.Vars(h)); err != nil {
			return o, p, err
		}
		if *file != written && slices.Contains(strings.Split(*file, "/"), "..") {
			return o, p, fmt.Errorf("a variable makes %s lead out of its folder; take the .. out of its value", written)
		}
	}
	names, err := ownNames(h)
	if err != nil {
		return o, p, err
	}
	for _, written := range a.Play.Names {
		name, err := template.Text(written, a.Vars(h))
		if err != nil {
			return o, p, err
		}
		if strings.Contains(name, "*") && !strings.Contains(written, "*") {
			return o, p, errWildcard(name)
		}
		names = append(names, name)
	}
	o = pki.Order{Place: pki.Place{Host: h.ID, Path: path.Clean(p.cert)}, Lifetime: cmp.Or(a.Play.Lifetime, pki.DefaultLifetime)}
	o.Names, err = pki.Canonical(names...)
	return o, p, err
}

// ownNames returns a host's name, and its addresses or else its cert_ip.
func ownNames(h *inventory.Host) ([]string, error) {
	var given []string
	switch value := h.Vars["cert_ip"].(type) {
	case nil:
	case []any:
		for _, address := range value {
			given = append(given, fmt.Sprint(address))
		}
	default:
		given = strings.Fields(strings.ReplaceAll(fmt.Sprint(value), ",", " "))
	}
	for _, address := range given {
		if _, err := netip.ParseAddr(address); err != nil {
			return nil, fmt.Errorf("cert_ip holds %q, which is not an IP address; correct it, and put DNS names in the play's names", address)
		}
	}
	if len(given) == 0 {
		given = ownAddresses(h)
	}
	names := append([]string{h.Name}, given...)
	if i := slices.IndexFunc(names, func(name string) bool { return strings.Contains(name, "*") }); i >= 0 {
		return nil, errWildcard(names[i])
	}
	return names, nil
}

// ownAddresses leaves out a server's accessIPv4 and accessIPv6, unless bridge logs
// in there, since anyone in its project can set them to another host's address.
func ownAddresses(h *inventory.Host) []string {
	addresses := []string{h.Address}
	if h.Server != nil {
		for _, ip := range h.Server.IPs {
			addresses = append(addresses, ip.Address)
		}
	}
	return slices.DeleteFunc(addresses, func(address string) bool { return address == "" })
}

func errWildcard(name string) error {
	return fmt.Errorf("%q is a wildcard, and comes from the inventory; write the * in the play's names if it is meant", name)
}
