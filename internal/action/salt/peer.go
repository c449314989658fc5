package salt

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sourcegraph/conc/pool"

	"bridge/internal/action"
	"bridge/internal/action/salt/host"
	"bridge/internal/action/salt/mine"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/action/salt/renderer"
	"bridge/internal/remote"
	"bridge/inventory"
	"bridge/playbooks"
	"bridge/runner"
)

const (
	peerPrefix = `{"peer":` // starts a question that is a peer call

	peerTimeout    = 2 * time.Minute
	maxPeerDepth   = 2                        // a function that a peer has called may call a peer itself, once
	callsPerTarget = int(remote.LastLane) / 2 // the other half of a host's lanes is kept for those inner calls
	targetsPerCall = 16                       // how many targets of one call are visited at once
)

// A peerCall is a host's publish.publish, or its publish.runner if it has no target. It is untrusted input.
type peerCall struct {
	Tgt     any             `json:"tgt"`
	TgtType string          `json:"tgt_type"`
	Fun     string          `json:"fun"`
	Arg     json.RawMessage `json:"arg"` // a list, in the tagged form of package pydata
	Runner  bool            `json:"runner"`
	Dry     bool            `json:"dry"` // the host is held to a dry run
}

// A peerCaller carries out the peer calls of one host's job.
type peerCaller struct {
	*Action
	session remote.Session
	asker   *mine.Asker
	last    struct { // a question comes again if the connection drops
		question string
		answer   []byte
	}
	warnings []string
}

func isPeerCall(question string) bool { return strings.HasPrefix(question, peerPrefix) }

// answering returns the function that answers a job's questions. It carries out peer
// calls, and passes any other question to the mine.
func (c *peerCaller) answering(ctx context.Context) func(string) ([]byte, error) {
	return func(question string) ([]byte, error) {
		if !isPeerCall(question) {
			return c.asker.Answer(question)
		} else if question == c.last.question {
			return c.last.answer, nil
		}
		var asked struct{ Peer peerCall }
		if json.Unmarshal([]byte(question), &asked) != nil {
			return nil, errors.New("publish was called with a function or a tgt_type that is not a text; correct the call")
		}
		value, err := c.call(ctx, asked.Peer)
		if err != nil {
			return nil, err
		}
		c.last.answer, err = json.Marshal(value)
		c.last.question = question
		return c.last.answer, err
	}
}

func (c *peerCaller) call(ctx context.Context, call peerCall) (any, error) {
	parsed, _ := pydata.ParseJSON(call.Arg)
	args, _ := parsed.([]any)
	switch {
	case !c.pillars.Code.Peer:
		return nil, errors.New("publish needs salt.peer; set it to true in bridge.yaml, once you have read the master's peer rules")
	case c.play.Noop || c.dry() || call.Dry:
		return nil, runner.Skipped.Errorf("it calls %.100s through publish, which a dry run does not do", call.Fun)
	case len(c.callers) >= maxPeerDepth:
		return nil, fmt.Errorf("publish of %.100s is over %d peer calls deep; look for a function that publishes itself", call.Fun, maxPeerDepth)
	case call.Runner:
		return c.callRunner(ctx, call.Fun, args)
	}
	targets, allowed, err := c.authorize(ctx, call)
	if err != nil {
		return nil, fmt.Errorf("publish of %.100s: %w", call.Fun, err)
	} else if !allowed {
		c.warn("the master's peer rules do not let it call %.100s on %.100q, so publish gave nothing", call.Fun, pydata.Text(call.Tgt))
		return struct{}{}, nil
	}
	if len(targets) == 0 {
		c.warn("publish of %.100s to %.100q matches no host of a Salt play", call.Fun, pydata.Text(call.Tgt))
	}
	f, err := host.NewFunction(call.Fun, args, nil)
	if err != nil {
		return nil, fmt.Errorf("publish: %w", err)
	} else if f.RunsAlone() {
		return nil, fmt.Errorf("publish of %s would apply states without the target's lock; use an orchestration file", f.Name)
	}
	return c.publish(ctx, f, targets)
}

func (c *peerCaller) warn(format string, args ...any) {
	c.warnings = append(c.warnings, fmt.Sprintf(format, args...))
}

