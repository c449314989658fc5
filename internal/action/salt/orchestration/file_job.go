package orchestration

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"bridge/internal/action"
	"bridge/internal/action/salt/host"
	"bridge/internal/action/salt/pydata"
	"bridge/inventory"
	"bridge/runner"
)

// chosen are the hosts of a job.
type chosen struct {
	matched []*inventory.Host         // the play's hosts that the target matches, or may match
	taking  []*inventory.Host         // those of matched that this run is for
	unknown map[*inventory.Host]error // why it is not known whether the target matches
}

// choose finds a job's hosts. Earlier steps may have changed their grains.
func (r *fileRun) choose(j *job) (c chosen) {
	holding, unknown := r.Minions.Match(j.target, r.Matched)
	c.unknown = unknown
	c.matched = slices.DeleteFunc(slices.Clone(r.Matched), func(h *inventory.Host) bool { return unknown[h] == nil && !slices.Contains(holding, h) })
	candidates := c.matched
	if j.subset > 0 { // every part of a split play must choose the same
		candidates = slices.DeleteFunc(holding, func(h *inventory.Host) bool { return !r.Live(h) || !r.Split && !slices.Contains(r.Targets, h) })
		candidates = candidates[:min(j.subset, len(candidates))]
	}
	c.taking = slices.DeleteFunc(slices.Clone(r.Targets), func(h *inventory.Host) bool { return !slices.Contains(candidates, h) })
	return c
}

// A minionReturn is what a master would have heard from one host.
type minionReturn struct {
	Ret     any    `json:"ret"`
	Retcode int    `json:"retcode,omitempty"`
	Failed  bool   `json:"failed,omitempty"`
	Out     string `json:"out"`
}

// publish takes a job as a step, and returns its hosts' returns by their names.
func (r *fileRun) publish(step *fileStep, published *pydata.Map) (map[string]minionReturn, error) {
	j, f, err := r.readJob(published)
	if err != nil {
		return nil, step.fault(err)
	}
	var answers sync.Map
	f.FalseFails, f.Answered = step.Function == "salt.function", func(id string, answer any) { answers.Store(id, answer) }
	hosts, done := r.choose(j), r.progress[step.Name]
	if len(hosts.taking) > 0 {
		r.warnOfMissedSteps(step)
	}
	taken := action.Step{
		Name: step.Name, Hosts: hosts.taking, Action: r.actionOf(j, f, hosts), Serial: r.Serial,
		ChangesUnseen: !f.AppliesStates(), Retries: done.jobs > 0 && step.job != nil,
	}
	if j.batch != nil {
		taken.Serial = j.batch
	}
	done.jobs++

	returns := map[string]minionReturn{}
	outcomes := r.take(taken)
	for _, o := range outcomes {
		answer, answered := answers.Load(o.Host.ID)
		if !o.Status.OK() {
			r.noteFailure(step)
		} else if !o.Status.Converged() {
			continue
		}
		returns[o.Host.Name] = returnOf(o.Result, answer, answered)
	}
	dropped, _ := r.Minions.Match(j.target, slices.Collect(maps.Keys(r.Dropped)))
	for _, h := range dropped {
		r.noteFailure(step)
		returns[h.Name] = minionReturn{Ret: "its ref could not be applied", Failed: true}
	}
	if step.job == nil || len(returns) > 0 || step.optional() {
		return returns, nil
	} else if len(hosts.matched) == 0 {
		r.fail(step.unmatched())
		return returns, nil
	}
	done.passedOver = !slices.ContainsFunc(outcomes, func(o runner.Outcome) bool { return o.Status == runner.Skipped })
	// Salt would fail a step that nobody answers.
	return map[string]minionReturn{"nobody": returnOf(runner.Result{Status: runner.Unchanged}, nil, false)}, nil
}

// noteFailure counts a host's failure for a step, and for those that run its file.
func (r *fileRun) noteFailure(step *fileStep) {
	for name, done := range r.progress {
		if name == step.Name || slices.Contains(step.Within, name) {
			done.failures++
		}
	}
}

func (r *fileRun) readJob(published *pydata.Map) (*job, *host.Function, error) {
	j, err := r.newJob(published)
	if err != nil {
		return nil, nil, err
	}
	name, kwargs := pydata.Text(published.Get("fun")), &pydata.Map{}
	for key, value := range published.Child("kwarg").All {
		if !strings.HasPrefix(name, "state.") || key != "queue" && key != "concurrent" { // the host's lock makes those two needless
			kwargs.Set(key, value)
		}
	}
	args, _ := published.Get("arg").([]any)
	f, err := host.NewFunction(name, args, kwargs)
	return j, f, err
}

// actionOf returns what a job does to each host. It fails a host if it is not known
// whether the target matches it.
func (r *fileRun) actionOf(j *job, f *host.Function, hosts chosen) action.Action {
	a := r.actions.Call(f)
	var anyFailed atomic.Bool
	return action.Func(func(ctx context.Context, s action.Session) (runner.Result, error) {
		if err := hosts.unknown[s.Host()]; err != nil {
			return runner.Result{}, fmt.Errorf("cannot tell whether %q matches it: %w", j.tgt, err)
		} else if j.failhard && anyFailed.Load() {
			return runner.Result{}, runner.Blocked.Errorf("another host has failed, and failhard is set")
		}
		result, err := a.Apply(ctx, s)
		if result.Status == runner.Failed || err != nil && runner.StatusOf(err) == runner.Failed {
			anyFailed.Store(true)
		}
		return result, err
	})
}

// returnOf returns what Salt is told of a host. That is the function's own answer, if it
// gave one. A state function gives none, so Salt gets one made-up state, which says whether
// the host converged and how many states changed.
func returnOf(result runner.Result, answer any, answered bool) minionReturn {
	converged := result.Status.Converged()
	if answered && (converged || answer == false) {
		return minionReturn{Ret: answer}
	} else if answered {
		return minionReturn{Ret: answer, Retcode: 1}
	}
	summary := verdict{Result: &converged, Comment: result.Reason}
	if result.Changed > 0 {
		summary.Changes = map[string]any{"states": result.Changed}
	}
	return minionReturn{Ret: map[string]verdict{"bridge_|-all_|-all_|-states": summary}, Failed: !converged, Out: "highstate"}
}
