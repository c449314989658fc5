package inputs

import (
	"context"
	"errors"
	"io"
	"slices"

	"bridge/internal/remote"
	"bridge/inventory"
	"bridge/runner"
)

var errNeedsHost = runner.Skipped.Errorf("it has to be asked about itself first")

// NoLogin returns a session that reaches no host. A job or a transfer ends the turn as Skipped.
func NoLogin(h *inventory.Host, log io.Writer) Session { return noLogin{host: h, log: log} }

type noLogin struct {
	Unrecorded
	host *inventory.Host
	log  io.Writer
}

func (s noLogin) Host() *inventory.Host { return s.host }
func (s noLogin) Log() io.Writer        { return s.log }
func (noLogin) Sent() bool              { return false }

func (noLogin) Run(context.Context, remote.Job) (remote.Exit, error) {
	return remote.Exit{}, errNeedsHost
}

func (noLogin) Transfer(context.Context, remote.Transfer) error { return errNeedsHost }

// A rehearsal ends at the declaration.
type rehearsal struct {
	noLogin
	settings map[string]string
	declared *Declaration
}

// errRehearsed ends a rehearsal that has learnt all that it needs.
var errRehearsed = errors.New("this was only a rehearsal")

func (r *rehearsal) Declare(describe func() (Declaration, error)) error {
	d, err := describe()
	if err != nil {
		return err
	}
	r.declared = &d
	return errRehearsed
}

func (r *rehearsal) Setting(name string, _ func() (string, error)) (string, error) {
	value, known := r.settings[name]
	if !known {
		return "", errNeedsHost
	}
	return value, nil
}

// ByFirstJob returns a session for an action that declares nothing, which declares its first job for it.
func ByFirstJob(s Session) Session { return &firstJob{Session: s, listener: s} }

type firstJob struct {
	remote.Session
	Unrecorded
	listener Listener
	declared bool
}

func (s *firstJob) Run(ctx context.Context, job remote.Job) (remote.Exit, error) {
	if !s.declared {
		s.declared = true
		given := Given{"its command": {[]byte(job.Command)}}
		given.AddFiles(slices.Concat(job.Files, job.Secrets), func(string) string { return "its files" })
		if job.Code != nil {
			given.Add("the code", []byte(job.Code.Hash))
		}
		if err := s.listener.Declare(func() (Declaration, error) { return Declaration{Given: given}, nil }); err != nil {
			return remote.Exit{}, err
		}
	}
	return s.Session.Run(ctx, job)
}

// Known reports whether the host has a record, and its turn could be rehearsed.
func (v Verdict) Known() bool { return v.declared != nil }
