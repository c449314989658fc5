// Package run is the action that runs a shell command.
package run

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"

	"bridge/internal/action"
	"bridge/internal/lines"
	"bridge/internal/remote"
	"bridge/internal/template"
	"bridge/runner"
)

// An Action runs one command on each host.
type Action struct {
	action.Settings
	Command  string
	Literal  bool               // Command has no {{ variables }}
	ReadOnly bool               // it changes nothing, so it also runs in a dry run
	Unlocked bool               // it may run beside an apply
	Dir      string             // where it runs on localhost
	Register func(value string) // receives its standard output on localhost; may be nil
}

// Apply runs the command.
func (a *Action) Apply(ctx context.Context, s *remote.Session) (_ runner.Result, err error) {
	if a.Noop && !a.ReadOnly {
		return runner.Result{Status: runner.Skipped, Reason: "a command does not run under --noop unless it is read_only"}, nil
	}
	command := a.Command
	if !a.Literal {
		if command, err = template.Command(command, a.Vars(s.Host)); err != nil {
			return runner.Result{}, err
		}
	}
	var tail lines.Tail
	var exit remote.Exit
	if s.Host.Local {
		exit, err = a.local(ctx, s, command, io.MultiWriter(s.Log, &tail))
	} else {
		exit, err = s.Run(ctx, remote.Job{Command: command, Unlocked: a.Unlocked, Output: &tail})
	}
	switch {
	case err != nil:
		return runner.Result{}, err
	case exit.Code != 0:
		reason := strings.TrimSuffix(fmt.Sprintf("exit status %d: %s", exit.Code, withoutJobPath(tail.Last())), ": ")
		return runner.Result{Status: runner.Failed, Reason: reason, Failed: 1}, nil
	case a.ReadOnly:
		return runner.Result{Status: runner.Unchanged}, nil
	}
	return runner.Result{Status: runner.Changed, Changed: 1}, nil
}

// withoutJobPath drops the name of the job's script from a shell's message. It
// differs on each host, and means nothing to the reader.
func withoutJobPath(line string) string { return jobPath.ReplaceAllString(line, "") }

var jobPath = regexp.MustCompile(`/run/bridge/jobs/\w+/command: `)
