// Package salt is the engine that runs salt-call without a master. It also does
// the master's other work on the bastion: each host's pillar, and the order in
// which formulas are applied.
package salt

import (
	"context"
	"encoding/json"
	"fmt"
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
}

// Apply makes the host's pillar, ships it with the code, and runs Salt once.
func (a *Action) Apply(ctx context.Context, s remote.Session) (_ runner.Result, err error) {
	pillar := a.Made[s.Host().ID]
	if pillar == nil {
		if pillar, err = a.Pillars.Fetch(ctx, s, a.Snapshot); err != nil {
			return runner.Result{}, err
		}
	}
	c := call{host: s.Host(), code: a.Pillars.Code, snapshot: a.Snapshot, pillar: pillar, logLevel: a.Play.LogLevel, args: a.args(), last: true}
	o, err := c.run(ctx, s)
	if status := runner.StatusOf(err); status == runner.Timeout || status == runner.Unknown {
		return runner.Result{Secrets: pillar.SecretFiles}, err
	} else if err != nil {
		return runner.Result{}, err
	}
	a.Pillars.compareGrains(s.Host(), o.Grains)
	result, states := judge(o, a.Noop)
	writeLog(s.Log(), states, a.Diff)
	result.Reason = a.bastionPaths(c, result.Reason)
	result.Revision, result.Secrets = a.Snapshot.Revision, pillar.SecretFiles
	return result, nil
}

func (a *Action) args() []string {
	args := []string{"state.apply"}
	if len(a.Play.States) > 0 {
		states, _ := json.Marshal(a.Play.States) // Salt reads arguments as YAML
		args = append(args, string(states))
	}
	return append(args, fmt.Sprint("test=", a.Noop))
}

// bastionPaths rewrites the names of files in a message to those that the
// operator can edit.
func (a *Action) bastionPaths(c call, message string) string {
	message = strings.ReplaceAll(message, home+"/cache/files/base/", "salt://")
	return renderingSLS.ReplaceAllStringFunc(message, func(found string) string {
		name := strings.ReplaceAll(renderingSLS.FindStringSubmatch(found)[1], ".", "/")
		for _, file := range []string{name + ".sls", name + "/init.sls"} {
			if path := find(c.code.FileRoots, file); path != "" {
				return "Rendering " + path
			}
		}
		return found
	})
}
