package remote

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"time"
)

// A Verdict says whether a turn has left the way in open.
type Verdict int

// The verdicts.
const (
	Confirmed Verdict = iota
	ShutOut           // the host refused bridge
	Vanished          // nothing more was heard of the host
	TooLate           // the host put something back before a login succeeded, but that was not what kept bridge out
	Abandoned         // bridge was told to stop waiting
)

// A Confirmation is what came of logging in again after a turn.
type Confirmation struct {
	Verdict Verdict
	Cause   string // why no login succeeded, if one failed
	BackIn  bool   // a login succeeded in the end
	Changed bool   // the way in is known to have changed
	PutBack
}

// confirmTimeout is how long bridge keeps trying to log in after a job. By then the host has put the way in back.
func (c *Client) confirmTimeout() time.Duration { return c.opts.ConfirmWithin + c.stepTimeout()/2 }

func (t *Turn) guarded() bool { return t.Guarded && !t.task.Host.Local }

// Unchanged says that the turn has changed nothing on the host, so that Close confirms it with no login.
func (t *Turn) Unchanged() { t.unchanged = t.guarded() }

// An obstacle is how a login failed, which shows what can be to blame.
type obstacle int

const (
	silence    obstacle = iota // nothing answered, so only the packet filter can be to blame
	closedPort                 // the port was closed, by the packet filter or because sshd is down
	turnedAway                 // sshd answered, so any part of the way in can be to blame
)

// met notes the obstacle that an error of a login shows, and returns the error.
func (t *Turn) met(err error, loggedIn bool) error {
	_, answered := errors.AsType[*answeredError](err)
	_, refused := errors.AsType[*refusedError](err)
	switch {
	case loggedIn || answered || refused:
		t.obstacle = turnedAway
	case errors.Is(err, errNoLogin) || errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, syscall.ENETUNREACH) || errors.Is(err, syscall.ETIMEDOUT):
		t.obstacle = silence
	default:
		t.obstacle = closedPort
	}
	t.refusal = err.Error()
	return err
}

// blindRest returns how long to stop trying when logins fail and no connection is left on which
// to ask why. The cause may be a limit on new connections, which each try would renew.
// A turn rests only once.
func (t *Turn) blindRest() time.Duration {
	within := t.client.opts.ConfirmWithin
	if !t.guarded() || t.restedBlind || t.obstacle == turnedAway || t.refusal == "" || time.Since(t.heard) < within/8 {
		return 0
	}
	t.restedBlind = true
	return within / 3
}

// Confirm logs in afresh after the turn's last job, by the same route and through sudo. If the
// host refuses, it has the way in put back over the old connection, or else waits for the host to do that.
// It goes on even if the run is stopped or the host is disabled, since the host would otherwise undo a good change.
func (t *Turn) Confirm(ctx context.Context) Confirmation {
	if !t.guarded() || !t.Sent() {
		return Confirmation{}
	}
	c := &confirmer{Turn: t, within: t.client.opts.ConfirmWithin, since: time.Now(), given: map[string]bool{}}
	for pause := 250 * time.Millisecond; ; pause = min(2*pause, c.within/4) {
		if c.logIn(ctx) == nil {
			return c.onceIn()
		}
		if c.failures++; c.failures == 1 && len(c.given) == 0 {
			fmt.Fprintln(t.log, "bridge: cannot log in again yet:", t.refusal)
		}
		wait, acted := c.consider()
		if acted {
			pause = 125 * time.Millisecond
		}
		left := time.Until(t.heard.Add(t.client.confirmTimeout()))
		if left < 0 && !acted || ctx.Err() != nil {
			return c.givenUp(ctx)
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(max(pause, wait), max(left, 0))):
		}
	}
}

// A confirmer is the state of one Confirm.
type confirmer struct {
	*Turn
	within time.Duration
	result Confirmation

	given    map[string]bool // the orders so far
	since    time.Time       // when the last of them was
	failures int             // of logins since then
	rested   bool            // a limit on new connections has been waited out
	isUp     bool            // the old connection answered after the last failed login
	blamed   obstacle        // the obstacle that led to the first order
}

