package contract

import (
	"bytes"
	"context"
	"io"

	"bridge/internal/record/inputs"
	"bridge/internal/remote"
	"bridge/inventory"
)

// A Fake is a remote.Session that runs nothing, for the unit tests of engines.
type Fake struct {
	inputs.Unrecorded
	Target *inventory.Host
	// Reply plays the host. What it writes to output is what the job printed. If it
	// is nil, every job exits 0.
	Reply func(job remote.Job, output io.Writer) (remote.Exit, error)
	// Refusal, if set, is the error of every job, and nothing is sent.
	Refusal error

	Jobs   []remote.Job // those that were sent, in order
	Logged bytes.Buffer
}

// Host implements remote.Session.
func (f *Fake) Host() *inventory.Host { return f.Target }

// Log implements remote.Session.
func (f *Fake) Log() io.Writer { return &f.Logged }

// Transfer implements remote.Session, as a host with no SFTP server would.
func (*Fake) Transfer(context.Context, remote.Transfer) error { return remote.ErrNoSFTP }

// Sent implements remote.Session.
func (f *Fake) Sent() bool { return len(f.Jobs) > 0 }

// Run implements remote.Session. If Reply calls the job's Answer, the first
// error becomes the exit's Unanswered, as on a host.
func (f *Fake) Run(_ context.Context, job remote.Job) (remote.Exit, error) {
	if f.Refusal != nil {
		return remote.Exit{}, f.Refusal
	}
	f.Jobs = append(f.Jobs, job)
	if f.Reply == nil {
		return remote.Exit{}, nil
	}
	output := f.Log()
	if job.Output != nil {
		output = io.MultiWriter(output, job.Output)
	}
	var printed bytes.Buffer
	var unanswered error
	if answer := job.Answer; answer != nil {
		job.Answer = func(question string) ([]byte, error) {
			data, err := answer(question)
			if unanswered == nil {
				unanswered = err
			}
			return data, err
		}
	}
	exit, err := f.Reply(job, &printed)
	text := printed.Bytes()
	if job.Rewrite != nil {
		text = job.Rewrite(text)
	}
	_, _ = output.Write(text)
	if err == nil && unanswered != nil {
		exit.Unanswered = unanswered
	}
	return exit, err
}
