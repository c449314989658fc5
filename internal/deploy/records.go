package deploy

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"bridge/internal/action"
	"bridge/internal/ansible/template"
	"bridge/internal/record"
	"bridge/internal/record/facts"
	"bridge/internal/record/inputs"
	"bridge/internal/remote"
	"bridge/internal/site"
	"bridge/runner"
)

// keptRecords is how long after max_age the record of an apply is removed.
const keptRecords = 30 * 24 * time.Hour

// recordKey identifies the playbook in the records of inputs.
func (p *playbookRun) recordKey() string {
	if p.book.StateKey == record.Unlisted {
		return p.book.StateKey + p.book.File
	}
	return p.book.StateKey
}

// records returns where the inputs of a step's applies are kept.
func (p *playbookRun) records(play *loadedPlay, step action.Step) *inputs.Step {
	records := p.site.Inputs.Step(p.recordKey(), fmt.Sprintf("%s %q %d %q", play.Kind, play.Name, play.Namesakes, step.Name))
	records.Given = func(id string) inputs.Given {
		h, given := play.Generation.Fleet.Host(id), inputs.Given{}
		route, err := p.site.Routes.Of(h)
		given.Add("its address or its login", fmt.Appendln(nil, route.User, route.Endpoint(), route.Via(), err))
		if h.Server != nil {
			given.Add("its server", []byte(h.Server.ID))
		}
		if play.Check != "" {
			line, err := template.Command(play.Check, play.Vars(h))
			given.Add("the play's check", fmt.Appendln(nil, line, err))
		}
		return given
	}
	return records
}

// earlierPlaybooks returns the playbooks that a whole run takes before this one.
func (p *playbookRun) earlierPlaybooks() (keys []string) {
	configured, _ := site.ConfiguredPlaybooks(p.site.Config)
	at := slices.IndexFunc(configured, func(book site.Playbook) bool { return book.StateKey == p.book.StateKey })
	for _, book := range configured[:max(at, 0)] {
		keys = append(keys, book.StateKey)
	}
	return keys
}

// tracked applies a host and confirms its login, and keeps the host's records of inputs true.
func (t *turns) tracked(ctx context.Context, turn *remote.Turn, s action.Session, apply action.Func) (runner.Result, error) {
	id := s.Host().ID
	if t.Kind.needsNoCode() {
		return t.confirmed(ctx, turn, s, nil, apply)
	}
	if t.Noop {
		result, err := t.confirmed(ctx, turn, s, nil, apply)
		if t.mayHaveChanged(s, result, err) {
			t.warnOfRecords(t.site.Inputs.ForgetHost(id, nil, nil))
		}
		return result, err
	}
	var recorder *inputs.Recorder
	if t.Kind.Converges() && isTracked(t.step, s.Host()) {
		if err := t.records.Forget(id); err != nil {
			return runner.Result{}, fmt.Errorf("cannot remove the record of its last apply, which would mislead --changed: %w; mend state_dir", err)
		}
		recorder = t.records.Record(s)
		s = recorder
	}
	sharesOtherData := t.watchShared(id)
	result, err := t.confirmed(ctx, turn, s, recorder, apply)
	converged := err == nil && result.Status.Converged()

	var problem error
	if t.mayHaveChanged(s, result, err) || sharesOtherData() {
		problem = t.forgetLater(id)
	}
	whole := converged && result.Status != runner.WouldChange && !result.Held && !result.Partial
	if recorder != nil && whole {
		problem = cmp.Or(problem, recorder.Save())
	}
	t.warnOfRecords(problem)
	return result, err
}

// mayHaveChanged reports whether a turn may have changed its host.
func (t *turns) mayHaveChanged(s action.Session, result runner.Result, err error) bool {
	if t.Noop { // an engine may let a resource insist on being applied even in a dry run
		return slices.ContainsFunc(result.Resources, func(r runner.Resource) bool { return r.Status == runner.Changed })
	}
	// A turn that has failed may have changed the host without saying so.
	failed := (err != nil || !result.Status.Converged()) && !t.step.Gathers
	return result.Changed > 0 || s.Sent() && (t.step.ChangesUnseen || failed)
}

func (r *run) warnOfRecords(problem error) {
	if problem != nil {
		r.site.Warn(fmt.Sprint("cannot keep the records for --changed: ", problem))
	}
}

// forgetLater removes a host's records of the steps that a whole run takes after
// this one. For a turn that is no part of such a run, that is all of them.
func (t *turns) forgetLater(id string) error {
	if t.step.Gathers {
		return t.site.Inputs.ForgetHost(id, nil, nil)
	}
	return t.site.Inputs.ForgetHost(id, t.earlierPlaybooks(), t.taken)
}

// watchShared returns a function that reports whether a turn has replaced what the host shares. It watches
// only turns outside the configured playbooks, and gathering ones. After those, the host's usual applies must
// run again to restore its data.
func (t *turns) watchShared(id string) (replaced func() bool) {
	before := map[facts.Engine]string{}
	shared := func(e facts.Engine) string {
		text, _ := json.Marshal(t.site.Reports.Get(e, id).Shared)
		return string(text) + t.site.Reports.CatalogsWritten(e, id)
	}
	for _, e := range facts.Engines {
		if (t.book.StateKey == record.Unlisted || t.step.Gathers) && t.site.Reports.Get(e, id).Reported() {
			before[e] = shared(e)
		}
	}
	return func() bool {
		return slices.ContainsFunc(facts.Engines, func(e facts.Engine) bool { return before[e] != "" && before[e] != shared(e) })
	}
}

// forgetOld removes the records and the checkouts that nothing needs any more.
func (r *run) forgetOld() {
	if r.Whole() && !r.Noop {
		r.site.Inputs.Prune(time.Now().Add(-r.site.Changed.MaxAge - keptRecords))
		r.forgetOrphanedLockouts()
	}
	if !r.Kind.Converges() {
		return
	}
	if err := r.gen.PruneCheckouts(r.untilStop); err != nil {
		r.site.Warn(fmt.Sprint("cannot remove the old checkouts of refs: ", err))
	}
}
