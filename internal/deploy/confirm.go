package deploy

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"bridge/internal/action"
	"bridge/internal/record/inputs"
	"bridge/internal/remote"
	"bridge/internal/text/plain"
	"bridge/inventory"
	"bridge/runner"
)

// confirmsLogin reports whether the step's hosts must let bridge in again after a change.
func (t *turns) confirmsLogin() bool {
	wanted := !t.NoConfirmLogin && (t.play.ConfirmLogin == nil || *t.play.ConfirmLogin)
	return wanted && (t.Kind.Converges() || t.Kind == Call) && !t.step.Unlocked && !t.step.Gathers
}

// confirmed calls apply, and then makes the login that shows that the way in is still open.
// The recorder is the one that s passes through, or nil if the turn is not tracked.
func (t *turns) confirmed(ctx context.Context, turn *remote.Turn, s action.Session, recorder *inputs.Recorder, apply action.Func) (runner.Result, error) {
	if recorder == nil && turn.Guarded && t.hold.lasts() { // a lock-out is stored with the inputs that caused it
		recorder = t.records.Record(s)
		s = inputs.ByFirstJob(recorder)
	}
	result, err := apply(ctx, s)
	var c remote.Confirmation
	if t.mayHaveChanged(s, result, err) || t.Kind == Call { // a function does not say what it changes
		c = turn.Confirm(ctx)
	} else {
		turn.Unchanged()
	}
	switch c.Verdict {
	case remote.Confirmed:
		if err == nil && result.Status.Converged() && result.Status != runner.WouldChange && !result.Partial {
			t.hold.passed(s.Host())
		}
		return result, err
	case remote.ShutOut, remote.Vanished:
		t.hold.lockedOut(s.Host(), c.Changed, recorder)
	}
	if len(c.Things) > 0 { // what was put back may have been set by an earlier play, so all must run again
		t.warnOfRecords(t.site.Inputs.ForgetHost(s.Host().ID, nil, nil))
	}
	return t.unconfirmed(result, err, c), nil
}

// unconfirmed returns the result of a turn after which no login succeeded in time.
func (r *run) unconfirmed(result runner.Result, err error, c remote.Confirmation) runner.Result {
	after := "after its turn"
	var changed []string
	for _, resource := range result.Resources {
		if resource.Status == runner.Changed {
			changed = append(changed, resource.Name)
		}
	}
	if len(changed) > 0 {
		after = "after " + plain.Some(changed) + " changed"
	}
	if err != nil && runner.StatusOf(err) != runner.Unknown {
		result.Warn("its turn had failed too: " + err.Error())
	} else if err == nil && !result.Status.Converged() {
		result.Warn("its turn had failed too: " + result.Reason)
	}
	result.Status, result.PutBack, result.NotPutBack = runner.Failed, c.Things, c.Failed
	within, putBack := r.site.SSH.ConfirmWithin, "it put back "+cmp.Or(plain.Some(c.Things), "nothing")
	switch c.Verdict {
	case remote.ShutOut:
		result.LockedOut, result.Restored = true, c.BackIn
		result.Reason = fmt.Sprintf("it shut bridge out %s (%s); %s, and bridge ", after, c.Cause, putBack) +
			map[bool]string{true: "is in again", false: "is STILL LOCKED OUT"}[c.BackIn]
	case remote.TooLate:
		result.Reason = fmt.Sprintf("no login came within %s %s (%s), so %s; the next run applies the change again", within, after, c.Cause, putBack)
	case remote.Vanished:
		result.Status = runner.Unknown
		result.Reason = fmt.Sprintf("it has not come back %s (%s); it is off, slow to boot, cut off or has shut bridge out", after, c.Cause)
		if err != nil {
			result.Reason = fmt.Sprintf("%v; it has not come back (%s)", err, c.Cause)
		}
	default:
		result.Status = runner.Unknown
		result.Reason = fmt.Sprintf("%v; if the way in has changed, the host puts it back after %s", cmp.Or(err, fmt.Errorf("bridge stopped waiting for a login %s", after)), within)
	}
	return result
}

// heardOf reports that a host has undone an unconfirmed change since bridge last reached it.
func (r *run) heardOf(h *inventory.Host, putBack remote.PutBack, log io.Writer) {
	text := fmt.Sprintf("%s put back %s, since no login confirmed an earlier turn in time; the next apply of that play makes the change again",
		h.ID, cmp.Or(plain.Some(putBack.Things), "nothing"))
	if len(putBack.Failed) > 0 {
		text += ". It could not put back " + plain.Some(putBack.Failed)
	}
	fmt.Fprintln(log, "bridge:", plain.Line(text))
	r.site.Warn(text)
	r.warnOfRecords(r.site.Inputs.ForgetHost(h.ID, nil, nil))
	if putBack.HasFilter() && !r.Noop {
		r.holdAfterAll(h)
	}
}
