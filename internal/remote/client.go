// Package remote runs jobs on hosts over SSH. Every action goes through the one
// host-side script, host.sh, which locks the host, updates its code, keeps its
// secrets in memory and lets the job outlive the connection.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"bridge/inventory"
	"bridge/runner"
)

// Options are the ssh section of bridge.yaml.
type Options struct {
	User           string
	IdentityFile   string // by default the agent, then OpenSSH's usual keys
	KnownHosts     string // by default OpenSSH's files
	AcceptNew      bool   // trust a host's key on first contact
	Jump           string // [user@]host[:port]
	ConnectTimeout time.Duration
	Abs            func(path string) string // resolves the key file that a host variable names
	Warn           func(string)
	Dir            string // where the operator's commands run on localhost
	LocalLock      string // the file that those commands lock
}

// A Client logs in to hosts. It is safe for concurrent use.
type Client struct {
	opts       Options
	keys       keyring
	hostKeys   *hostKeys
	jumps      jumps
	handshakes handshakes
	folders    folders
}

// New reads the known hosts and the configured key.
func New(opts Options) (*Client, error) {
	c := &Client{opts: opts, folders: hostFolders}
	var err error
	if c.hostKeys, err = loadHostKeys(opts.KnownHosts, opts.Warn); err != nil {
		return nil, err
	}
	if opts.IdentityFile != "" {
		if _, err := c.keys.signers(opts.IdentityFile); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	return c, nil
}

// Close ends the connections to jump hosts and to the agent.
func (c *Client) Close() error {
	c.jumps.close()
	return c.keys.close()
}

// silence is how long either side waits for any sign of life from the other.
func (c *Client) silence() time.Duration { return 2 * c.opts.ConnectTimeout }

// patience is how long a live host may take over a step other than the job.
func (c *Client) patience() time.Duration { return max(4*c.opts.ConnectTimeout, 10*time.Second) }

// Grace is the longest that a host's turn outlasts the timeout of its jobs.
func (c *Client) Grace() time.Duration { return 4 * c.patience() }

// A target is where and how to log in.
type target struct {
	name      string // in the inventory
	alias     string // the name that it shares with other servers, if it does
	address   string
	port      string
	user      string
	identity  string
	jump      string
	acceptNew bool
}

func (t target) endpoint() string { return net.JoinHostPort(t.address, t.port) }

func (c *Client) target(h *inventory.Host) target {
	t := target{
		name: h.ID, address: h.Address, jump: c.opts.Jump, acceptNew: c.opts.AcceptNew && !h.Stale,
		port:     cmp.Or(h.Var("ansible_port"), h.Var("ansible_ssh_port"), "22"),
		user:     cmp.Or(h.Var("ansible_user"), h.Var("ansible_ssh_user"), c.opts.User),
		identity: cmp.Or(c.opts.Abs(h.Var("ansible_ssh_private_key_file")), c.opts.IdentityFile),
	}
	if h.Name != h.ID {
		t.alias = h.Name
	}
	if _, set := h.Vars["bridge_jump"]; set {
		t.jump = h.Var("bridge_jump")
	}
	if t.jump == "none" {
		t.jump = ""
	}
	return t
}

// dialable returns a host's target, or a *runner.StatusError if it cannot be dialled.
func (c *Client) dialable(h *inventory.Host) (target, error) {
	t := c.target(h)
	if h.Address == "" {
		return t, runner.Unreachable.Errorf("the cloud gives it no address; attach a network, or set ansible_host")
	}
	if _, err := strconv.ParseUint(t.port, 10, 16); err != nil {
		return t, runner.Unreachable.Errorf("ansible_port is %q; give a port's number", t.port)
	}
	if _, _, err := net.SplitHostPort(t.address); err == nil {
		return t, runner.Unreachable.Errorf("its address, %s, holds a port; put that in ansible_port", t.address)
	}
	return t, nil
}

// connect logs in to a host. Its error is a *runner.StatusError.
func (c *Client) connect(ctx context.Context, h *inventory.Host) (conn, error) {
	if h.Local {
		return &localConn{client: c}, nil
	}
	t, err := c.dialable(h)
	if err != nil {
		return nil, err
	}
	conn, err := c.login(ctx, t)
	switch {
	case err == nil:
		return conn, nil
	case errors.Is(ctx.Err(), context.Canceled):
		return nil, runner.Blocked.Errorf("the run was interrupted")
	}
	return nil, fmt.Errorf("%w%w", runner.Unreachable.Errorf(""), err)
}
