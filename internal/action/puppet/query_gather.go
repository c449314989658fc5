package puppet

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"bridge/internal/action"
	"bridge/internal/record/facts"
	"bridge/internal/site"
	"bridge/inventory"
	"bridge/runner"
)

// A round is one pass of gathering. A compile that has made a query may fail only
// because others have not reported yet, so it is put off until the next round.
type round struct {
	number int
	isLast bool
	putOff sync.Map // of [2]string: a host's ID and a part
}

// gatherInRounds gathers the parts that are needed, and goes on for as long as that helps.
func (x *exchange) gatherInRounds(ctx context.Context, take func(action.Step) []runner.Outcome, needed func(part string, h *inventory.Host) bool) {
	for r := (&round{}); ; {
		_, start := x.gen.Reports.ChangedSince(facts.Puppet, 0)
		x.play.GatherParts(ctx, take, facts.Puppet, r, x.peers, func(peer site.MatchedPlay, h *inventory.Host) (string, bool) {
			return fmt.Sprint(partOf(peer), "\x00", r.number), needed(partOf(peer), h)
		})
		var left [][2]string
		for key := range r.putOff.Range {
			left = append(left, key.([2]string))
		}
		if len(left) == 0 || ctx.Err() != nil {
			return
		}
		reported, _ := x.gen.Reports.ChangedSince(facts.Puppet, start)
		last := r
		r = &round{number: r.number + 1, isLast: len(left) == 1 || len(reported) == 0}
		needed = func(part string, h *inventory.Host) bool {
			_, isPutOff := last.putOff.Load([2]string{h.ID, part})
			return isPutOff
		}
	}
}

// Report implements action.Reporter.
func (r *round) Report(ctx context.Context, play *action.BoundPlay) (action.Action, error) {
	a, err := Engine{}.reporter(ctx, play)
	if err != nil {
		return nil, err
	}
	a.exchange.hurried = r.number == 0
	return action.Func(func(ctx context.Context, s action.Session) (runner.Result, error) {
		result, err := a.Apply(ctx, s)
		_, hasQueried := a.exchange.queriers.Load(s.Host().ID)
		if err == nil || runner.StatusOf(err) != runner.Failed || !hasQueried || r.isLast {
			return result, err
		}
		r.putOff.Store([2]string{s.Host().ID, partOf(play.MatchedPlay)}, true)
		return runner.Result{}, runner.Skipped.Errorf("its compile failed after a query, so it is asked again when others have reported")
	}), nil
}

// needsCatalog reports whether a live host must be gathered before a query is answered.
func (x *exchange) needsCatalog(part string, h *inventory.Host) bool {
	isExpected := slices.Contains(x.expectedParts[h.ID], part)
	return x.lacksPart(h.ID, part) && (isExpected || x.lacksCatalog(h.ID, nil)) && x.play.Live(h)
}

func (x *exchange) wasQueried() bool {
	for range x.queriers.Range {
		return true
	}
	return false
}
