package remote

import (
	"context"
	"errors"
	"net"
	"slices"

	"golang.org/x/crypto/ssh"

	"bridge/inventory"
)

// PublicKey returns the key that bridge logs in with.
func (c *Client) PublicKey() (ssh.PublicKey, error) {
	signers, err := c.keys.signers(c.opts.IdentityFile)
	if err != nil {
		return nil, err
	}
	return bareKey(signers[0].PublicKey()), nil
}

// A shownKey ends a handshake as soon as the host has proved its key.
type shownKey struct{ key ssh.PublicKey }

func (shownKey) Error() string { return "the host has shown its key" }

// Scan returns the key that a host shows, without logging in.
func (c *Client) Scan(ctx context.Context, h *inventory.Host) (ssh.PublicKey, error) {
	t, err := c.dialable(h)
	if err != nil {
		return nil, err
	}
	_, err = c.handshake(ctx, t, &ssh.ClientConfig{
		HostKeyAlgorithms: c.hostKeys.of(t).algorithms(),
		HostKeyCallback:   func(_ string, _ net.Addr, key ssh.PublicKey) error { return &refusedError{shownKey{key}} },
	})
	if shown, ok := errors.AsType[shownKey](err); ok {
		return shown.key, nil
	}
	return nil, err
}

// Known returns nil if a key is trusted for a host, ErrUnknownKey if no key is,
// and another error if it is revoked or contradicts one that is.
func (c *Client) Known(h *inventory.Host, key ssh.PublicKey) error {
	return c.hostKeys.of(c.target(h)).check(key)
}

// Trust appends a host's keys to known_hosts under its ID, unless one of them
// is trusted for that name already. It refuses a revoked key, and any key for a
// name that has another. A key that an earlier holder of the address left
// behind is no obstacle.
func (c *Client) Trust(h *inventory.Host, keys ...ssh.PublicKey) error {
	t := c.target(h)
	t.address = t.name
	tr := c.hostKeys.of(t)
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
	return c.hostKeys.forget(c.hostKeys.of(c.target(h)).names[0])
}
