package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	// maxHandshakes keeps under sshd's default MaxStartups, which starts to
	// drop connections at ten.
	maxHandshakes = 8
	// maxKeys is how many keys are offered on one connection. sshd hangs up
	// after MaxAuthTries, which is 6 by default and often hardened to 3.
	maxKeys = 3
)

// A refusedError is a login that failed on a key, the host's or bridge's. It
// is never tried again.
type refusedError struct{ error }

func (e *refusedError) Unwrap() error { return e.error }

func refusedf(format string, args ...any) error { return &refusedError{fmt.Errorf(format, args...)} }

// handshakes limits the handshakes in progress with each sshd.
type handshakes struct{ byEndpoint sync.Map }

func (h *handshakes) enter(ctx context.Context, t target) (leave func(), err error) {
	entry, _ := h.byEndpoint.LoadOrStore(t.jump+" "+t.endpoint(), make(chan struct{}, maxHandshakes))
	slots := entry.(chan struct{})
	select {
	case slots <- struct{}{}:
		return func() { <-slots }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *Client) login(ctx context.Context, t target) (*sshConn, error) {
	signers, err := c.keys.signers(t.identity)
	if err != nil {
		return nil, &refusedError{err}
	}
	trust := c.hostKeys.of(t)
	for offer := range slices.Chunk(signers, maxKeys) {
		conn, err := c.handshake(ctx, t, &ssh.ClientConfig{
			User: t.user, Auth: []ssh.AuthMethod{ssh.PublicKeys(offer...)},
			HostKeyCallback: trust.verify, HostKeyAlgorithms: trust.algorithms(),
		})
		if err == nil {
			c.keys.prefer(t.identity, offer)
			return conn, nil
		}
		if text := err.Error(); !strings.Contains(text, "unable to authenticate") && !strings.Contains(text, "Too many authentication failures") {
			return nil, err
		}
	}
	return nil, refusedf("%s refused the key for user %s; add bridge's public key to that user's authorized_keys", t.endpoint(), t.user)
}

// handshake dials and authenticates within the connect timeout. It tries again
// only if sshd dropped it before showing a key, as a busy one does.
func (c *Client) handshake(ctx context.Context, t target, config *ssh.ClientConfig) (*sshConn, error) {
	leave, err := c.handshakes.enter(ctx, t)
	if err != nil {
		return nil, err
	}
	defer leave()
	dial := (&net.Dialer{KeepAlive: -1}).DialContext
	if t.jump != "" {
		jump, err := c.jump(ctx, t.jump)
		if err != nil {
			return nil, fmt.Errorf("jump host %s: %w", t.jump, err)
		}
		dial = jump.tunnel
	}
	ctx, cancel := context.WithTimeout(ctx, c.opts.ConnectTimeout)
	defer cancel()
	for attempt := 1; ; attempt++ {
		socket, err := dial(ctx, "tcp", t.endpoint())
		if err != nil {
			return nil, c.explain(ctx, t, err)
		}
		conn, sawKey, err := c.authenticate(ctx, socket, t, *config)
		dropped := errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) || errors.Is(err, io.ErrClosedPipe)
		if !dropped || sawKey || attempt == 4 || ctx.Err() != nil {
			return conn, c.explain(ctx, t, err)
		}
		time.Sleep(rand.N(time.Duration(attempt) * 200 * time.Millisecond))
	}
}

// authenticate runs the SSH handshake, which has no deadline of its own.
func (c *Client) authenticate(ctx context.Context, socket net.Conn, t target, config ssh.ClientConfig) (_ *sshConn, sawKey bool, _ error) {
	var saw atomic.Bool
	verify := config.HostKeyCallback
	config.HostKeyCallback = func(name string, remote net.Addr, key ssh.PublicKey) error {
		saw.Store(true)
		return verify(name, remote, key)
	}
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	conn, err := newSSHConn(socket, t, &config, c.silence())
	return conn, saw.Load(), err
}

// explain words a failed login for an operator.
func (c *Client) explain(ctx context.Context, t target, err error) error {
	if err == nil {
		return nil
	}
	if refused, ok := errors.AsType[*refusedError](err); ok {
		return refused
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("cannot resolve %s (%s); correct the name, or set ansible_host", t.address, dns.Err)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return fmt.Errorf("%s: %w", t.endpoint(), errno)
	}
	if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
		return fmt.Errorf("%s: no login within %s", t.endpoint(), c.opts.ConnectTimeout)
	}
	return fmt.Errorf("%s: %w", t.endpoint(), err)
}
