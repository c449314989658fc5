package action

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"bridge/internal/remote"
	"bridge/internal/text/lines"
	"bridge/runner"
)

// maxCaptured is the largest output that a Command can capture.
const maxCaptured = 1 << 20

// captureScript runs the job's script with a copy of its standard output in the
// report. Past the limit tee is killed, which ends a command that prints for
// ever. A daemon that keeps the output open is not waited for.
var captureScript = fmt.Sprintf(`mkfifo "$BRIDGE_JOB/stdout" || exit
(ulimit -f %d && exec tee "$BRIDGE_JOB/report") <"$BRIDGE_JOB/stdout" &
(. "$BRIDGE_JOB/script") >"$BRIDGE_JOB/stdout"
status=$? tries=200
while kill -0 $! 2>/dev/null && [ $((tries -= 1)) -gt 0 ]; do sleep 0.01; done
exit $status`, 2*maxCaptured/512)

// jobPath is the name of the job's script in a shell's message. It differs on
// each host, and means nothing to the reader.
var jobPath = regexp.MustCompile(`/[\w/-]+/jobs/\w+/(command|script): `)

// A Command is a line of shell, as the last job of a turn: a run play's, or any
// play's check.
type Command struct {
	Line string
	// Capture, if set, receives the standard output of a command that succeeds.
	Capture func(output string)
}

// Apply runs the command. Its result is unchanged or failed.
func (c Command) Apply(ctx context.Context, s Session) (runner.Result, error) {
	var tail lines.Tail
	job := remote.Job{Command: c.Line, Last: true, AsOperator: true, Output: &tail}
	if c.Capture != nil {
		job.Command, job.Files = captureScript, []remote.File{{Name: "script", Data: []byte(c.Line + "\n")}}
	}
	exit, err := s.Run(ctx, job)
	switch {
	case err != nil:
		return runner.Result{}, err
	case c.Capture != nil && len(exit.Report) > maxCaptured:
		return runner.Result{}, fmt.Errorf("the output is past the limit of %d MiB for register; print less", maxCaptured>>20)
	case exit.Code != 0:
		reason := fmt.Sprintf("exit status %d: %s", exit.Code, jobPath.ReplaceAllString(tail.Last(), ""))
		result := runner.Result{Status: runner.Failed, Reason: strings.TrimSuffix(reason, ": "), Failed: 1}
		if strings.TrimSpace(tail.String()) != tail.Last() {
			result.LastLines = jobPath.ReplaceAllString(tail.String(), "")
		}
		return result, nil
	case c.Capture != nil:
		c.Capture(strings.TrimRight(string(exit.Report), "\r\n"))
	}
	return runner.Result{Status: runner.Unchanged}, nil
}
