package inputs

import (
	"context"
	"io"
	"slices"

	"bridge/internal/remote"
	"bridge/inventory"
	"bridge/runner"
)

var errNeedsHost = runner.Skipped.Errorf("it has to be asked about itself first")

// NoLogin returns a session that reaches no host. A job or a transfer ends the turn as Skipped.
func NoLogin(h *inventory.Host, log io.Writer) remote.Session { return noLogin{h, log} }

type noLogin struct {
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

func (r *rehearsal) declare(d Declaration) bool {
	r.declared = &d
	return false
}

func (r *rehearsal) setting(name string, _ func() (string, error)) (string, error) {
	value, known := r.settings[name]
	if !known {
		return "", errNeedsHost
	}
	return value, nil
}

// ByFirstJob returns a session for an action that declares nothing, which declares its first job for it.
func ByFirstJob(s remote.Session) remote.Session { return &firstJob{Session: s} }

type firstJob struct {
	remote.Session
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
		if err := Declare(s.Session, func() (Declaration, error) { return Declaration{Given: given}, nil }); err != nil {
			return remote.Exit{}, err
		}
	}
	return s.Session.Run(ctx, job)
}

// Known reports whether the host has a record, and its turn could be rehearsed.
func (v Verdict) Known() bool { return v.declared != nil }
