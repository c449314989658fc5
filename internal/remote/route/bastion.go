package route

import (
	"fmt"
	"net/netip"
	"os"
	"strings"

	"bridge/inventory"
)

func isBastion(address string) bool {
	if ip, err := netip.ParseAddr(address); err == nil {
		return ip.IsLoopback()
	}
	return address == inventory.Localhost || isOwnName(address)
}

func isOwnName(name string) bool {
	own, _ := os.Hostname()
	short, _, _ := strings.Cut(name, ".")
	return strings.EqualFold(name, own) || strings.EqualFold(short, own)
}

func connectsLocally(h *inventory.Host) bool {
	connection, _ := h.Filled("ansible_connection")
	return shortPluginName(connection) == "local"
}

// IsBastionByName reports whether a host is the bastion under a name other than
// localhost. A loopback address alone does not show that, since it may be a tunnel.
func IsBastionByName(h *inventory.Host) bool {
	return !h.Local && (isOwnName(h.Name) || connectsLocally(h) && isBastion(h.Address))
}

// CheckLocalhost returns an error if the inventory lists localhost as a machine
// that Ansible would log in to, and that may not be the bastion.
func CheckLocalhost(h *inventory.Host) error {
	listed := len(h.Groups) > 1 // the implicit one is only in all
	if !listed || connectsLocally(h) {
		return nil
	}
	v, _ := readVariables(h)
	connection, _ := h.Filled("ansible_connection")
	var setting string
	switch {
	case !isBastion(h.Address):
		setting = "the address " + h.Address
	case v.port != "" && v.port != "22":
		setting = "the port " + v.port
	case v.jump != "" && v.jump != "none":
		setting = "the jump host " + v.jump
	case !isSSHPlugin(connection):
		setting = "the connection " + connection
	default:
		return nil
	}
	return fmt.Errorf("the inventory gives localhost %s, and to bridge that name is always the bastion; rename the host, or set ansible_connection=local if it is the bastion", setting)
}