// authorize finds a call's targets, and has Salt judge it by the master's peer rules.
// Pillar is matched exactly, since with wildcards a host could guess another's secrets letter by letter.
func (c *peerCaller) authorize(ctx context.Context, call peerCall) (targets []*inventory.Host, allowed bool, err error) {
	kind := cmp.Or(map[string]string{"pillar": "pillar_exact", "pillar_pcre": "pillar_exact", "compound": "compound_pillar_exact"}[call.TgtType], call.TgtType, "glob")
	// This waits for hosts that have never reported, and has the caller applied again if the targets change.
	if _, err := c.asker.AnswerRunner(renderer.Question{Store: renderer.KeysStore, Tgt: call.Tgt, TgtType: kind}); err != nil {
		return nil, false, err
	}
	if targets, err = c.minions.MinionsOf(call.Tgt, kind); err != nil {
		return nil, false, err
	}
	grants := c.pillars.Code.Master.GrantsOf("peer", c.session.Host().Name)
	within := map[string][]any{} // the hosts of each target that a grant names
	for _, grant := range grants {
		limited, _ := grant.(*pydata.Map)
		for _, tgt := range limited.Keys() {
			hosts, err := c.minions.MinionsOf(tgt, "compound")
			if err != nil {
				return nil, false, fmt.Errorf("the master's peer rules: %w", err)
			}
			within[tgt] = namesOf(hosts)
		}
	}
	err = c.pillars.Code.Renderer.Call(ctx, "may_publish", map[string]any{"grants": grants, "fun": call.Fun, "arg": call.Arg, "targets": namesOf(targets), "within": within}, &allowed)
	return targets, allowed && !strings.HasPrefix(call.Fun, "publish."), err
}

func namesOf(hosts []*inventory.Host) []any {
	return pydata.ListOf(hosts, func(h *inventory.Host) any { return h.Name })
}

// publish runs a function on some hosts. As under a master, one that does not answer is left out.
func (c *peerCaller) publish(ctx context.Context, f *host.Function, targets []*inventory.Host) (*pydata.Map, error) {
	var answers, results sync.Map // by host ID
	f.Typed, f.Answered = true, func(id string, answer any) { answers.Store(id, answer) }
	visits := pool.New().WithMaxGoroutines(targetsPerCall)
	play := c.play
	play.ByGeneration(play.MatchedPlay, targets, func(theirs *action.BoundPlay, err error) {
		var a *Action
		if err == nil {
			a, err = newAction(ctx, theirs)
		}
		called := action.Failing(err)
		if err == nil {
			// The caller's arguments must not pick the target's environment.
			a.options, a.function, a.callers = &playbooks.Salt{}, f, append(slices.Clip(c.callers), c.session.Host().Name)
			a.sharing.NeverRepeat, called = true, host.BesideApplies(a)
		}
		for _, h := range theirs.Targets {
			visits.Go(func() { results.Store(h.ID, c.visit(ctx, h, called)) })
		}
	})
	visits.Wait()
	returns := &pydata.Map{}
	for _, h := range targets {
		stored, _ := results.Load(h.ID)
		result := stored.(runner.Result)
		answer, answered := answers.Load(h.ID)
		switch {
		case result.LockedOut:
			return nil, fmt.Errorf("publish of %s to %s: %s", f.Name, h.ID, result.Reason)
		case answered:
			fmt.Fprintf(c.session.Log(), "bridge: %s has run %s for it\n", h.ID, f.Name)
			returns.Set(h.Name, answer)
		default:
			c.warn("publish of %s has no answer from %s (%s: %s)", f.Name, h.ID, result.Status, result.Reason)
		}
	}
	return returns, nil
}

// visit waits until a target has a lane to spare, and runs a call there.
func (c *peerCaller) visit(ctx context.Context, h *inventory.Host, called action.Action) runner.Result {
	if len(c.callers) == 0 {
		stored, _ := c.peerLanes.LoadOrStore(h.ID, make(chan struct{}, callsPerTarget))
		lanes := stored.(chan struct{})
		select {
		case lanes <- struct{}{}:
			defer func() { <-lanes }()
		case <-ctx.Done(): // the visit then ends at once
		}
	}
	return c.play.Visit(ctx, h, peerTimeout, called)
}

// callRunner runs a runner that the master's peer_run allows.
func (c *peerCaller) callRunner(ctx context.Context, name string, args []any) (any, error) {
	if !c.pillars.Code.Master.Grants("peer_run", c.session.Host().Name, name) {
		c.warn("the master's peer_run does not let it call %.100s, so publish.runner gave nothing", name)
		return struct{}{}, nil
	}
	req := renderer.Request{ID: c.pillars.Code.Master.ID(), Grains: map[string]any{}, Runner: &renderer.Runner{Name: name, Arg: args}}
	reply, err := c.pillars.Render(ctx, req)
	if err != nil {
		return nil, err
	}
	return reply.Data, c.pillars.NoteMasterReply(reply)
}
