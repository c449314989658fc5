// Package remote runs jobs on hosts over SSH. Every action goes through the one
// host-side script, host.sh, which locks the host, updates its code, keeps its
// secrets in memory and lets the job outlive the connection.
package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"bridge/internal/remote/route"
	"bridge/internal/system/recall"
	"bridge/inventory"
	"bridge/runner"
)

// Options are the ssh section of bridge.yaml.
type Options struct {
	User           string
	IdentityFile   string // by default the agent, then OpenSSH's usual keys
	KnownHosts     string // by default OpenSSH's files
	AcceptNew      bool   // trust a host's key on first contact
	Jump           string // [user@]host[:port], with commas between several
	Config         string // OpenSSH's file, if it is to be read
	ConnectTimeout time.Duration
	ConfirmWithin  time.Duration            // how long a host waits for the login that confirms a turn
	Abs            func(path string) string // resolves the key file that a host variable names
	Warn           func(string)
	Dir            string          // where the operator's commands run on localhost
	Recall         recall.Getter   // caches the answers of ssh -G and the hashed lines that a name matches; may be nil
	PlaybookDirs   []string        // where an ansible.cfg may lie, besides Dir
	LocalLock      string          // the file that those commands lock
	Routes         *route.Resolver // from NewRoutes, if it is shared with others
}

// NewRoutes returns what works out the way to each host.
func NewRoutes(opts Options) *route.Resolver {
	return route.New(route.Settings{
		User: opts.User, IdentityFile: opts.IdentityFile, KnownHosts: opts.KnownHosts, AcceptNew: opts.AcceptNew,
		Jump: opts.Jump, Config: opts.Config, Timeout: opts.ConnectTimeout, Dir: opts.Dir, PlaybookDirs: opts.PlaybookDirs, Abs: opts.Abs,
		Recall: opts.Recall,
	})
}

// A Client logs in to hosts. It is safe for concurrent use.
type Client struct {
	opts       Options
	keys       keyring
	hostKeys   sync.Map // for each list of known_hosts files, a function that loads them once
	jumps      jumps
	handshakes handshakes
	folders    folders
}

// New reads the known hosts and the configured key.
func New(opts Options) (*Client, error) {
	if opts.Routes == nil {
		opts.Routes = NewRoutes(opts)
	}
	c := &Client{opts: opts, folders: hostFolders, handshakes: handshakes{byEndpoint: map[string]*queue{}}}
	usual := opts.Routes.Default()
	if _, err := c.trustOf(usual); err != nil {
		return nil, err
	}
	if err := opts.Routes.Check(); err != nil {
		return nil, err
	}
	if opts.IdentityFile != "" {
		if ring := c.keys.ring(usual.Keys); len(ring.signers) == 0 {
			return nil, errors.Join(ring.problem, c.Close())
		}
	}
	return c, nil
}

// Close ends the connections to jump hosts and to the agent.
func (c *Client) Close() error {
	c.jumps.close()
	return c.keys.close()
}

// silenceTimeout is how long either side waits for any sign of life from the other.
func (c *Client) silenceTimeout() time.Duration { return 2 * c.opts.ConnectTimeout }

// stepTimeout is how long a live host may take over a step other than the job.
func (c *Client) stepTimeout() time.Duration { return max(4*c.opts.ConnectTimeout, 10*time.Second) }

// Grace is the longest that a host's turn outlasts the timeout of its jobs.
func (c *Client) Grace() time.Duration { return 4*c.stepTimeout() + 4*c.opts.ConfirmWithin }

// A target is the user and the address:port that a connection logs in to.
type target struct{ user, address string }

func (t target) endpoint() string { return t.address }

// dialable returns a host's route, or a *runner.StatusError if it cannot be dialled.
func (c *Client) dialable(h *inventory.Host) (*route.Route, error) {
	if h.Address == "" {
		return nil, runner.Unreachable.Errorf("the cloud gives it no address; attach a network, or set ansible_host")
	}
	r, err := c.opts.Routes.Of(h)
	if err != nil {
		return nil, runner.Unreachable.Errorf("%v", err)
	}
	if _, err := strconv.ParseUint(r.Port, 10, 16); err != nil {
		return nil, runner.Unreachable.Errorf("ansible_port is %q; give a port's number", r.Port)
	}
	if _, _, err := net.SplitHostPort(r.Address); err == nil {
		return nil, runner.Unreachable.Errorf("its address, %s, holds a port; put that in ansible_port", r.Address)
	}
	return r, nil
}

// unusedSettings returns a note for the error of a failed login. It names the
// settings that ssh or Ansible would have used, and that bridge did not.
func (c *Client) unusedSettings(r *route.Route) string {
	notes := r.Unused
	_, err := os.Stat(route.UserFile("config"))
	if err == nil && c.opts.Config == "" {
		notes = append(slices.Clip(notes), "if ssh logs in by ~/.ssh/config, set ssh.config to that file in bridge.yaml")
	}
	if len(notes) == 0 {
		return ""
	}
	return " (" + strings.Join(notes, "; ") + ")"
}

// connect logs in to a host. Its error is a *runner.StatusError.
func (c *Client) connect(ctx context.Context, h *inventory.Host) (conn, error) {
	if h.Local {
		if err := route.CheckLocalhost(h); err != nil {
			return nil, runner.Failed.Errorf("%v", err)
		}
		return &localConn{client: c}, nil
	}
	r, err := c.dialable(h)
	if err != nil {
		return nil, err
	}
	conn, err := c.login(ctx, r)
	switch {
	case err == nil:
		return conn, nil
	case errors.Is(ctx.Err(), context.Canceled):
		return nil, runner.Blocked.Errorf("the run was interrupted")
	}
	return nil, fmt.Errorf("%w%w%s", runner.Unreachable.Errorf(""), err, c.unusedSettings(r))
}
