package deploy

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"bridge/internal/action"
	"bridge/internal/record"
	"bridge/internal/record/facts"
	"bridge/inventory"
	"bridge/runner"
)

// sharing is an engine whose hosts share their variable gives, and collect what
// the others share if they have the variable takes. It gives that as the reason.
type sharing struct{ applying }

func (e sharing) Load(_ context.Context, play *action.BoundPlay) (action.Steps, error) {
	peers := play.Peers("puppet")
	apply := applying(func(play *action.BoundPlay, s action.Session) (runner.Result, error) {
		h, result := s.Host(), unchanged
		if h.Var("takes") != "" {
			taken, err := play.Ask(h, func() (action.Answer, error) {
				taken, err := collect(play, h)
				return action.Answer{Stamp: string(taken)}, err
			})
			if err != nil {
				return result, err
			}
			result.Reason = taken.Stamp
			if !strings.Contains(result.Reason, h.Var("needs")) {
				return result, errors.New("it lacks " + h.Var("needs"))
			}
		}
		return result, report(play, h, h.Var("takes") != "")
	})
	return func(ctx context.Context, take func(action.Step) []runner.Outcome) error {
		play.Gather(ctx, take, facts.Puppet, e, peers, func(h *inventory.Host) bool { return h.Var("gives") != "" })
		take(play.Step(apply.on(play)))
		return nil
	}, nil
}

func (sharing) Report(_ context.Context, play *action.BoundPlay) (action.Action, error) {
	return applying(func(play *action.BoundPlay, s action.Session) (runner.Result, error) {
		return unchanged, report(play, s.Host(), false)
	}).on(play), nil
}

func report(play *action.BoundPlay, h *inventory.Host, collected bool) error {
	if h.Var("down") != "" {
		return runner.Unreachable.Errorf("it is down")
	} else if play.Noop && collected {
		return nil
	}
	return play.Generation.Reports.Put(facts.Puppet, h, json.RawMessage(`{}`), func(r *facts.Report) {
		r.Shared = []facts.Item{{Type: "thing", Name: h.Var("gives")}}
		if h.Var("random") != "" {
			r.Shared[0].Name = rand.Text()
		}
		if collected {
			r.Asked = []string{"thing"}
		}
	})
}

func collect(play *action.BoundPlay, h *inventory.Host) (taken []byte, _ error) {
	sources := slices.DeleteFunc(play.Generation.Fleet.Hosts(), func(h *inventory.Host) bool { return h.Var("gives") == "" })
	if err := play.Awaited(facts.Puppet, h, "thing", sources); err != nil {
		return nil, err
	}
	reports, err := play.Generation.Reports.All(facts.Puppet)
	for _, id := range slices.Sorted(maps.Keys(reports)) {
		if len(reports[id].Shared) > 0 && !play.Generation.HasLeft(id, reports[id]) {
			taken = append(taken, reports[id].Shared[0].Name...)
		}
	}
	return taken, err
}

func newSharers(t *testing.T, hosts string) *bastion {
	b := newBastion(t, "[lb.yaml, web.yaml]", "lb.yaml", "- {hosts: lb, puppet: {}}", "web.yaml", "- {hosts: 'web*', puppet: {}}", "hosts", hosts)
	b.engine = sharing{}
	return b
}

func TestSourcesReportBeforeTheFirstCollection(t *testing.T) {
	b := newSharers(t, "lb takes=1\nweb1 gives=a\nweb2 gives=b")
	b.equal(b.run(Request{Kind: Kick, Limit: "lb", Noop: true}, "web1 unchanged", "web2 unchanged", "lb unchanged").Hosts[2].Reason, "ab")

	rec := b.run(Request{Kind: Kick, Limit: "lb"}, "web1 unchanged", "web2 unchanged", "lb unchanged") // the dry run stored nothing
	b.equal(rec.Hosts[0].Play, "web*, gathering")
	b.equal(rec.Hosts[2].Reason, "ab")
	b.run(Request{}, "lb unchanged", "web1 unchanged", "web2 unchanged")
}

func TestAChangeReachesItsCollectorsInTheSameRun(t *testing.T) {
	b := newSharers(t, "lb takes=1\nweb1 gives=a")
	b.run(Request{}, "web1 unchanged", "lb unchanged", "web1 unchanged")
	b.write("hosts", "lb takes=1 needs=b\nweb1 gives=b")
	rec := b.run(Request{}, "lb failed", "web1 unchanged", "lb unchanged")
	b.equal(rec.Hosts[2].Reason, "b")
	b.equal(rec.Hosts[0].Superseded, true)
	b.equal(rec.Status, record.OK)
}

func TestAPlanSettlesToo(t *testing.T) {
	b := newSharers(t, "lb takes=1\nweb1 gives=a")
	b.run(Request{}, "web1 unchanged", "lb unchanged", "web1 unchanged")
	b.write("hosts", "lb takes=1\nweb1 gives=b")
	rec := b.run(Request{Kind: Plan, Noop: true, Changed: true}, "lb unchanged", "web1 unchanged", "lb unchanged")
	b.equal(rec.Hosts[2].Reason, "b")
}

func TestDataThatNeverSettlesIsNamed(t *testing.T) {
	b := newSharers(t, "lb takes=1\nweb1 gives=a takes=1 random=1")
	b.run(Request{}, "web1 unchanged", "lb unchanged", "web1 unchanged", "lb unchanged", "web1 unchanged")
	b.contains(b.warnings, "the shared data that lb collected changed again")
}

func TestASilentSourceBlocksOnlyAFirstCollection(t *testing.T) {
	b := newSharers(t, "lb takes=1\nweb1 gives=a\nweb2 gives=b down=1")
	rec := b.run(Request{Kind: Kick, Limit: "lb"}, "web1 unchanged", "web2 unreachable", "lb blocked")
	b.contains(rec.Hosts[2].Reason, "bridge facts --accept web2")

	b.write("emergency", "[disabled]\nweb2")
	b.equal(b.run(Request{Kind: Kick, Limit: "lb"}, "lb unchanged").Hosts[0].Reason, "a")
	b.contains(b.warnings, "disabled or stopped and have never reported: web2")
	b.write("emergency", "[disabled]")
	b.run(Request{Kind: Kick, Limit: "lb"}, "web2 unreachable", "lb unchanged")
}

func TestOnlyAHostThatLeavesTakesItsDataAway(t *testing.T) {
	b := newSharers(t, "lb takes=1\nweb1 gives=a\nweb2 gives=b\nweb3 gives=c")
	_, err := b.try(Request{})
	b.must(err)
	b.write("hosts", "lb takes=1\nweb1 gives=a down=1\nweb2 gives=b", "emergency", "[disabled]\nweb2")
	b.equal(b.run(Request{}, "lb unchanged", "web1 unreachable", "web2 disabled").Hosts[0].Reason, "ab")

	b.write("hosts", "lb takes=1\nweb3 gives=d", "emergency", "[disabled]")
	b.equal(b.run(Request{Kind: Kick, Limit: "lb"}, "web3 unchanged", "lb unchanged").Hosts[1].Reason, "d") // its old report is gone
}
