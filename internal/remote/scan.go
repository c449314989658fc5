package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"golang.org/x/crypto/ssh"

	"bridge/internal/remote/route"
	"bridge/inventory"
)

// PublicKey returns the key that bridge logs in with, where a host names none.
func (c *Client) PublicKey() (ssh.PublicKey, error) { return c.PublicKeyOf(c.opts.Routes.Default()) }

// PublicKeyOf returns the first key that bridge offers on a route.
func (c *Client) PublicKeyOf(r *route.Route) (ssh.PublicKey, error) {
	ring := c.keys.ring(r.Keys)
	if len(ring.signers) == 0 {
		return nil, ring.problem
	}
	return bareKey(ring.signers[0].PublicKey()), nil
}

// A shownKey ends a handshake as soon as the host has proved its key.
type shownKey struct{ key ssh.PublicKey }

func (shownKey) Error() string { return "the host has shown its key" }

// Scan returns the key that a host shows, without logging in.
func (c *Client) Scan(ctx context.Context, h *inventory.Host) (ssh.PublicKey, error) {
	r, err := c.dialable(h)
	if err != nil {
		return nil, err
	}
	tr, err := c.trustOf(r)
	if err != nil {
		return nil, err
	}
	_, err = c.handshake(ctx, r, &ssh.ClientConfig{
		HostKeyAlgorithms: tr.algorithms(),
		HostKeyCallback:   func(_ string, _ net.Addr, key ssh.PublicKey) error { return &refusedError{shownKey{key}} },
	})
	if shown, ok := errors.AsType[shownKey](err); ok {
		return shown.key, nil
	}
	return nil, fmt.Errorf("%w%s", err, c.unusedSettings(r))
}

// trustOfHost is trustOf for a host that need not be dialled. With byName, it
// leaves out what is known of the host's address.
func (c *Client) trustOfHost(h *inventory.Host, byName bool) (*trust, error) {
	r, err := c.opts.Routes.Of(h)
	if err != nil {
		return nil, err
	}
	if byName {
		r.Address = r.Name
	}
	return c.trustOf(r)
}

// Known returns nil if a key is trusted for a host, ErrUnknownKey if no key is,
// and another error if it is revoked or contradicts one that is.
func (c *Client) Known(h *inventory.Host, key ssh.PublicKey) error {
	tr, err := c.trustOfHost(h, false)
	if err != nil {
		return err
	}
	return tr.check(key)
}

// Trust appends a host's keys to known_hosts under its ID, unless one of them
// is trusted for that name already. It refuses a revoked key, and any key for a
// name that has another. A key that an earlier holder of the address left
// behind is no obstacle.
func (c *Client) Trust(h *inventory.Host, keys ...ssh.PublicKey) error {
	tr, err := c.trustOfHost(h, true)
	if err != nil {
		return err
	}
	if len(keys) == 0 || slices.ContainsFunc(keys, func(key ssh.PublicKey) bool { return tr.check(key) == nil }) {
		return nil
	}
	for _, key := range keys {
		if err := tr.check(key); !errors.Is(err, ErrUnknownKey) {
			return err
		}
	}
	return tr.add(tr.names[0], keys...)
}

// Forget removes the lines that this client's Trust added for a host.
func (c *Client) Forget(h *inventory.Host) error {
	tr, err := c.trustOfHost(h, true)
	if err != nil {
		return err
	}
	return tr.forget(tr.names[0])
}
