package contract

import (
	"cmp"
	"errors"
	"io"
	"sync/atomic"

	"github.com/pkg/sftp"

	"bridge/internal/remote"
	"bridge/runner"
)

// transfer runs a transfer in the scratch folder, after the job that must come first.
func (t *turn) transfer(work func([]*sftp.Client) error) error {
	t.host.needsRoot()
	t.must(remote.Job{Command: "true"})
	err := t.Transfer(t.ctx, remote.Transfer{Prepare: "cd " + t.host.Scratch, Extra: 1, Work: work})
	if errors.Is(err, remote.ErrNoSFTP) && t.host.Root == "" {
		t.host.Skip("this machine has no sftp-server")
	}
	return err
}

func testTransfer(h *host) {
	h.write("there", numbers(20000))
	t := h.begin(ample)
	defer t.Close()
	var fetched []byte
	cut := h.Cut
	h.check(t.transfer(func(clients []*sftp.Client) error {
		if cut != nil {
			cut()
			cut = nil
			_ = clients[0].Wait()
		}
		in, err := clients[0].Open("there")
		if err != nil {
			return err
		}
		fetched, err = io.ReadAll(in)
		if err != nil {
			return err
		}
		out, err := clients[len(clients)-1].Create("back")
		if err != nil {
			return err
		}
		_, err = out.Write(fetched)
		return cmp.Or(err, out.Close())
	}))
	h.equal(string(fetched), numbers(20000))
	h.equal(h.read("back"), numbers(20000))

	// An error from a server that is still there is the caller's to judge, and is not tried again.
	tries := 0
	err := t.transfer(func(clients []*sftp.Client) error {
		tries++
		_, err := clients[0].Open("absent")
		return err
	})
	h.fails(err, runner.Failed, "does not exist")
	h.equal(tries, 1)
}

func testTransferStops(h *host) {
	var disabled atomic.Bool
	t := h.beginIf(ample, func() error {
		if disabled.Load() {
			return runner.Disabled.Errorf("in the emergency file")
		}
		return nil
	})
	defer t.Close()
	err := t.transfer(func(clients []*sftp.Client) error {
		disabled.Store(true)
		return clients[0].Wait()
	})
	h.fails(err, runner.Disabled, "in the emergency file")
}
