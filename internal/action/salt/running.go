package salt

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"bridge/internal/remote"
	"bridge/runner"
)

// dry reports whether the host must be left as it is, and its last report too.
func (a *Action) dry() bool { return a.Noop || a.function != nil && a.function.dry }

// states returns the names of the states to apply, or none for a highstate.
func (a *Action) states() []string {
	if a.function != nil && a.function.appliesStates() {
		return a.function.names()
	}
	return a.Play.States
}

// part returns the name under which a host's report keeps the states that the
// action applies, or "" if they are not kept.
func (a *Action) part() string {
	if names := a.states(); a.function.appliesStates() && len(names) > 0 {
		return strings.Join(names, ",")
	} else if a.function == nil || slices.Contains([]string{"state.apply", "state.highstate"}, a.function.name) {
		return "highstate"
	}
	return ""
}

func (a *Action) instructions(asker *asker) instructions {
	told := instructions{answer: asker.answer, report: a.function.appliesStates()}
	if f := a.function; f != nil {
		// A host's first word to the mine brings its mine_functions along.
		first := strings.HasPrefix(f.name, "mine.") && !asker.report(asker.host).Reported()
		told.args, told.typed, told.report = f.args, f.typed, told.report || f.reports || first
	}
	told.report = told.report && !a.dry()
	return told
}

// conclude judges and logs what came back, and keeps what the host reported.
func (a *Action) conclude(s remote.Session, o *outcome, asker *asker) runner.Result {
	var (
		result runner.Result
		states []state
	)
	switch {
	case !a.function.appliesStates():
		result = a.function.judge(s.Host().ID, o, s.Log())
	case a.mayBeEmpty && string(o.Local) == "{}" && len(o.Logged) == 0:
		result.Status = runner.Unchanged
		result.Warn(cmp.Or(strings.Join(a.states(), " and "), "the highstate") + " has no states for this host")
	default:
		result, states = judge(o, a.dry())
		writeLog(s.Log(), states, a.Diff)
	}
	if o.unanswered != nil {
		result.Status, result.Reason = runner.StatusOf(o.unanswered), o.unanswered.Error()
	}
	compiled := states != nil || result.Status.Converged() || !a.function.appliesStates()
	if compiled && !a.dry() {
		asker.keep(o.Notes, a.part(), states, &result)
	}
	asker.warnOfUnsent(&result)
	return result
}

// steps are those of a salt play.
func (a *Action) steps(ctx context.Context, take taker) error {
	a.sharing.gathering(ctx, take)(a.sharing.play.Step(a))
	return nil
}
