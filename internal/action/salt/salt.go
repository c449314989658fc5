// Package salt is the engine that runs salt-call without a master. It also does
// the master's other work on the bastion: each host's pillar, and the order in
// which formulas are applied.
package salt

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"bridge/internal/action"
	"bridge/internal/bundle"
	"bridge/internal/remote"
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
	Override *Map               // merged over each host's pillar; may be nil

	refreshGrains bool
	sharing       *sharing
	function      *function // if set, it runs in place of state.apply
	mayBeEmpty    bool      // it passes if its files have no states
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
	o, err := c.run(ctx, s)
	a.Pillars.takeNote(s.Host(), o)
	if status := runner.StatusOf(err); status == runner.Timeout || status == runner.Unknown {
		return runner.Result{Secrets: pillar.SecretFiles}, err
	} else if err != nil {
		return runner.Result{}, err
	}
	result := a.conclude(s, o, asker)
	result.Reason = a.bastionPaths(c, result.Reason)
	result.Revision, result.Secrets = a.Snapshot.Revision, pillar.SecretFiles
	return result, nil
}

// pillar returns what the host receives in this play.
func (a *Action) pillar(ctx context.Context, s remote.Session) (_ *Pillar, err error) {
	asked := a.env()
	env, _ := a.Pillars.Code.environments(s.Host(), asked)
	pillar := a.Made[s.Host().ID]
	if pillar == nil || !reflect.DeepEqual(pillar.env, env) {
		if pillar, err = a.Pillars.FetchEnv(ctx, s, a.Snapshot, asked); err != nil {
			return nil, err
		}
	}
	override, err := a.override(s.Host())
	return a.Pillars.Overridden(pillar, override), err
}

func (a *Action) env() Env {
	return Env{Saltenv: a.Play.Saltenv, Pillarenv: a.Play.Pillarenv, Named: len(a.states()) > 0}
}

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

var (
	cachedFile   = regexp.MustCompile(regexp.QuoteMeta(home) + `/cache/files/[^/]+/`)
	renderingSLS = regexp.MustCompile(`Rendering SLS '([^':]+):([\w.-]+)'`)
)

// bastionPaths rewrites the names of files in a message to those that the
// operator can edit.
func (a *Action) bastionPaths(c call, message string) string {
	message = cachedFile.ReplaceAllString(message, "salt://")
	return renderingSLS.ReplaceAllStringFunc(message, func(found string) string {
		parts := renderingSLS.FindStringSubmatch(found)
		name := strings.ReplaceAll(parts[2], ".", "/")
		for _, file := range []string{name + ".sls", name + "/init.sls"} {
			if path := find(c.code.FileRoots.Of(parts[1]), file); path != "" {
				return "Rendering " + path
			}
		}
		return found
	})
}
