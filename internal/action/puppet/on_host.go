package puppet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"bridge/internal/inputs"
	"bridge/internal/remote"
	"bridge/internal/secrets"
	"bridge/runner"
)

// compileOnHost sends a host the code, less what is private to others, and has it compile and apply.
func (t *turn) compileOnHost(ctx context.Context) (result runner.Result, err error) {
	n := t.node
	exit, hooks, err := t.sendCode(ctx, n.accepted == nil || n.pinned == nil && len(n.pins.Names) > 0 || t.refreshFacts)
	if err == nil && hooks.Stopped {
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

// sendCode runs the job. A host's private files can depend on its facts, so if the bastion is unsure
// of those, it guesses that they are as in the inventory. A host whose facts differ only reports them.
func (t *turn) sendCode(ctx context.Context, unsure bool) (exit remote.Exit, hooks hookResult, err error) {
	n := t.node
	if err := inputs.Declare(t.session, func() (inputs.Declaration, error) { return t.declare(n, nil) }); err != nil {
		return exit, hooks, err
	}
	p, err := n.env.privacy()
	if err != nil {
		return exit, hooks, err
	}
	choosing := n.choosingFacts(p)
	if at := slices.IndexFunc(slices.Collect(maps.Values(choosing)), leavesItsLevel); at >= 0 && !unsure {
		return exit, hooks, fmt.Errorf("a trusted fact of its holds a slash, two dots or a wildcard, which could lead to another host's data; "+
			"correct it on the host, and run bridge lookup %s KEY --refresh-facts", n.host.ID)
	}
	d, err := p.divide(n.given, t.fleetScopes)
	if err != nil {
		return exit, hooks, err
	}
	own, err := p.own(d, n.given, n.variable)
	if err != nil {
		return exit, hooks, err
	}
	job, r := t.job(n), run{Withholds: len(d.private) > 0, Assumed: map[string]any{}}
	job.Code, job.Secrets = d.tree, append(job.Secrets, own...)
	if unsure && len(choosing) > 0 {
		r.Assumed, job.Last = choosing, false
	}
	exit, hooks, err = t.send(ctx, job, r)
	if facts, unreadable := readReport(hooks.Facts); err == nil && unreadable == nil && len(r.Assumed) > 0 {
		err = t.acceptFirst(n, facts)
	}
	return exit, hooks, err
}

// choosingFacts returns the host's own facts that its hierarchy uses and that the bastion can decide by,
// as the bastion takes them to be.
func (n *node) choosingFacts(p *privacy) map[string]any {
	choosing := map[string]any{}
	for _, l := range p.levels {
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
	if hooks.Withheld != "" {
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

// explainWithheld returns the error of a host that has looked for a file that it was not sent.
func (t *turn) explainWithheld(hooks hookResult) error {
	n := t.node
	p, _ := n.env.privacy()
	facts, err := readReport(hooks.Facts)
	var changes []string
	for _, name := range slices.Sorted(maps.Keys(n.choosingFacts(p))) {
		if change := n.changeOf(segments(name), facts); change != "" {
			changes = append(changes, change)
		}
	}
	if err == nil && len(changes) > 0 && n.accepted != nil {
		return t.hold(n, facts, changes, []string{n.env.onBastion(hooks.Withheld)})
	}
	return p.whyWithheld(hooks.Withheld)
}
