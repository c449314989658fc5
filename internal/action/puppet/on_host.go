package puppet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"bridge/internal/record/inputs"
	"bridge/internal/remote"
	"bridge/internal/secrets"
	"bridge/runner"
)

// compileOnHost sends a host the code, less what is private to others, and has it compile and apply.
func (t *turn) compileOnHost(ctx context.Context) (result runner.Result, err error) {
	n := t.node
	unsure := n.accepted == nil || n.trustedValues == nil && len(n.trustedFacts.Names) > 0 || t.refreshFacts || n.hasOtherName()
	exit, hooks, err := t.sendCode(ctx, unsure)
	if err == nil && hooks.Stopped && unsure {
		t.said = output{}
		exit, hooks, err = t.sendCode(ctx, false)
	}
	if err == nil {
		result, err = t.hostResult(exit, hooks)
	}
	if t.session.Sent() {
		result.Secrets = secrets.Names(n.secrets)
	}
	return result, err
}

// sendCode runs the job. Which private files a host gets can depend on its facts. If the bastion is unsure of
// those, it sends the job with a guess, and a host whose facts differ reports them and stops. If the bastion
// is sure, the host stops only when a differing fact would have brought it a file.
func (t *turn) sendCode(ctx context.Context, unsure bool) (exit remote.Exit, hooks hookResult, err error) {
	n := t.node
	if err := t.session.Declare(func() (inputs.Declaration, error) { return t.declare(n, nil) }); err != nil {
		return exit, hooks, err
	}
	p, err := n.env.privacy()
	if err != nil {
		return exit, hooks, err
	}
	choosing := n.choosingFacts(p.levels)
	if !unsure && slices.ContainsFunc(slices.Collect(maps.Values(choosing)), leavesItsLevel) {
		return exit, hooks, fmt.Errorf("a trusted fact of its holds a slash, two dots or a wildcard, which could lead to another host's data; "+
			"correct it on the host, and run bridge lookup %s KEY --refresh-facts", n.host.ID)
	}
	d, err := p.divide(n.given, t.fleetScopes)
	if err != nil {
		return exit, hooks, err
	}
	own, err := p.own(d, n.given, n.variable, t.fleetScopes)
	if err != nil {
		return exit, hooks, err
	}
	job, r := t.job(n), run{Withholds: len(d.private) > 0, Assumed: n.choosingFacts(p.giving(n.given))}
	job.Code, job.Secrets = d.tree, append(job.Secrets, own...)
	if unsure && len(choosing) > 0 {
		r.Assumed, job.Last = choosing, false
	}
	exit, hooks, err = t.send(ctx, job, r)
	if facts, unreadable := readReport(hooks.Facts); err == nil && unreadable == nil && !job.Last {
		err = errors.Join(t.acceptFirst(n, facts), t.settle(n, nil))
	}
	return exit, hooks, err
}

// choosingFacts returns the host's own facts that some levels use and that the bastion can decide by,
// as the bastion takes them to be.
func (n *node) choosingFacts(levels []*privateLevel) map[string]any {
	choosing := map[string]any{}
	for _, l := range levels {
		for _, name := range l.names {
			if _, given := n.fromInventory(name, n.facts); given {
				continue
			}
			if value, known := n.acceptedFact(factName(name)); known {
				choosing[strings.Join(factName(name), ".")] = value
			}
		}
	}
	return choosing
}

// hostResult judges the job, and keeps what it reported.
func (t *turn) hostResult(exit remote.Exit, hooks hookResult) (runner.Result, error) {
	n := t.node
	if t.question != nil && hooks.Answer != nil {
		return t.answered(hooks.Answer, nil)
	}
	if hooks.Withheld != "" || hooks.Stopped {
		return runner.Result{Revision: n.env.snapshot.Revision}, t.explainWithheld(hooks)
	}
	if hooks.Classes == nil {
		return t.result(exit, hooks), nil
	}
	err := errors.Join(t.settle(n, nil), t.keep(compiled{noop: hooks.Noop, facts: hooks.Facts, classes: hooks.Classes}))
	if t.compileOnly || err != nil {
		return runner.Result{Status: runner.Unchanged}, err
	}
	return t.result(exit, hooks), nil
}

// explainWithheld returns the error of a host that has looked for a file that it was not sent, or would not look for its own.
func (t *turn) explainWithheld(hooks hookResult) error {
	n := t.node
	p, _ := n.env.privacy()
	facts, err := readReport(hooks.Facts)
	if err != nil {
		return err
	}
	reported := func(name string) (any, bool) {
		value, known := n.given(name)
		if _, given := n.fromInventory(name, n.facts); known && !given {
			value = dig(facts.values, factName(name))
		}
		return value, known
	}
	var changes, files []string
	for _, l := range p.levels {
		for name := range n.choosingFacts([]*privateLevel{l}) {
			if change := n.changeOf(segments(name), facts); change != "" {
				changes, files = append(changes, change), slices.Concat(files, l.reachAll(n.given), l.reachAll(reported))
			}
		}
	}
	if len(files) == 0 || n.accepted == nil {
		return p.whyWithheld(hooks.Withheld)
	}
	for i, name := range files {
		files[i] = n.env.onBastion(name)
	}
	return t.hold(n, facts, unique(changes), unique(files))
}
