package inputs

import (
	"context"
	"io"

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
