package orchestration

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/internal/action/salt/host"
	"bridge/internal/action/salt/mine"
	"bridge/internal/action/salt/pillar"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/renderer"
	"bridge/inventory"
	"bridge/runner"
)

// A fileRun is an orchestration file's play under way. Salt on the bastion runs
// the file, and the fileRun answers its events.
type fileRun struct {
	*Play
	actions Actions
	sharing *mine.Sharing

	take   takeStep
	resume renderer.Resume
	stop   context.CancelFunc // ends Salt

	files    map[string]*fileStep // by name, the steps of every file so far
	progress map[string]*progress // by name
	err      error                // the first failure that cannot be put down to a host
}

// progress is what has become of a step since it last began.
type progress struct {
	jobs       int
	passedOver bool // all of its hosts are disabled or outside the run
	failures   int  // of hosts, in it or in the files that it runs
}

func (r *fileRun) run(ctx context.Context) error {
	options, pillars := r.options(), r.Pillars.With(r.sharing.AnswerMaster)
	override, err := pillar.Fill(pydata.MapFromYAML(options.Pillar), r.Vars(r.Generation.Fleet.Host(inventory.Localhost)))
	if err != nil {
		return err
	}
	req, err := fileRequest(ctx, pillars, renderer.Orchestrate{SLS: options.SLS, Test: r.Noop}, override)
	if err != nil {
		return err
	}
	// After an interruption Salt goes on, so that each step that is left is recorded as blocked.
	alive, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	r.stop = stop
	err = pillars.Code.Renderer.Converse(alive, req, func(resume renderer.Resume) error {
		r.resume = resume
		event, err := r.next(alive, nil, nil)
		for event != nil && err == nil {
			event, err = r.handle(alive, ctx, event)
		}
		return err
	})
	return cmp.Or(r.err, err)
}

// next answers the last event, or makes it fail. It deals with Salt's questions itself, and
// returns the next event that is about a step, or nil when the file has ended.
func (r *fileRun) next(ctx context.Context, answer any, failure error) (*renderer.Event, error) {
	pillars := r.Pillars.With(r.sharing.AnswerMaster)
	for {
		r.fail(failure)
		reply, err := r.resume(answer, failure)
		if err == nil {
			err = r.Pillars.NoteMasterReply(reply)
		}
		if err != nil || reply.Event == nil {
			return nil, err
		}
		switch event := reply.Event; event.Kind {
		case renderer.Asking:
			answer, failure = pillars.Runners.AnswerText(event.Question)
		case renderer.Nesting:
			var inner renderer.Request
			inner, failure = pillars.MasterRequest(ctx, event.Pillar, event.Pillarenv)
			answer = inner.Pillar
		default:
			return event, nil
		}
	}
}

// fail keeps the play's first error, and warns of later ones.
func (r *fileRun) fail(err error) {
	if err != nil && r.err != nil {
		r.Generation.Warn(err.Error())
	}
	r.err = cmp.Or(r.err, err)
}

// handle acts on an event, and returns the next. ctx lasts as long as Salt does, and
// untilStop ends when the run is interrupted.
func (r *fileRun) handle(ctx, untilStop context.Context, event *renderer.Event) (*renderer.Event, error) {
	if event.Kind == renderer.Planned {
		return r.next(ctx, nil, r.prepare(untilStop, event.Steps))
	}
	step, err := r.newStep(event.Step)
	if err != nil {
		return nil, err
	}
	interrupted := untilStop.Err() != nil
	switch event.Kind {
	case renderer.Publishing:
		if interrupted && r.progress[step.Name].jobs > 0 {
			return nil, runner.Blocked.Errorf("the run was interrupted") // or Salt would wait for each retry
		}
		returns, err := r.publish(step, event.Job)
		return r.next(ctx, returns, err)
	case renderer.Beginning:
		r.progress[step.Name] = &progress{}
		if step.job == nil && !step.Nests {
			return r.runHere(ctx, step)
		} else if interrupted {
			blocked, _ := json.Marshal(verdict{Result: new(false), Comment: "the run was interrupted"})
			r.passOver(step, blocked)
			return r.next(ctx, json.RawMessage(blocked), nil)
		}
	case renderer.Ended:
		r.ended(step, event.Result)
	case renderer.PassedOver:
		r.passOver(step, event.Result)
	}
	return r.next(ctx, nil, nil)
}

// prepare has hosts report if a target needs their grains. It refuses a step
// whose target needs only names and matches none, since no earlier step can change that.
func (r *fileRun) prepare(ctx context.Context, compiled []renderer.Step) error {
	plan, err := r.newSteps(compiled)
	if err != nil {
		return err
	}
	needsReports := false
	for _, step := range plan {
		r.files[step.Name] = step
		switch {
		case step.job == nil && !step.Nests && r.Split:
			return step.fault(errors.New("it runs on the bastion, and would do so once for each ref; give all of the play's hosts one ref"))
		case step.job == nil:
		case step.job.target.ReadsGrains || step.job.target.ReadsPillar:
			needsReports = true
		case len(r.choose(step.job).matched) == 0 && !step.optional():
			return step.unmatched()
		}
	}
	if needsReports {
		r.sharing.GatherTargets(ctx, r.take)
	}
	return nil
}

// ended records what a step's jobs have left unrecorded. That is a failure for which no
// host has failed, or a step that passed without any job.
func (r *fileRun) ended(step *fileStep, result json.RawMessage) {
	done, verdict := r.progress[step.Name], readVerdict(result)
	switch {
	case verdict.failed() && done.failures == 0 && (r.err == nil || done.jobs == 0 && !step.Nests):
		r.fail(step.fault(errors.New(verdict.reason())))
	case !verdict.failed() && done.jobs == 0 && (step.job != nil || r.Noop):
		r.passOver(step, result)
	}
}

// passOver records why Salt did not run a step.
func (r *fileRun) passOver(step *fileStep, result json.RawMessage) {
	verdict := readVerdict(result)
	taken := action.Step{Name: step.Name, Action: action.Failing(runner.Skipped.Errorf("%s", verdict.reason()))}
	if step.job != nil {
		taken.Hosts = r.choose(step.job).taking
	} else {
		taken.Hosts = []*inventory.Host{r.Generation.Fleet.Host(inventory.Localhost)}
	}
	if verdict.failed() {
		taken.Blocked = verdict.reason()
	}
	r.take(taken)
}

// warnOfMissedSteps warns if a step requires another that passed only because none of its
// hosts is in this run.
func (r *fileRun) warnOfMissedSteps(step *fileStep) {
	for name, other := range r.files {
		required := slices.Contains(step.requires, other.ID) || slices.Contains(step.requires, pydata.Text(other.Arguments.Get("name")))
		if done := r.progress[name]; required && done != nil && done.passedOver {
			r.Generation.Warn(fmt.Sprintf("%s: the step %s runs without %s, which it requires, because all of that step's hosts are disabled or outside this run", step.file, step.Name, name))
		}
	}
}

// A verdict is Salt's result for a step.
type verdict struct {
	Result  *bool          `json:"result"`
	Comment any            `json:"comment"`
	Changes map[string]any `json:"changes,omitempty"`
}

func readVerdict(result json.RawMessage) (v verdict) {
	_ = json.Unmarshal(result, &v) // Salt has checked its shape
	return v
}

func (v verdict) failed() bool { return v.Result != nil && !*v.Result }

func (v verdict) reason() string {
	return strings.TrimPrefix(host.Summarize(pydata.Text(v.Comment)), "An exception occurred in this state: bridge_faults.RenderError: ")
}
