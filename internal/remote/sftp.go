package remote

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/pkg/sftp"
	"github.com/sourcegraph/conc/iter"

	"bridge/runner"
)

//go:embed sftp.sh
var sftpSource string

var sftpScript = compact(sftpSource)

// maxCuts is how often a transfer may lose its connection.
const maxCuts = 10

// ErrNoSFTP is the error of a transfer with a host that cannot take part in one.
var ErrNoSFTP = errors.New("the host has no SFTP server; install the package that holds sftp-server, which on Debian is openssh-sftp-server")

// A Transfer is some work with a host's files, as root, over SFTP.
type Transfer struct {
	// Prepare is run by sh before each server starts, and leaves it in the folder
	// that relative paths start at. $first is set for the first server, which is
	// ready before the others start.
	Prepare string
	// Extra is how many more servers to start if the host allows it. Each has a
	// channel, and one channel carries at most 2 MiB in a round trip.
	Extra int
	// Work does the transfer. If the connection drops, it is called again with new
	// clients, and goes on from where it had got to.
	Work func(clients []*sftp.Client) error
}

// Transfer implements Session.
func (t *Turn) Transfer(ctx context.Context, transfer Transfer) error {
	if !t.Sent() {
		return errors.New("a transfer must follow a job, which finds out whether the host is disabled")
	}
	heard, cuts := time.Now(), 0
	for pause := time.Duration(0); ; pause = min(2*pause+100*time.Millisecond, 5*time.Second) {
		select {
		case <-ctx.Done():
			return runner.Blocked.Errorf("the run was interrupted; run again to resume the transfer")
		case <-time.After(pause):
		}
		if err := t.checkMayContinue(); err != nil {
			return err
		}
		servers, err := t.startServers(ctx, transfer)
		if err == nil {
			err = t.work(ctx, transfer, servers)
			heard = time.Now()
			cuts++
		}
		_, refused := errors.AsType[*refusedError](err)
		if refused || !isLost(err) && runner.StatusOf(err) != runner.Unreachable {
			return err
		}
		if cuts > maxCuts || time.Since(heard) > 2*t.client.stepTimeout() {
			return runner.Unreachable.Errorf("%v during the transfer; run again to resume it", err)
		}
		// The old connection stays open, since it may only be at sshd's MaxSessions.
		t.conn = nil
	}
}

// checkMayContinue returns an error if the turn is out of time, or the host has just been disabled.
func (t *Turn) checkMayContinue() error {
	if time.Since(t.began) >= t.timeout() {
		return runner.Timeout.Errorf("the transfer took more than %s; run again to resume it, or raise the timeout", t.timeout())
	}
	return t.task.Proceed()
}

type sftpServer struct {
	*sftp.Client
	shell *shell
}

func (t *Turn) startServers(ctx context.Context, transfer Transfer) ([]*sftpServer, error) {
	if t.conn == nil {
		if err := t.connect(ctx); err != nil {
			return nil, err
		}
	}
	first, err := t.startServer(transfer.Prepare, "1")
	if err != nil {
		return nil, err
	}
	extra := make([]*sftpServer, transfer.Extra)
	iter.Iterator[*sftpServer]{MaxGoroutines: len(extra)}.ForEach(extra, func(server **sftpServer) {
		*server, _ = t.startServer(transfer.Prepare, "") // the transfer can do without it
	})
	return append([]*sftpServer{first}, slices.DeleteFunc(extra, func(s *sftpServer) bool { return s == nil })...), nil
}

func (t *Turn) startServer(prepare, first string) (_ *sftpServer, err error) {
	script := "prepare() {\n" + cmp.Or(prepare, ":") + "\n}\n" + sftpScript
	stepTimeout := min(t.client.stepTimeout(), t.timeout()-time.Since(t.began))
	sh, err := program{script: script, mark: newMark(), vars: map[string]any{"first": first}}.start(t.conn, false, stepTimeout)
	if err != nil {
		return nil, err
	}
	server := &sftpServer{shell: sh}
	switch verb, _, refusal := sh.expect(); verb {
	case "ready":
		server.Client, err = sftp.NewClientPipe(sh.reader, sh.stdin)
		if err == nil {
			sh.timer.Stop()
			return server, nil
		}
		err = &lostError{"its SFTP server did not answer"}
	case "missing":
		err = ErrNoSFTP
	default:
		err = cmp.Or(refusal, unexpected(verb))
	}
	sh.close()
	return nil, err
}

// work calls Work, and cuts it short if the turn must end. Its error is a
// *lostError if a server has gone.
func (t *Turn) work(ctx context.Context, transfer Transfer, servers []*sftpServer) error {
	var clients []*sftp.Client
	for _, server := range servers {
		clients = append(clients, server.Client)
		defer server.shell.close()
	}
	conn, done := t.conn, make(chan struct{})
	var workErr error
	go func() {
		defer close(done)
		workErr = transfer.Work(clients)
		gone := func(c *sftp.Client) bool {
			_, err := c.Getwd()
			return err != nil && !isSFTPStatus(err)
		}
		if workErr != nil && slices.ContainsFunc(clients, gone) {
			workErr = &lostError{"the connection was lost"}
		}
	}()
	_, locked := t.lockHolders[false]
	for kept := time.Now(); ; {
		select {
		case <-done:
			return workErr
		case <-time.After(time.Second):
		}
		err := t.checkMayContinue()
		// The host frees its lock some time after a job ends, so run an empty job to keep it.
		if err == nil && locked && time.Since(kept) > t.client.stepTimeout()/3 {
			_, err = t.Run(ctx, Job{Command: ":"})
			kept = time.Now()
		}
		if err != nil {
			conn.Close()
			<-done
			return err
		}
	}
}

// isSFTPStatus reports whether an error is an answer from the server.
func isSFTPStatus(err error) bool {
	_, answered := errors.AsType[*sftp.StatusError](err)
	return answered || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}
