package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"

	"bridge/internal/remote/route"
)

// maxHandshakes is below sshd's default MaxStartups, which starts to drop
// connections at ten.
const maxHandshakes = 8

// A refusedError is a login that failed on a key, the host's or bridge's. It
// is never tried again.
type refusedError struct{ error }

func (e *refusedError) Unwrap() error { return e.error }

func refusedf(format string, args ...any) error { return &refusedError{fmt.Errorf(format, args...)} }

// An answeredError is a login that failed after sshd had shown its key.
type answeredError struct{ error }

func (e *answeredError) Unwrap() error { return e.error }

var errNoLogin = errors.New("no login")

// handshakes limits the handshakes in progress with each sshd.
type handshakes struct {
	mu         sync.Mutex
	byEndpoint map[string]*queue // only those in use, since most hosts have an sshd to themselves
}

// A queue has the slots of one sshd, and counts the logins that hold one or wait for one.
type queue struct {
	slots chan struct{}
	users int
}

// enter waits for a slot. The caller calls leave once its handshake is over.
func (h *handshakes) enter(ctx context.Context, r *route.Route) (leave func(), err error) {
	// A ProxyCommand most likely logs in to one gateway, for all of its hosts.
	endpoint := cmp.Or(r.Gateway, r.Via()+" "+r.Endpoint())
	slots := h.count(endpoint, +1)
	select {
	case slots <- struct{}{}:
		return func() { <-h.count(endpoint, -1) }, nil
	case <-ctx.Done():
		h.count(endpoint, -1)
		return nil, ctx.Err()
	}
}

// count changes the number of an endpoint's users, and returns its slots.
func (h *handshakes) count(endpoint string, change int) chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	q := h.byEndpoint[endpoint]
	if q == nil {
		q = &queue{slots: make(chan struct{}, maxHandshakes)}
		h.byEndpoint[endpoint] = q
	}
	if q.users += change; q.users == 0 {
		delete(h.byEndpoint, endpoint)
	}
	return q.slots
}

func (c *Client) login(ctx context.Context, r *route.Route) (*sshConn, error) {
	trust, err := c.trustOf(r)
	if err != nil {
		return nil, &refusedError{err}
	}
	ring := c.keys.ring(r.Keys)
	offer := &offer{untried: ring.ordered()}
	for {
		before := len(offer.untried)
		var shown atomic.Value
		verify := func(name string, remote net.Addr, key ssh.PublicKey) error {
			shown.Store(Fingerprint(key))
			return trust.verify(name, remote, key)
		}
		conn, err := c.handshake(ctx, r, &ssh.ClientConfig{
			User: r.User, AuthCallback: offer.begin(), HostKeyCallback: verify, HostKeyAlgorithms: trust.algorithms(),
		})
		switch {
		case err == nil:
			ring.prefer(offer.last)
			conn.hostKey, _ = shown.Load().(string)
			return conn, nil
		case !errors.Is(err, errKeysRefused) && !strings.Contains(err.Error(), "Too many authentication failures"):
			return nil, err
		case len(offer.untried) > 0 && len(offer.untried) < before:
			continue
		case len(ring.signers) == 0:
			return nil, &refusedError{ring.problem}
		}
		refusal := refusedf("%s refused the key for user %s; add bridge's public key to that user's authorized_keys", r.Endpoint(), r.User)
		if ring.problem != nil {
			refusal = refusedf("%w. Also, %w", refusal, ring.problem)
		}
		return nil, refusal
	}
}

// handshake dials and authenticates within the connect timeout. It tries again
// only if sshd dropped it before showing a key, as a busy one does.
func (c *Client) handshake(ctx context.Context, r *route.Route, config *ssh.ClientConfig) (*sshConn, error) {
	if err := chooseAlgorithms(config, r); err != nil {
		return nil, err
	}
	leave, err := c.handshakes.enter(ctx, r)
	if err != nil {
		return nil, err
	}
	defer leave()
	dial, err := c.dialer(ctx, r)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	for attempt := 1; ; attempt++ {
		socket, err := dial(ctx, r.Network, r.Endpoint())
		if err != nil {
			return nil, explainFailure(ctx, r, err)
		}
		conn, sawKey, err := c.authenticate(ctx, socket, r, *config)
		dropped := errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) || errors.Is(err, io.ErrClosedPipe)
		proxy, ok := socket.(*proxyConn)
		if ok && dropped && !sawKey {
			return nil, proxy.failure()
		}
		if !dropped || sawKey || attempt == 4 || ctx.Err() != nil {
			if err = explainFailure(ctx, r, err); err != nil && sawKey {
				err = &answeredError{err}
			}
			return conn, err
		}
		time.Sleep(rand.N(time.Duration(attempt) * 200 * time.Millisecond))
	}
}

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// dialer returns the function that connects to a route's host: through a jump
// host, through a ProxyCommand, or directly.
func (c *Client) dialer(ctx context.Context, r *route.Route) (dialFunc, error) {
	switch {
	case r.Jump != nil:
		jump, err := c.jump(ctx, r.Jump)
		if err != nil {
			return nil, fmt.Errorf("jump host %s: %w", r.Jump.Name, err)
		}
		return jump.tunnel, nil
	case r.Command != "":
		return func(context.Context, string, string) (net.Conn, error) { return startProxy(r.Command, c.opts.Dir) }, nil
	}
	dialer := &net.Dialer{KeepAlive: -1}
	if r.Bind != "" {
		local, err := net.ResolveTCPAddr(r.Network, net.JoinHostPort(r.Bind, "0"))
		if err != nil {
			return nil, fmt.Errorf("BindAddress %s: %w; give an address of the bastion", r.Bind, err)
		}
		dialer.LocalAddr = local
	}
	return dialer.DialContext, nil
}

// authenticate runs the SSH handshake, which has no deadline of its own.
func (c *Client) authenticate(ctx context.Context, socket net.Conn, r *route.Route, config ssh.ClientConfig) (_ *sshConn, sawKey bool, _ error) {
	var saw atomic.Bool
	verify := config.HostKeyCallback
	config.HostKeyCallback = func(name string, remote net.Addr, key ssh.PublicKey) error {
		saw.Store(true)
		return verify(name, remote, key)
	}
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	conn, err := newSSHConn(socket, target{r.User, r.Endpoint()}, &config, c.silenceTimeout())
	return conn, saw.Load(), err
}

// explainFailure turns the error of a failed login into a cause and a remedy.
func explainFailure(ctx context.Context, r *route.Route, err error) error {
	if err == nil {
		return nil
	}
	if refused, ok := errors.AsType[*refusedError](err); ok {
		return refused
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("cannot resolve %s (%s); correct the name, or set ansible_host", r.Address, dns.Err)
	}
	if mismatch, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok {
		return refusedf("%s and bridge have no %s in common; it offers %s, so let its sshd use one of %s too", r.Endpoint(),
			mismatch.What, strings.Join(mismatch.RequestedAlgorithms, ", "), strings.Join(mismatch.SupportedAlgorithms[:min(3, len(mismatch.SupportedAlgorithms))], ", "))
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("%s: %w", r.Endpoint(), errno)
	}
	if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
		return fmt.Errorf("%s: %w within %s", r.Endpoint(), errNoLogin, r.Timeout)
	}
	return fmt.Errorf("%s: %w", r.Endpoint(), err)
}
