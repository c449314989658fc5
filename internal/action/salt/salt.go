package salt

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"bridge/internal/action"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/code/bundle"
	"bridge/internal/record/inputs"
	"bridge/internal/remote"
	"bridge/inventory"
	"bridge/playbooks"
	"bridge/runner"
)

// An Action applies a highstate, or the play's states, to each host.
type Action struct {
	action.Settings
	Play     *playbooks.Salt
	Snapshot *bundle.Snapshot // of the Code's Sources
	Pillars  *Pillars
	Made     map[string]*Pillar // by host ID, for hosts whose pillar has been made already
	Override *pydata.Map        // merged over each host's pillar; may be nil

	refreshGrains bool
	sharing       *sharing
	function      *function // if set, it runs in place of state.apply
	callers       []string  // the hosts whose peer calls have led to the function, the nearest last
	mayBeEmpty    bool      // a host passes if the files have no states for it
}

// Apply makes the host's pillar, ships it with the code, and runs Salt once.
func (a *Action) Apply(ctx context.Context, s remote.Session) (runner.Result, error) {
	if a.Noop && !a.function.runsInDryRun() {
		return runner.Result{}, runner.Skipped.Errorf("a dry run does not call %s", a.function.name)
	}
	asker := &asker{sharing: a.sharing, host: s.Host()}
	pillar, err := a.pillar(withRunner(ctx, asker.runner), s)
	if err != nil {
		return runner.Result{}, err
	}
	return a.run(ctx, s, pillar, asker)
}

func (a *Action) run(ctx context.Context, s remote.Session, pillar *Pillar, asker *asker) (runner.Result, error) {
	c := call{host: s.Host(), code: a.Pillars.Code, snapshot: a.Snapshot, pillar: pillar, logLevel: a.Play.LogLevel, args: a.args(), last: true}
	c.instructions = a.instructions(asker)
	peers := &peerCaller{Action: a, session: s, asker: asker}
	c.instructions.answer = peers.answering(ctx)
	if err := inputs.Declare(s, func() (inputs.Declaration, error) { return a.declare(ctx, c) }); err != nil {
		return runner.Result{}, err
	}
	o, err := c.run(ctx, s)
	if fresh := a.takeSameGrains(ctx, pillar, o); fresh != nil && o.Stopped != "" && pillar.checkGrains(o.Grains) != nil {
		pillar, c.pillar = fresh, fresh
		o, err = c.run(ctx, s)
	}
	var halted error
	if err == nil && o.Halted {
		halted = cmp.Or(c.whyStopped(o), errors.New("a master would have given it another pillar"))
	}
	a.Pillars.noteHost(pillar, o)
	if err != nil && s.Sent() {
		return runner.Result{Secrets: pillar.SecretFiles}, err
	} else if err != nil {
		return runner.Result{}, err
	}
	result := a.conclude(s, o, asker)
	if halted != nil {
		result.Status, result.Reason = runner.Failed, "a state changed a grain and reloaded the pillar, so no later state ran; "+halted.Error()
	}
	for _, warning := range peers.warnings {
		result.Warn(warning)
	}
	a.Pillars.keepEvents(o.Notes, &result)
	result.Reason = a.bastionPaths(c, result.Reason)
	result.Revision, result.Secrets = a.Snapshot.Revision, pillar.SecretFiles
	return result, nil
}

// pillar returns what the host receives in this play.
func (a *Action) pillar(ctx context.Context, s remote.Session) (*Pillar, error) {
	asked, err := a.env(s.Host())
	if err != nil {
		return nil, err
	}
	env, _ := a.Pillars.Code.environments(s.Host(), asked)
	made := a.Made[s.Host().ID]
	if made != nil && asked.Override == nil && reflect.DeepEqual(made.env, env) {
		return made, nil
	}
	return a.Pillars.Fetch(ctx, s, a.Snapshot, asked)
}

// env returns what the play says about a host's pillar. If the play's own pillar
// cannot be filled in, the error comes with an Env that has the rest.
func (a *Action) env(h *inventory.Host) (Env, error) {
	override, err := a.override(h)
	return Env{Saltenv: a.Play.Saltenv, Pillarenv: a.Play.Pillarenv, Named: len(a.states()) > 0, Override: override}, err
}

// args returns the words of salt-call's command line that name the function.
func (a *Action) args() []string {
	args := []string{"state.apply"}
	if a.function != nil {
		args[0] = a.function.name
	}
	if !a.function.appliesStates() {
		return args
	}
	if len(a.Play.States) > 0 {
		states, _ := json.Marshal(a.Play.States) // Salt reads arguments as YAML
		args = append(args, string(states))
	}
	if a.Play.Saltenv != "" { // as an argument, it has to pass the host's lock_saltenv
		args = append(args, fmt.Sprintf("saltenv=%q", a.Play.Saltenv))
	}
	return append(args, fmt.Sprint("test=", a.dry()))
}

// dry reports whether this is a dry run, which changes neither the host nor its stored report.
func (a *Action) dry() bool { return a.Noop || a.function != nil && a.function.dry }

// reports reports whether the host may send its grains and its mine. A play's dry run does,
// so that the readers of the mine see what would change. That run keeps them only in memory.
func (a *Action) reports() bool {
	return !a.dry() || a.function == nil && a.sharing.gen.Reports.DryRun
}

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
	names := a.states()
	if a.function.appliesStates() && len(names) > 0 {
		return strings.Join(names, ",")
	} else if a.function == nil || slices.Contains([]string{"state.apply", "state.highstate"}, a.function.name) {
		return "highstate"
	}
	return ""
}

func (a *Action) instructions(asker *asker) instructions {
	told := instructions{dry: a.dry(), report: a.function.appliesStates(), diff: a.Diff}
	if f := a.function; f != nil {
		// A host that has never reported does so on its first call of the mine, or else it
		// would count as reported without the entries of its mine_functions.
		first := strings.HasPrefix(f.name, "mine.") && !asker.report(asker.host).Reported()
		told.args, told.typed, told.report = f.args, f.typed, told.report || f.reports || first
	}
	told.report = told.report && a.reports()
	told.mayHold = a.function.appliesStates() && !a.dry() && (a.function == nil || !a.function.testGiven)
	if len(a.callers) > 0 {
		told.caller = a.callers[len(a.callers)-1]
	}
	told.alone = a.function.runsAlone()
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
		result, states = judge(o, a.dry() || o.Held != "")
		if o.Held != "" && result.Status.Converged() {
			result.Reason = fmt.Sprintf("a dry run, since test is set in %.30s", o.Held)
		}
		if states == nil && result.Status == runner.Failed {
			result.Reason = a.blameOwnSaltenv(s.Host(), o, result.Reason)
		}
		result.Agent = agentOf(o, states)
		writeLog(s.Log(), states, a.Diff)
		if a.Diff {
			addDiffs(result.Resources, states)
		}
	}
	if o.unanswered != nil {
		result.Status, result.Reason = runner.StatusOf(o.unanswered), o.unanswered.Error()
	}
	compiled := states != nil || result.Status.Converged() || !a.function.appliesStates()
	if compiled && a.reports() {
		asker.keep(o.Notes, a.part(), states, &result)
	}
	asker.warnOfAbsentEntries(&result)
	return result
}

// steps takes a salt play's one step, after any that gather for the mine.
func (a *Action) steps(ctx context.Context, take takeStep) error {
	take = a.sharing.gathering(ctx, take)
	take(a.sharing.play.Step(a))
	return nil
}
