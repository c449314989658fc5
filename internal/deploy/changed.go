package deploy

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sourcegraph/conc/iter"

	"bridge/internal/action"
	"bridge/internal/inputs"
	"bridge/internal/record"
	"bridge/internal/remote"
	"bridge/inventory"
	"bridge/runner"
)

// keptRecords is how long after max_age the record of an apply is removed.
const keptRecords = 30 * 24 * time.Hour

// records returns where the inputs of a step's applies are kept.
func (p *playbookRun) records(play *loadedPlay, step action.Step) *inputs.Step {
	book := p.book.StateKey
	if book == record.Unlisted {
		book = p.book.File
	}
	records := p.site.Inputs.Step(fmt.Sprintf("%q %s %q %d %q", book, play.Kind, play.Name, play.namesakes, step.Name))
	records.Given = func(id string) inputs.Given {
		h := play.Generation.Fleet.Host(id)
		machine := h.Address
		if h.Server != nil {
			machine += " " + h.Server.ID
		}
		return inputs.Given{"its address or its server": {[]byte(machine)}, "the play's check": {[]byte(play.Check)}}
	}
	return records
}

// isTracked reports whether a step declares its inputs for a host.
func isTracked(step action.Step, h *inventory.Host) bool {
	tracked, ok := actionFor(step.Action, h).(action.Tracked)
	return ok && tracked.IsTracked() && !step.Gathers
}

// choose says why each of a step's hosts is applied or left out. A run that is
// not for changed hosts alone gives no reasons.
func (p *playbookRun) choose(play *loadedPlay, step action.Step) []record.Choice {
	records := p.records(play, step)
	if p.Changed && p.Kind != Plan && p.lastState == nil {
		p.lastState, _ = record.ReadState(p.site.StateDir) // without it, every host is applied
	}
	choice := func(h **inventory.Host) record.Choice {
		c := record.Choice{Ref: play.refs[*h]}
		if p.Changed && step.Action != nil && !step.Aside && !step.Ungated && p.live(*h) {
			c.Because, c.SameSince = p.because(records, play, step, *h)
		}
		return c
	}
	return iter.Map(step.Hosts, choice)
}

// because returns why a host must be applied, or else when it last was.
func (p *playbookRun) because(records *inputs.Step, play *loadedPlay, step action.Step, h *inventory.Host) (why string, sameSince time.Time) {
	switch {
	case p.repeating:
		return "what other hosts share with it changed", sameSince
	case step.Gathers:
		return "it has to be asked about itself first", sameSince
	case p.Kind == Plan && play.IsLocalCommand():
		return "", sameSince
	case !isTracked(step, h):
		return "this " + play.Kind + " play always runs", sameSince
	}
	verdict := records.Compare(h, func(s remote.Session) error {
		_, err := step.Action.Apply(p.untilStop, s)
		return err
	})
	switch age := time.Since(verdict.Applied); {
	case verdict.Applied.IsZero() && p.unconverged(h) != "":
		return p.unconverged(h), sameSince
	case len(verdict.Because) > 0:
		return firstCauses(verdict.Because), sameSince
	case p.All:
		return "--all asks for it", sameSince
	case p.Kind == Plan:
	case p.changedHosts[h.ID]:
		return "an earlier play has just changed it", sameSince
	case p.unconverged(h) != "":
		return p.unconverged(h), sameSince
	case p.lastState == nil || p.lastState.Hosts[h.ID][p.book.StateKey] == nil:
		return "bridge status has no result for it", sameSince
	case age > p.site.Changed.MaxAge || age < 0:
		return "changed.max_age has passed since its last apply", sameSince
	}
	return "", verdict.Applied
}

// unconverged says how the playbook last ended on a host, unless it converged.
func (p *playbookRun) unconverged(h *inventory.Host) string {
	if p.lastState == nil {
		return ""
	}
	switch last := p.lastState.Hosts[h.ID][p.book.StateKey]; {
	case last == nil:
	case last.Disabled != nil || last.Stopped:
		return "it has been disabled or stopped"
	case !last.Status.Converged() && last.Status != "":
		return "its last run ended as " + string(last.Status)
	}
	return ""
}

func firstCauses(causes []string) string {
	const shown = 3
	if len(causes) <= shown {
		return strings.Join(causes, "; ")
	}
	return fmt.Sprintf("%s; and %d more", strings.Join(causes[:shown], "; "), len(causes)-shown)
}

// tracked calls apply for a host's turn, and keeps the host's records of inputs true.
func (t *turns) tracked(ctx context.Context, s remote.Session, apply func(context.Context, remote.Session) (runner.Result, error)) (runner.Result, error) {
	id := s.Host().ID
	if t.Noop || t.step.Gathers {
		return apply(ctx, s)
	}
	var recorder *inputs.Recorder
	if t.Kind.Converges() && isTracked(t.step, s.Host()) {
		if err := t.records.Forget(id); err != nil {
			return runner.Result{}, fmt.Errorf("cannot remove the record of its last apply, which would mislead --changed: %w; mend state_dir", err)
		}
		recorder = t.records.Record(s)
		s = recorder
	}
	result, err := apply(ctx, s)
	var problem error
	// A trial or an ad-hoc command has changed the host behind the playbooks' backs.
	if mayHaveChanged := result.Changed > 0 || s.Sent() && err != nil; t.unlisted && mayHaveChanged && t.Kind != Exec {
		problem = t.records.ForgetHost(id)
	}
	// A host that is held to a dry run has a reason, and has not been applied.
	whole := err == nil && result.Status.Converged() && result.Status != runner.WouldChange && result.Reason == "" && !result.Partial
	if recorder != nil && whole && problem == nil {
		problem = recorder.Save()
	}
	if problem != nil {
		t.site.Warn(fmt.Sprint("cannot keep the records for --changed: ", problem))
	}
	return result, err
}

// forgetOld removes the records and the checkouts that nothing needs any more.
func (r *run) forgetOld() {
	if r.Whole() && !r.Noop {
		r.site.Inputs.Prune(time.Now().Add(-r.site.Changed.MaxAge - keptRecords))
	}
	if !r.Kind.Converges() {
		return
	}
	if err := r.gen.PruneCheckouts(r.untilStop); err != nil {
		r.site.Warn(fmt.Sprint("cannot remove the old checkouts of refs: ", err))
	}
}
