package salt

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"bridge/internal/action"
	"bridge/internal/action/salt/host"
	"bridge/internal/action/salt/mine"
	"bridge/internal/action/salt/pillar"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/code/bundle"
	"bridge/internal/record/facts"
	"bridge/internal/record/inputs"
	"bridge/inventory"
	"bridge/playbooks"
	"bridge/runner"
)

// A takeStep runs one of a play's steps, and returns its hosts' outcomes.
type takeStep = func(action.Step) []runner.Outcome

// playsOwn is the function of a play that applies its states, or a highstate.
var playsOwn = &host.Function{Name: "state.apply"}

// An Action runs one of Salt's functions on each host, with that host's pillar.
type Action struct {
	action.Settings
	*standIn
	play     *action.BoundPlay
	snapshot *bundle.Snapshot
	sharing  *mine.Sharing

	function   *host.Function
	options    *playbooks.Salt
	made       map[string]*pillar.Pillar // by host ID, the pillars that have been made already
	callers    []string                  // the hosts whose peer calls have led to the function, the nearest last
	mayBeEmpty bool                      // a host passes if the files have no states for it
}

// newAction returns the action that applies a play. It is never nil, but cannot be
// used if there is an error.
func newAction(ctx context.Context, play *action.BoundPlay) (_ *Action, err error) {
	a := &Action{Settings: play.Settings, play: play, function: playsOwn, options: optionsOf(play)}
	if a.standIn, err = open(play.Generation); err != nil {
		return a, err
	}
	a.sharing = a.minions.Share(play, Engine{})
	a.snapshot, err = a.pillars.Code.Snapshot(ctx)
	return a, err
}

// optionsOf returns the options of a salt play. For an orchestrate play they are empty.
func optionsOf(play *action.BoundPlay) *playbooks.Salt {
	options, _ := play.Action.(*playbooks.Salt)
	return cmp.Or(options, &playbooks.Salt{})
}

// envOf returns what a play says about a host's pillar. If the placeholders in the play's
// own pillar cannot be filled in, the error comes with an Env that has the rest.
func envOf(options *playbooks.Salt, run action.Settings, h *inventory.Host) (env pillar.Env, err error) {
	env = pillar.Env{Saltenv: options.Saltenv, Pillarenv: options.Pillarenv, Named: len(options.States) > 0}
	if options.Pillar != nil {
		env.Override, err = pillar.Fill(pydata.MapFromYAML(options.Pillar), run.Vars(h))
	}
	return env, err
}

// env is envOf with the function's arguments added. Those are data, and have no placeholders.
func (a *Action) env(h *inventory.Host) (pillar.Env, error) {
	env, err := envOf(a.options, a.Settings, h)
	env.Named, env.Override = len(a.states()) > 0, cmp.Or(env.Override, a.function.Override)
	return env, err
}

// Apply makes the host's pillar, ships it with the code, and runs Salt.
func (a *Action) Apply(ctx context.Context, s action.Session) (runner.Result, error) {
	if a.Noop && !a.function.RunsInDryRun() {
		return runner.Result{}, runner.Skipped.Errorf("a dry run does not call %s", a.function.Name)
	}
	env, err := a.env(s.Host())
	if err != nil {
		return runner.Result{}, err
	}
	made, asker := a.made[s.Host().ID], a.sharing.Asker(s.Host())
	if made == nil || !a.pillars.Fits(made, env) {
		if made, err = a.pillars.With(asker.AnswerRunner).Fetch(ctx, s, a.snapshot, env); err != nil {
			return runner.Result{}, err
		}
	}
	return a.run(ctx, s, made, asker)
}

func (a *Action) run(ctx context.Context, s action.Session, made *pillar.Pillar, asker *mine.Asker) (runner.Result, error) {
	peers := &peerCaller{Action: a, session: s, asker: asker}
	c := host.Call{
		Host: s.Host(), Code: a.pillars.Code, Snapshot: a.snapshot, Pillar: a.pillars.ForHost(made),
		LogLevel: a.options.LogLevel, Args: a.args(), Last: true, Instructions: a.instructions(s.Host()),
	}
	c.Answer = peers.answering(ctx)
	if err := s.Declare(func() (inputs.Declaration, error) { return a.declare(ctx, c) }); err != nil {
		return runner.Result{}, err
	}
	o, err := c.Run(ctx, s)
	if fresh := a.acceptHarmlessGrains(ctx, made, o); fresh != nil && o.Stopped != "" && made.CheckGrains(o.Grains) != nil {
		// The host stopped for a changed grain that makes no difference, so it gets a second try.
		made, c.Pillar = fresh, a.pillars.ForHost(fresh)
		o, err = c.Run(ctx, s)
	}
	if errors.As(err, new(host.StoppedError)) {
		err = cmp.Or(a.pillars.WhyStopped(made, o), err)
	}
	a.pillars.NoteHost(made, o)
	if err != nil && s.Sent() {
		return runner.Result{Secrets: made.SecretFiles}, err
	} else if err != nil {
		return runner.Result{}, err
	}
	result := a.conclude(c, o, s.Log(), asker)
	if o.Halted {
		why := cmp.Or(a.pillars.WhyStopped(made, o), errors.New("a master would have given it another pillar"))
		result.Status, result.Reason = runner.Failed, "a state changed a grain and reloaded the pillar, so no later state ran; "+why.Error()
	}
	for _, warning := range peers.warnings {
		result.Warn(warning)
	}
	a.keepEvents(o.Notes, &result)
	result.Reason = c.BastionPaths(result.Reason)
	result.Revision, result.Secrets = a.snapshot.Revision, made.SecretFiles
	return result, nil
}

