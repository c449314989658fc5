package puppet

import (
	"context"
	"errors"
	"slices"

	"bridge/internal/action"
	"bridge/internal/facts"
	"bridge/internal/remote"
	"bridge/internal/site"
	"bridge/inventory"
	"bridge/playbooks"
	"bridge/runner"
)

// gatherThenApply returns a play's steps. Before the play is applied, the hosts
// that its hosts may collect from report their exports, if they never have.
func gatherThenApply(play *action.Play, a *Action) action.Steps {
	return func(ctx context.Context, take func(action.Step) []runner.Outcome) error {
		a.exchange.gather(ctx, take)
		step := play.Step(a)
		step.Timeouts = a.timeouts()
		take(step)
		return nil
	}
}

func (x *exchange) gather(ctx context.Context, take func(action.Step) []runner.Outcome) {
	if len(x.byType) == 0 {
		return
	}
	collectors := slices.DeleteFunc(slices.Clone(x.play.Targets), func(h *inventory.Host) bool { return !x.play.Live(h) })
	sources := x.sourcesOf(collectors)
	x.play.GatherParts(ctx, take, facts.Puppet, Engine{}, x.peers, func(peer site.Play, h *inventory.Host) (string, bool) {
		part := partOf(peer)
		if !sources[h.ID] {
			return part, false
		}
		report := x.gen.Reports.Get(facts.Puppet, h.ID)
		return part, !report.Reported() || slices.Contains(x.missingParts(h, report), part)
	})
}

// partOf names a play's part of a host's report. Plays that apply different
// manifests to one host each have their own classes and exports.
func partOf(play site.Play) string { return play.Action.(*playbooks.Puppet).Manifest }

// expectedParts returns, by host ID, the parts that the configured playbooks apply.
func expectedParts(g *site.Generation) map[string][]string {
	parts, _ := site.Part(g, "puppet parts", func() (map[string][]string, error) {
		parts := map[string][]string{}
		for _, play := range g.ConfiguredPlays() {
			options, ok := play.Action.(*playbooks.Puppet)
			if ok && !options.Noop {
				for _, h := range play.Matched {
					parts[h.ID] = append(parts[h.ID], partOf(play))
				}
			}
		}
		return parts, nil
	})
	return parts
}

// missingParts returns the parts that a host is expected to report and has not.
func (x *exchange) missingParts(h *inventory.Host, report *facts.Report) []string {
	return slices.DeleteFunc(slices.Clone(x.expectedParts[h.ID]), func(part string) bool {
		_, reported := report.Applied[part]
		return reported
	})
}

// awaitSources returns an error if a host must not collect a type yet, because
// some of the exports have never been reported.
func (x *exchange) awaitSources(collector *inventory.Host, name string) error {
	var sources []*inventory.Host
	for _, peer := range x.peers {
		for _, h := range peer.Matched {
			if x.byType[name].from[h.ID] {
				sources = append(sources, h)
			}
		}
	}
	return x.play.AwaitedParts(facts.Puppet, collector, name, sources, func(h *inventory.Host, report *facts.Report) bool {
		return len(x.missingParts(h, report)) > 0
	})
}

// Report implements action.Reporter. Its action compiles a host's catalog and
// applies none of it.
func (e Engine) Report(ctx context.Context, play *action.Play) (action.Action, error) {
	a, err := e.newAction(ctx, play)
	if err != nil {
		return nil, err
	}
	a.Noop, a.exchange.compileOnly = true, true
	return action.Func(func(ctx context.Context, s remote.Session) (runner.Result, error) {
		result, err := a.Apply(ctx, s)
		if errors.Is(err, errCompiled) {
			return runner.Result{Status: runner.Unchanged, Secrets: result.Secrets}, nil
		}
		return result, err
	}), nil
}
