package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"bridge/internal/action"
	"bridge/internal/code/refs"
	"bridge/internal/site"
	"bridge/inventory"
	"bridge/runner"
)

// generationOf returns the generation that a host runs from, in a play that was
// planned from gen. The run's own ref, if any, is for the hosts that it has chosen.
func (r *run) generationOf(gen *site.Generation, h *inventory.Host, chosen bool) (*site.Generation, error) {
	if r.Ref != "" && chosen {
		return r.atOwnRef(gen)
	}
	if pins, _ := gen.Pins(); r.Environment != "" && chosen && pins.ByHost[h.ID] != nil {
		return nil, fmt.Errorf("it is pinned to %s, which stands in for any environment; unpin it, or try the branch with --ref", refs.Short(pins.ByHost[h.ID].Ref))
	}
	return gen.For(r.untilStop, h)
}

// atOwnRef returns a generation at the run's ref, if it has one. A plan is of what a merge would give.
func (r *run) atOwnRef(gen *site.Generation) (*site.Generation, error) {
	if r.Kind == Plan {
		return gen.Merged(r.untilStop, r.Ref)
	}
	return gen.At(r.untilStop, r.Ref)
}

// forReviewers returns what makes a plan's messages name the repository's files, and not a checkout's.
func (r *run) forReviewers(gen *site.Generation) func(string) string {
	if r.Kind == Plan {
		if at, err := r.atOwnRef(gen); err == nil {
			return at.WithLivePaths
		}
	}
	return func(text string) string { return text }
}

// splitByRef returns the play's targets for each ref, with those of the live
// checkout first, and notes each host's ref.
func (r *run) splitByRef(play *loadedPlay) ([][]*inventory.Host, error) {
	if r.Kind.needsNoCode() || play.IsLocalCommand() {
		return nil, nil
	}
	pins, err := play.Generation.Pins()
	if err != nil {
		return nil, err
	}
	for _, warning := range pins.Idle {
		r.site.Warn(warning)
	}
	r.notePins(play, pins)
	play.refs = map[*inventory.Host]string{}
	byRef := map[string][]*inventory.Host{}
	for _, h := range play.Targets {
		ref := r.Ref
		if pin := pins.ByHost[h.ID]; pin != nil {
			if ref != "" && ref != pin.Ref {
				r.site.Warn(fmt.Sprintf("some of these hosts are pinned to %s, which other runs will go on giving them", pin.Ref))
			}
			ref = cmp.Or(ref, pin.Ref)
		}
		play.refs[h], byRef[ref] = ref, append(byRef[ref], h)
	}
	var parts [][]*inventory.Host
	for _, ref := range slices.Sorted(maps.Keys(byRef)) {
		parts = append(parts, byRef[ref])
	}
	return parts, nil
}

// A part is those hosts of a play that run from one ref.
type part struct {
	play  *action.BoundPlay
	steps action.Steps

	next     func() (action.Step, bool)
	pending  action.Step
	done     bool
	outcomes []runner.Outcome // of the step that was taken last
}

func (p *part) advance(outcomes []runner.Outcome) {
	p.outcomes = outcomes
	step, more := p.next()
	p.pending, p.done = step, !more
}

// isOwn reports whether the part's pending step can be taken alone, without waiting for the other parts.
func (p *part) isOwn() bool { return p.pending.Gathers || p.pending.Aside }

var errOtherSteps = errors.New("its ref gives this play other steps than the other hosts have, so their order cannot be kept; give all of the play's hosts one ref")

// mergeSteps returns the steps of a whole play from those of its parts. The parts'
// steps of one name become one step, so that batches, gates and the order of
// steps hold across refs.
func mergeSteps(whole *action.BoundPlay, parts []*part) action.Steps {
	if len(parts) == 1 {
		return parts[0].steps
	}
	return func(ctx context.Context, take func(action.Step) []runner.Outcome) error {
		for _, p := range parts {
			next, stop := iter.Pull(p.each(ctx))
			defer stop()
			p.next = next
			p.advance(nil)
		}
		for {
			parts = slices.DeleteFunc(parts, func(p *part) bool { return p.done })
			if len(parts) == 0 {
				return nil
			}
			if i := slices.IndexFunc(parts, (*part).isOwn); i >= 0 {
				parts[i].advance(take(parts[i].pending))
				continue
			}
			due := partsForNextStep(whole, parts)
			for _, p := range parts {
				if !slices.Contains(due, p) {
					p.drop(take)
				}
			}
			outcomes := take(merged(whole, due))
			for _, p := range due {
				p.advance(outcomes)
			}
		}
	}
}

// partsForNextStep returns the parts whose pending step has the same name as the first part's. In a play of
// several steps, a step under the play's own name only reports that its part has failed, so such a part never
// decides the name.
func partsForNextStep(whole *action.BoundPlay, parts []*part) []*part {
	lead := parts[max(0, slices.IndexFunc(parts, func(p *part) bool { return p.pending.Name != whole.Name }))]
	return slices.DeleteFunc(slices.Clone(parts), func(p *part) bool { return p.pending.Name != lead.pending.Name })
}

// drop fails the hosts of a part that cannot take the next step.
func (p *part) drop(take func(action.Step) []runner.Outcome) {
	var outcomes []runner.Outcome
	if p.pending.Name == p.play.Name { // it has an error of its own to give
		outcomes = take(p.pending)
		p.advance(outcomes)
	} else {
		outcomes, p.done = take(p.play.Step(action.Failing(errOtherSteps))), true
	}
	for _, o := range outcomes {
		if !o.Status.OK() {
			p.play.Dropped[o.Host] = true
		}
	}
}

// each turns a part's steps into a sequence.
func (p *part) each(ctx context.Context) iter.Seq[action.Step] {
	return func(yield func(action.Step) bool) {
		wanted := true
		take := func(step action.Step) []runner.Outcome {
			wanted = wanted && yield(step)
			return p.outcomes
		}
		if err := p.steps(ctx, take); err != nil {
			take(p.play.Step(action.Failing(err)))
		}
	}
}

func merged(whole *action.BoundPlay, parts []*part) action.Step {
	step, actions := parts[0].pending, byHost{}
	step.Timeouts = maps.Collect(maps.All(step.Timeouts))
	for _, p := range parts {
		step.Blocked = cmp.Or(step.Blocked, p.pending.Blocked)
		maps.Copy(step.Timeouts, p.pending.Timeouts)
		for _, h := range p.pending.Hosts {
			actions[h] = p.pending.Action
		}
	}
	step.Hosts = slices.DeleteFunc(slices.Clone(whole.Targets), func(h *inventory.Host) bool { return actions[h] == nil })
	step.Action = actions
	return step
}

// byHost is an action that differs from host to host.
type byHost map[*inventory.Host]action.Action

func (b byHost) Apply(ctx context.Context, s action.Session) (runner.Result, error) {
	return b[s.Host()].Apply(ctx, s)
}

func actionFor(a action.Action, h *inventory.Host) action.Action {
	if each, differs := a.(byHost); differs {
		return each[h]
	}
	return a
}