// acceptHarmlessGrains accepts the changed grains that a host has reported, if they bring
// it the same pillar and the same entries of the mine. It returns the pillar that is made
// from them, or nil. A dry run, or a run at a ref, stores nothing, because the grains might
// still make a difference to the live pillar.
func (a *Action) acceptHarmlessGrains(ctx context.Context, made *pillar.Pillar, o *host.Outcome) *pillar.Pillar {
	if o == nil || o.Halted {
		return nil
	}
	fresh, g := a.pillars.WithSameData(ctx, made, o.Grains), a.play.Generation
	if fresh == nil || !a.minions.AllowsTheSame(made.Host, fresh.Grains) {
		return nil
	}
	if !g.Reports.DryRun && !g.IsAtRef() {
		if err := a.pillars.AcceptGrains(made.Host, o.Grains); err != nil {
			g.Warn(err.Error())
		}
	}
	return fresh
}

// args returns the words of salt-call's command line that name the function.
func (a *Action) args() []string {
	args := []string{a.function.Name}
	if !a.function.AppliesStates() {
		return args
	}
	if len(a.options.States) > 0 {
		states, _ := json.Marshal(a.options.States) // Salt reads arguments as YAML
		args = append(args, string(states))
	}
	if a.options.Saltenv != "" { // as an argument, it is subject to the host's lock_saltenv
		args = append(args, fmt.Sprintf("saltenv=%q", a.options.Saltenv))
	}
	return append(args, fmt.Sprint("test=", a.dry()))
}

// dry reports whether this is a dry run, which changes neither the host nor its stored report.
func (a *Action) dry() bool { return a.Noop || a.function.Dry }

// mayReport reports whether the host may send its grains and its mine. It may in a play's dry
// run, so that the readers of the mine see what would change. That run keeps them only in memory.
func (a *Action) mayReport() bool {
	return !a.dry() || a.function == playsOwn && a.play.Generation.Reports.DryRun
}

// states returns the names of the states to apply, or none for a highstate.
func (a *Action) states() []string {
	if len(a.options.States) > 0 {
		return a.options.States
	}
	return a.function.States()
}

// part returns the name under which a host's report keeps the states that the
// action applies, or "" if they are not kept.
func (a *Action) part() string {
	if names := a.states(); a.function.AppliesStates() && len(names) > 0 {
		return strings.Join(names, ",")
	} else if a.function.Name == "state.apply" || a.function.Name == "state.highstate" {
		return "highstate"
	}
	return ""
}

func (a *Action) instructions(h *inventory.Host) host.Instructions {
	f := a.function
	// A host that has never reported does so on its first call of the mine. Otherwise it
	// would count as having reported, without the entries of its mine_functions.
	first := strings.HasPrefix(f.Name, "mine.") && !a.play.Generation.Reports.Get(facts.Salt, h.ID).Reported()
	told := host.Instructions{
		MoreArgs: f.Args, Typed: f.Typed, Dry: a.dry(), Diff: a.Diff, Alone: f.RunsAlone(),
		Report:  (f.AppliesStates() || f.Reports || first) && a.mayReport(),
		MayHold: f.AppliesStates() && !a.dry() && !f.TestGiven,
	}
	if len(a.callers) > 0 {
		told.Caller = a.callers[len(a.callers)-1]
	}
	return told
}

// conclude judges and logs what came back, and keeps what the host reported.
func (a *Action) conclude(c host.Call, o *host.Outcome, log io.Writer, asker *mine.Asker) runner.Result {
	var v host.Verdict
	switch {
	case !a.function.AppliesStates():
		v.Result = a.function.Judge(c.Host.ID, o, log)
	case a.mayBeEmpty && o.IsEmpty():
		v.Status = runner.Unchanged
		v.Warn(cmp.Or(strings.Join(a.states(), " and "), "the highstate") + " has no states for this host")
	default:
		v = c.Judge(o, log)
	}
	if o.Unanswered != nil {
		v.Status, v.Reason = runner.StatusOf(o.Unanswered), o.Unanswered.Error()
	}
	// A host whose states did not compile keeps its last report.
	if (v.Compiled || v.Status.Converged() || !a.function.AppliesStates()) && a.mayReport() {
		asker.Keep(o.Notes, a.part(), v.SLS, &v.Result)
	}
	asker.WarnOfAbsentEntries(&v.Result)
	return v.Result
}
