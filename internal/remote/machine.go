package remote

import (
	"slices"
	"strings"

	"github.com/skeema/knownhosts"

	"bridge/inventory"
)

// HostKey returns the Fingerprint of the key that the host has shown, or "".
func (t *Turn) HostKey() string {
	if c, ok := t.conn.(*sshConn); ok {
		return c.hostKey
	}
	return ""
}

// HasReplaced reports whether known_hosts shows that a host no longer has the key
// of a Fingerprint, or would let it take another.
func (c *Client) HasReplaced(h *inventory.Host, key string) bool {
	tr, err := c.trustOfHost(h, false)
	return err == nil && !tr.mayAccept(key) && (len(tr.known) > 0 || tr.route.Trust.AcceptNew)
}

// HasAdded reports whether a host that shows a key may still have another. A host has one of each type.
func (c *Client) HasAdded(h *inventory.Host, other, shown string) bool {
	tr, err := c.trustOfHost(h, false)
	kind, _, _ := strings.Cut(other, " ")
	return err == nil && tr.mayAccept(other) && !strings.HasPrefix(shown, kind+" ")
}

func (tr *trust) mayAccept(fingerprint string) bool {
	return slices.ContainsFunc(tr.known, func(key knownhosts.PublicKey) bool { return key.Cert || Fingerprint(key.PublicKey) == fingerprint })
}
