package deploy

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"bridge/internal/action"
	"bridge/internal/ansible/template"
	"bridge/internal/record/inputs"
	"bridge/internal/record/journal"
	"bridge/internal/remote"
	"bridge/runner"
)

// turns gives each host of a step one session and one log, for the step's
// action and the play's check after it.
type turns struct {
	*playbookRun
	where journal.Place
	play  *action.BoundPlay
	step  action.Step

	records *inputs.Step
	hold    *hold
}

func (t *turns) Apply(ctx context.Context, task runner.Task) (runner.Result, error) {
	if err := cmp.Or(t.hold.blocks(task.Host), t.admit(task.Host)); err != nil {
		return runner.Result{}, err
	}
	log, err := t.journal.OpenHostLog(t.where, task.Host.ID)
	if err != nil {
		return runner.Result{}, runner.Blocked.Errorf("cannot write its log on the bastion: %v", err)
	}
	defer log.Close()
	var turn *remote.Turn
	checking, proceed := false, task.Proceed
	task.Proceed = func() error {
		err := proceed()
		if checking && t.stopped() && runner.StatusOf(err) == runner.Blocked {
			return nil // an interruption waits for the check, as it does for the action
		}
		if err == nil && !turn.Sent() {
			return t.hold.blocks(task.Host)
		}
		return err
	}
	turn = t.begin(task, log)
	defer turn.Close()
	turn.DryRun, turn.Guarded = t.Noop, t.confirmsLogin()
	if t.Kind.Converges() {
		turn.Bastion = t.site.Bastion()
	}

	hasCheck := t.play.Check != "" && !t.Noop && !t.step.Gathers && !t.step.Unchecked
	apply := func(ctx context.Context, s action.Session) (runner.Result, error) {
		result, err := t.step.Action.Apply(ctx, s)
		if err != nil || !hasCheck || !result.Status.Converged() {
			return result, err
		}
		checking = true
		return t.check(ctx, session{Session: turn, unlocked: t.step.Unlocked}, result), nil
	}
	result, err := t.tracked(ctx, turn, session{Session: turn, unlocked: t.step.Unlocked, checkFollows: hasCheck}, apply)
	t.noteOtherBastion(turn, &result)
	return result, err
}

// begin starts a host's turn, which sends nothing until the host has been found to be
// the machine that bridge knows. The caller closes the turn.
func (r *run) begin(task runner.Task, log io.Writer) (turn *remote.Turn) {
	proceed := task.Proceed
	task.Proceed = func() error {
		if err := proceed(); err != nil || turn.Sent() {
			return err
		}
		return r.meet(turn)
	}
	turn = r.client.Begin(task, log)
	turn.RunID = r.id
	turn.Earlier = func(putBack remote.PutBack) { r.heardOf(task.Host, putBack, log) }
	return turn
}

// A session adds to each job what only the step knows.
type session struct {
	remote.Session
	inputs.Unrecorded
	unlocked, checkFollows bool
}

func (s session) Run(ctx context.Context, job remote.Job) (remote.Exit, error) {
	job.Unlocked, job.Last = s.unlocked, job.Last && !s.checkFollows
	return s.Session.Run(ctx, job)
}

// check runs the play's check on a host where the action went well.
func (t *turns) check(ctx context.Context, s action.Session, result runner.Result) runner.Result {
	var checked runner.Result
	line, err := template.Command(t.play.Check, t.play.Vars(s.Host()))
	if err == nil {
		checked, err = action.Command{Line: line}.Apply(ctx, s)
	}
	switch status := runner.StatusOf(err); {
	case err == nil && checked.Status.Converged():
	case err == nil:
		result.Status, result.Reason = runner.Failed, "the check failed: "+checked.Reason
		result.LastLines = checked.LastLines
	case status == runner.Timeout || status == runner.Unknown:
		result.Status, result.Reason = status, fmt.Sprint("the check: ", err)
	default:
		result.Status, result.Reason = runner.Failed, fmt.Sprint("the check could not run: ", err)
	}
	return result
}
