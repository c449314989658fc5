package puppet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"bridge/internal/action"
	"bridge/internal/record/facts"
	"bridge/runner"
)

const neverReported = "it has never reported its facts, so it cannot be compiled"

// compileStored compiles the host from the facts that it last reported.
func (s *service) compileStored(ctx context.Context, last applied) error {
	q, err := s.lastQuestion(last)
	if err != nil {
		return err
	} else if q.Facts == nil {
		return runner.Skipped.Errorf(neverReported)
	}
	s.node.absent, q.Digest = true, cmp.Or(q.Digest, "sha256")
	reported, err := readReport(q.Facts)
	if err == nil {
		err = s.acceptFirst(s.node, reported)
	}
	if err != nil {
		return err
	}
	return s.compile(ctx, q, reported)
}

// redo is the Redo of the job's work.
func (s *service) redo(ctx context.Context) error {
	last, err := s.lastApplied()
	if err != nil {
		return err
	}
	return s.compileStored(ctx, last)
}

// Foresee implements action.Foreseer. It compares a host's catalog with the last one that was applied.
func (a *Action) Foresee(ctx context.Context, session action.Session) (runner.Result, error) {
	t := &turn{Action: a, session: session}
	result, err := t.foresee(ctx)
	// A collector that waits for other hosts is not the fault of the code.
	if status := runner.StatusOf(err); ctx.Err() == nil && (status == runner.Skipped || status == runner.Blocked) {
		return runner.Result{Status: runner.Skipped, Unjudged: []string{err.Error()}}, nil
	}
	for _, warning := range t.said.warnings {
		result.Warn(warning)
	}
	return result, err
}

func (t *turn) foresee(ctx context.Context) (result runner.Result, err error) {
	switch {
	case t.master == nil:
		return result, runner.Skipped.Errorf("it is left out, since its catalog is compiled on the host; run plan without --offline")
	case !t.gen.Reports.Get(facts.Puppet, t.session.Host().ID).Reported():
		return result, runner.Skipped.Errorf(neverReported)
	}
	if t.node, err = t.prepare(ctx, t.session); err != nil {
		return result, err
	}
	s := t.newService()
	last, lost := s.lastApplied()
	s.findCycle, result.Revision = true, t.node.env.snapshot.Revision
	if err := s.compileStored(ctx, last); err != nil {
		return result, err
	}
	if cycle := s.made.reply.Cycle; cycle != "" {
		return result, errors.New("it has a dependency cycle: " + s.hider()(cycle))
	}
	if err := s.keep(s.made.compiled); err != nil { // in memory, for the hosts that collect from it
		return result, err
	}
	s.compare(last, lost, &result)
	return result, nil
}

// compare says how the catalog differs from the last applied one. lost is why there is none.
func (s *service) compare(last applied, lost error, result *runner.Result) {
	result.Status = runner.Unchanged
	if lost == nil && last.Outline.Sum == s.made.whole.Sum {
		return
	}
	hide := s.hider()
	for _, failed := range s.made.whole.MissingSources() {
		failed.Name, failed.Message = hide(failed.Name), hide(failed.Message)
		result.Add(failed)
	}
	switch {
	case errors.Is(lost, fs.ErrNotExist):
		result.Status, result.Unjudged = runner.Skipped, []string{"it compiles, but no catalog has been applied to it in full, so there is none to compare with"}
	case lost != nil:
		result.Status, result.Unjudged = runner.Skipped, []string{fmt.Sprint("it compiles, but its last catalog cannot be read: ", lost)}
	default:
		last.Outline.Hide(hide)
		s.outline(hide).Since(last.Outline, result)
		for _, note := range s.made.whole.Deferred() {
			result.Unjudged = append(result.Unjudged, hide(note))
		}
	}
	if why := s.made.reply.NoGraph; why != "" {
		result.Unjudged = append(result.Unjudged, "it may have a dependency cycle, since the bastion cannot build its graph: "+hide(why))
	}
	if only, skipped := s.tags(); len(only)+len(skipped) > 0 {
		result.Unjudged = append(result.Unjudged, "its play has tags, so it would apply only part of its catalog")
	}
	if result.Failed > 0 {
		result.Status = runner.Failed
	} else if result.Changed > 0 {
		result.Status = runner.WouldChange
	}
}
