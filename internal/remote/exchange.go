package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path"
	"strconv"
	"strings"
	"time"

	"bridge/internal/text/lines"
	"bridge/internal/text/plain"
	"bridge/runner"
)

// Limits on what a job sends back.
const (
	MaxOutput = 10 << 20 // beyond it, only the last 64 KiB are kept
	maxReport = 64 << 20
)

// An exchange is the bastion's side of one job; host.sh is the other.
type exchange struct {
	*Turn
	job      Job
	id       string
	mark     string
	launched time.Time     // when the payload was sent, after which the job may be running
	limit    time.Duration // what is left of the turn's time
	output   *lines.Writer
	offset   int64  // bytes of output received
	ended    *shell // the shell that has sent the result, and waits to hear that it arrived

	questions  int
	unanswered error // the error of the first question that had no answer
}

// run starts the job and returns its result, reconnecting if need be.
func (x *exchange) run(ctx context.Context) (Exit, error) {
	reused := x.conn != nil
	exit, err := x.start(ctx)
	if isLost(err) && x.launched.IsZero() && reused {
		// The job before may have restarted the network. Or sshd allows one session
		// on a connection, and that one must stay open to keep the host.
		x.conn, x.id = nil, newID()+x.lane.Suffix()
		exit, err = x.start(ctx)
	}
	switch {
	case !isLost(err):
		return exit, err
	case x.launched.IsZero():
		return exit, x.notStarted(ctx, err)
	}
	return x.resume(ctx, err)
}

// finish closes a shell, unless the host is still waiting on it to hear that the result arrived.
func (x *exchange) finish(sh *shell) {
	if sh != x.ended {
		sh.close()
	}
}

func seconds(d time.Duration) int { return int(math.Ceil(d.Seconds())) }

// open connects if need be, and starts host.sh.
func (x *exchange) open(ctx context.Context, vars map[string]any) (*shell, error) {
	if x.conn == nil {
		if err := x.connect(ctx); err != nil {
			return nil, x.met(err, false)
		}
	}
	const toStart = time.Second // the time allowed for a shell to start
	vars["id"], vars["offset"], vars["age"] = x.id, x.offset, (time.Since(x.dialled)+toStart).Milliseconds()/10
	sh, err := x.program(x.mark, vars).start(x.conn, x.job.AsOperator, x.client.stepTimeout())
	if err != nil && !isLost(err) {
		return nil, x.met(err, true)
	}
	return sh, err
}

// program returns host.sh, with what all of the turn's shells need to know.
func (t *Turn) program(mark string, vars map[string]any) program {
	folders := t.client.folders
	vars["run"], vars["cache"], vars["lock"], vars["operator"] = folders.run, folders.cache, folders.run+"/lock"+t.lane.Suffix(), ""
	vars["lane"] = t.lane.Suffix()
	vars["turn"], vars["guard"], vars["dry"] = t.turnID, "", ""
	if t.DryRun {
		vars["turn"], vars["dry"] = t.turnID+"-dry", 1
	}
	if t.guarded() {
		vars["guard"] = seconds(t.client.opts.ConfirmWithin)
	}
	return hostProgram(mark, vars)
}

func (x *exchange) start(ctx context.Context) (Exit, error) {
	kept := x.job.keptFiles()
	payload, err := x.job.payload(x.id, kept.name)
	if err != nil {
		return Exit{}, err
	}
	vars := map[string]any{
		"mode": "start", "idle": seconds(x.client.silenceTimeout()), "limit": seconds(x.limit), "cap": MaxOutput,
		"size": payload.size, "set": kept.name, "set_size": len(kept.archive), "locked": "1", "code": "", "later": "", "keep": "", "bastion": x.Bastion,
	}
	if x.job.Unlocked {
		vars["locked"] = ""
	} else {
		vars["holder"] = x.holder()
	}
	if !x.job.Unlocked && !x.job.Last {
		vars["keep"] = seconds(x.client.stepTimeout())
	}
	previous, later := x.lockHolders[x.job.AsOperator]
	if later {
		vars["later"] = 1
	}
	if code := x.job.Code; code != nil {
		vars["code"], vars["want"] = path.Join(x.client.folders.cache, x.lane.codeFolder(code)), code.Hash
	}
	sh, err := x.open(ctx, vars)
	if err != nil {
		return Exit{}, err
	}
	defer x.finish(sh)

	verb, have, err := sh.expect()
	var earlier PutBack
	for ; verb == "earlier" && len(earlier.Things) < maxPutBack; verb, have, err = sh.expect() {
		earlier.add(have)
	}
	if earlier.any() && x.Earlier != nil {
		x.Earlier(earlier)
	}
	if verb == "other" {
		x.OtherBastion = plain.Clip(plain.Line(have), 200)
		verb, have, err = sh.expect()
	}
	if verb == "lacks" {
		sh.send(bytes.NewReader(kept.archive))
		verb, have, err = sh.expect()
	}
	if verb == "have" && x.job.Code != nil {
		if err := x.upload(sh, have); err != nil {
			return Exit{}, err
		}
		verb, _, err = sh.expect()
	}
	if verb != "ready" {
		return Exit{}, cmp.Or(err, unexpected(verb))
	}
	if err := x.task.Proceed(); err != nil {
		return Exit{}, err
	}
	x.launched = time.Now()
	x.began = cmp.Or(x.began, x.launched)
	sh.allow(x.limit + x.client.stepTimeout())
	_ = payload.write(sh.stdin) // if this fails, the next read says why
	if !x.job.Unlocked {
		x.lockHolders[x.job.AsOperator] = nil // this job has the lock now
		previous.acknowledge(x.client.silenceTimeout())
	}
	return x.follow(ctx, sh)
}