// The orders of guard.sh.
const (
	look          = "look"
	waitLonger    = "wait" // start the timer again
	putBack       = "put-back"
	putBackFilter = "put-back-filter" // the whole packet filter, with the rules of other programs
)

// logIn confirms the turn on the host, and learns what that has put back.
func (c *confirmer) logIn(ctx context.Context) error {
	conn, err := c.client.connect(ctx, c.task.Host)
	if err != nil {
		return c.met(err, false)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	sh, err := c.program(newMark(), map[string]any{"mode": "confirm"}).start(conn, false, c.client.stepTimeout())
	if err != nil {
		return c.met(err, true)
	}
	defer sh.close()
	said, err := sh.hear("confirmed")
	if err != nil {
		return c.met(err, true)
	}
	if c.result.merge(said); said.any() {
		sh.acknowledge(c.client.silenceTimeout())
	}
	return nil
}

// order gives an order over the old connection, and reports whether the host answered.
func (c *confirmer) order(word string) (PutBack, bool) {
	sh := c.lockHolders[false]
	if sh == nil {
		return PutBack{}, false
	}
	if sh.allow(c.client.stepTimeout()); word == look {
		sh.allow(c.client.silenceTimeout())
	}
	sh.send(strings.NewReader(word + "\n"))
	said, err := sh.hear("obeyed")
	if sh.timer.Stop(); err != nil {
		sh.close()
		c.lockHolders[false] = nil
	}
	return said, err == nil
}

// consider decides what to do after a failed login. One failure proves nothing, since sshd
// may be restarting. An answer on the old connection shows that the network is not the cause.
func (c *confirmer) consider() (wait time.Duration, acted bool) {
	var seen PutBack
	if seen, c.isUp = c.order(look); !c.isUp {
		return c.blindRest(), false
	}
	c.result.Changed = c.result.Changed || seen.any()
	waited, order := time.Since(c.since), putBack
	switch {
	case seen.parts["going-down"]:
		c.heard, c.since, c.isUp = time.Now(), time.Now(), false
		return 0, false
	case c.failures < 2, c.obstacle != turnedAway && waited < c.within/8:
		return 0, false
	case c.obstacle != turnedAway && seen.parts["limited"] && !c.rested:
		// Each try would count against the limit. The tries so far may have taken most of the host's time.
		c.order(waitLonger)
		c.rested, c.heard = true, time.Now()
		return c.within * 11 / 20, false
	case !c.given[putBack] && seen.explains(c.obstacle):
	case c.obstacle != turnedAway && !c.given[putBackFilter] && (c.given[putBack] || waited >= c.within/2):
		order = putBackFilter
	default:
		return 0, false
	}
	said, _ := c.order(order)
	if !c.result.any() {
		c.blamed = c.obstacle
	}
	c.result.merge(said)
	c.given[order], c.since, c.failures = true, time.Now(), 0
	return 0, true
}

func (c *confirmer) onceIn() Confirmation {
	r := c.result
	if !r.any() {
		return Confirmation{}
	}
	r.Verdict, r.Cause, r.BackIn, r.Changed = TooLate, c.cause(), true, true
	if r.explains(max(c.obstacle, c.blamed)) {
		r.Verdict = ShutOut
	}
	return r
}

func (c *confirmer) givenUp(ctx context.Context) Confirmation {
	r := c.result
	r.Cause = c.cause()
	switch {
	case c.isUp || c.obstacle == turnedAway || r.any():
		r.Verdict = ShutOut
	default:
		r.Verdict = Vanished
	}
	if errors.Is(ctx.Err(), context.Canceled) && !r.any() {
		r.Verdict = Abandoned
	}
	return r
}

func (c *confirmer) cause() string {
	if c.refusal == "" {
		return "the connection fell silent"
	}
	cause, _, _ := strings.Cut(c.refusal, "; ") // its remedy is for a host that was never set up
	return cause
}
