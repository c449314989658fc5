package remote

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"slices"
	"sync"
	"time"

	"bridge/internal/text/lines"
	"bridge/internal/text/plain"
	"bridge/inventory"
	"bridge/runner"
)

// A Session is a host as an engine sees it, for the length of the host's turn.
type Session interface {
	Host() *inventory.Host
	// Log returns the host's log, which masks secrets and is safe for concurrent use.
	Log() io.Writer
	// Run runs a job, at most once, and waits for it. If the connection drops, the
	// job goes on and Run reconnects for its result. An error that is a
	// *runner.StatusError gives the host's status.
	Run(ctx context.Context, job Job) (Exit, error)
	// Transfer moves files over SFTP, after a job and within the turn's time.
	Transfer(ctx context.Context, transfer Transfer) error
	// Sent reports whether a job's files and secrets have been sent to the host.
	Sent() bool
}

// A Turn is the Session of a real host, over SSH or on localhost. It connects
// when it is first used. Its jobs share the connection, the host's lock and one
// deadline, which starts with the first of them.
type Turn struct {
	// RunID, if set, names the run to others who find the host busy.
	RunID string
	// DryRun makes a real run that finds the host busy wait for this turn.
	DryRun bool
	// Guarded makes the host set aside the way in before the turn, and put it back unless
	// the turn is confirmed, by Confirm or Unchanged. It does nothing on localhost.
	Guarded bool
	// Earlier, if set, is called with what the host has put back after a turn that no login confirmed.
	Earlier func(PutBack)
	// Bastion, if set, is this bastion's name, which the host records. OtherBastion is
	// set to the name that the host had recorded before, if that was a different one.
	Bastion, OtherBastion string

	task   runner.Task
	log    io.Writer
	client *Client
	turnID string
	opened time.Time
	lane   Lane // the lane of its jobs

	conn    conn
	dialled time.Time // when conn was begun
	hangUps []func()  // each closes a connection that the turn has made
	began   time.Time // when the first job was sent
	// lockHolders has an entry for each lock that the turn has taken, keyed by
	// Job.AsOperator. The entry is nil while a job runs. Afterwards it is that job's
	// shell, which keeps other runs off the host until its result is acknowledged.
	lockHolders map[bool]*shell

	heard       time.Time // when the last job's result came, or its connection was lost
	obstacle    obstacle  // how the turn's last failed login failed
	refusal     string    // the error of that login
	restedBlind bool      // blindRest has given its one pause
	unchanged   bool      // Close confirms the turn, with no new login
}

// Begin starts a host's turn. The caller closes it.
func (c *Client) Begin(task runner.Task, log io.Writer) *Turn {
	return &Turn{task: task, log: log, client: c, turnID: newID(), opened: time.Now(), lockHolders: map[bool]*shell{}}
}

func newID() string { return rand.Text()[:12] }

// Host implements Session.
func (t *Turn) Host() *inventory.Host { return t.task.Host }

// Log implements Session.
func (t *Turn) Log() io.Writer { return t.log }

// Sent implements Session.
func (t *Turn) Sent() bool { return !t.began.IsZero() }

// Run implements Session. If a dry run has the host, a real one waits for it.
func (t *Turn) Run(ctx context.Context, job Job) (Exit, error) {
	// While the dry run lets go, the host is busy for a moment and cannot say with whom.
	// So a few more tries follow the last refusal that named a dry run.
	const pause, unnamedTries = 250 * time.Millisecond, 2
	for tries, told := 0, false; ; tries-- {
		exit, err := t.runOnce(ctx, job)
		if t.DryRun || job.Lane != 0 || t.Sent() || runner.StatusOf(err) != runner.Busy || time.Since(t.opened) > t.timeout() {
			return exit, err
		}
		if _, byDryRun := errors.AsType[*dryRunError](err); byDryRun {
			tries = unnamedTries
		}
		if tries <= 0 {
			return exit, err
		}
		if !told {
			fmt.Fprintln(t.log, "bridge: waiting, since", err)
			told = true
		}
		time.Sleep(pause)
		if err := t.task.Proceed(); err != nil {
			return Exit{}, err
		}
	}
}

func (t *Turn) runOnce(ctx context.Context, job Job) (Exit, error) {
	job.AsOperator, t.lane = job.AsOperator && t.task.Host.Local, job.Lane
	out := t.log
	if job.Output != nil {
		out = io.MultiWriter(t.log, job.Output)
	}
	x := &exchange{Turn: t, job: job, id: newID() + job.Lane.Suffix(), mark: newMark(), limit: t.timeout()}
	if job.Answer != nil {
		x.job.Files = append(slices.Clip(job.Files), x.askFile())
	}
	x.output = lines.NewBlockWriter(func(block []byte) {
		if job.Rewrite != nil {
			block = job.Rewrite(block)
		}
		_, _ = out.Write(block)
	})
	defer x.output.Flush()
	if t.Sent() {
		x.limit -= time.Since(t.began)
	}
	if x.limit <= 0 {
		return Exit{}, runner.Timeout.Errorf("its earlier jobs took all of the %s", t.timeout())
	}
	exit, err := x.run(ctx)
	if job.Unlocked {
		x.ended.acknowledge(t.client.silenceTimeout())
	} else if x.ended != nil {
		t.lockHolders[job.AsOperator] = x.ended
	}
	return exit, err
}

func (t *Turn) timeout() time.Duration { return cmp.Or(t.task.Timeout, 24*time.Hour) }

// operator returns who runs bridge, as user@bastion.
var operator = sync.OnceValue(func() string {
	name := os.Getenv("SUDO_USER")
	u, err := user.Current()
	if name == "" && err == nil {
		name = u.Username
	}
	bastion, _ := os.Hostname()
	return name + "@" + bastion
})

// holder is what another run is told if it finds the host busy.
func (t *Turn) holder() string {
	who := operator()
	if t.RunID != "" {
		who = "run " + t.RunID + " of " + who
	}
	if t.DryRun && t.RunID != "" {
		who = "the dry " + who
	}
	return plain.Line(who) + " has held it since " + t.opened.UTC().Format(time.RFC3339)
}

func (t *Turn) connect(ctx context.Context) error {
	t.dialled = time.Now()
	c, err := t.client.connect(ctx, t.task.Host)
	if err != nil {
		return err
	}
	unhook := context.AfterFunc(ctx, func() { c.Close() })
	t.conn = c
	t.hangUps = append(t.hangUps, func() {
		unhook()
		c.Close()
	})
	return nil
}

// Close frees the host and ends its connections.
func (t *Turn) Close() {
	for _, sh := range t.lockHolders {
		sh.answer(map[bool]string{true: "unchanged"}[t.unchanged], t.client.silenceTimeout())
	}
	clear(t.lockHolders)
	t.disconnect()
}

func (t *Turn) disconnect() {
	for _, hangUp := range t.hangUps {
		hangUp()
	}
	t.conn, t.hangUps = nil, nil
}