// upload sends what turns the tree that the host has into the job's.
func (x *exchange) upload(sh *shell, have string) error {
	delta, err := x.job.Code.From(have)
	if err != nil {
		return err
	}
	whole := 0
	if delta.Whole {
		whole = 1
	}
	sh.allow(x.limit + x.client.stepTimeout())
	header := fmt.Sprintf("%-16d%-16d%-16d", whole, len(delta.Remove), delta.Size)
	sh.send(io.MultiReader(strings.NewReader(header+delta.Remove), delta.Archive(), strings.NewReader(x.job.Code.Hash)))
	return nil
}

func unexpected(verb string) error {
	return runner.Unknown.Errorf("the host sent the unexpected message %q; see its output", verb)
}

// Write receives the job's output.
func (x *exchange) Write(p []byte) (int, error) {
	if err := x.count(len(p)); err != nil {
		return 0, err
	}
	return x.output.Write(p)
}

// count notes that output has arrived. host.sh limits the output too, but a
// compromised host might not.
func (x *exchange) count(size int) error {
	x.offset += int64(size)
	if x.offset > 2*MaxOutput {
		return runner.Unknown.Errorf("the host sent more output than it was allowed")
	}
	return nil
}

// follow reads a running job's output and result.
func (x *exchange) follow(ctx context.Context, sh *shell) (Exit, error) {
	if verb, _, err := sh.expect(); verb != "running" {
		return Exit{}, cmp.Or(err, unexpected(verb))
	}
	verb, status, err := sh.next(x)
	for verb == "asks" && x.job.Answer != nil {
		if err := x.answer(ctx, sh, status); err != nil {
			return Exit{}, err
		}
		verb, status, err = sh.next(x)
	}
	if verb == "cut" {
		x.output.Drop() // half a line may hold half a secret, which no mask knows
		fmt.Fprintf(x.output, "[bridge: the output passed %d MiB or filled /run; only its end follows]\n", MaxOutput>>20)
		verb, status, err = sh.next(x)
	}
	if verb != "ended" {
		return Exit{}, cmp.Or(err, unexpected(verb))
	}
	var report, inputs reportBuffer
	verb, _, err = sh.next(&report)
	if verb == "inputs" {
		verb, _, err = sh.next(&inputs)
	}
	if verb != "fetched" {
		return Exit{}, cmp.Or(err, unexpected(verb))
	}
	sh.timer.Stop()
	x.ended, x.heard = sh, time.Now()

	if status == "timeout" {
		return Exit{}, runner.Timeout.Errorf("killed after %s, with its children", x.timeout())
	}
	code, err := strconv.Atoi(status)
	if err != nil {
		return Exit{}, unexpected(status)
	}
	return Exit{Code: code, Report: report.data, Inputs: inputs.data, Unanswered: x.unanswered}, nil
}

type reportBuffer struct{ data []byte }

func (b *reportBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > maxReport {
		return 0, runner.Unknown.Errorf("the report is larger than the limit of %d MiB", maxReport>>20)
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

func (x *exchange) notStarted(ctx context.Context, cause error) error {
	x.disconnect()
	if errors.Is(ctx.Err(), context.Canceled) {
		return runner.Blocked.Errorf("the run was interrupted")
	}
	return runner.Unreachable.Errorf("%v before anything was started", cause)
}

// resume reconnects to a job that may be running, until it has the result or
// the host has been away for too long.
func (x *exchange) resume(ctx context.Context, cause error) (Exit, error) {
	deadline, patience := x.launched.Add(x.limit+x.client.stepTimeout()), 2*x.client.stepTimeout()
	if x.guarded() { // the job may have cut the way in, which the host will then put back
		deadline, patience = deadline.Add(x.client.opts.ConfirmWithin), max(patience, x.client.confirmTimeout())
	}
	x.heard = time.Now()
	for pause := 100 * time.Millisecond; time.Since(x.heard) < patience && time.Now().Before(deadline); pause = min(2*pause, 5*time.Second) {
		if x.guarded() && x.obstacle == turnedAway {
			pause = x.client.opts.ConfirmWithin / 4 // more refusals could get the bastion banned
		}
		x.disconnect()
		select {
		case <-ctx.Done():
			return Exit{}, runner.Unknown.Errorf("bridge stopped waiting; the job goes on, and the host removes its secrets")
		case <-time.After(max(pause, x.blindRest())):
		}
		sh, err := x.open(ctx, map[string]any{"mode": "attach"})
		if _, final := errors.AsType[*refusedError](err); final && !x.guarded() {
			return Exit{}, runner.Unknown.Errorf("%v, and then: %v", cause, err)
		} else if err != nil {
			continue
		}
		sh.allow(time.Until(deadline))
		exit, err := x.follow(ctx, sh)
		x.finish(sh)
		if !isLost(err) {
			return exit, err
		}
		x.heard = time.Now()
	}
	x.disconnect()
	return Exit{}, runner.Unknown.Errorf("%v after the job started, and its result could not be fetched", cause)
}
