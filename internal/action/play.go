package action

import (
	"context"
	"time"

	"bridge/internal/site"
	"bridge/inventory"
	"bridge/playbooks"
	"bridge/runner"
)

// A BoundPlay is what an engine is given: a play, bound to a generation and a run.
// Outside a run, only MatchedPlay and Generation are set.
type BoundPlay struct {
	site.MatchedPlay
	Generation *site.Generation

	Settings
	ID      string            // identifies the play, and stays the same from run to run
	Targets []*inventory.Host // those of Matched that this run is for
	Limited bool              // an operator chose the targets, as with --limit
	Sharing *Sharing
	Live    func(*inventory.Host) bool // reports whether a host is neither disabled nor stopped
	// GenerationOf returns the generation that a host runs from, which for a host
	// outside Targets may be that of another ref.
	GenerationOf func(*inventory.Host) (*site.Generation, error)
	// Visit gives any host a turn at once, outside the steps. The turn takes no fork and has no entry in the
	// record. A disabled host is left alone, and a change that shuts bridge out is undone.
	Visit func(ctx context.Context, h *inventory.Host, timeout time.Duration, a Action) runner.Result
	// Split is set if the play is loaded once for each of several refs, each time
	// with some of its targets. Every part must then plan the same steps.
	Split bool
	// Dropped holds the hosts of other parts that have failed, and take no more steps.
	Dropped map[*inventory.Host]bool
}

// Steps carries out a play, by calling take for each of its steps in turn. Its
// context ends when the run is interrupted. An error fails the play's hosts.
type Steps func(ctx context.Context, take func(Step) []runner.Outcome) error

// NoSteps are the Steps of a play that has nothing to do.
func NoSteps(context.Context, func(Step) []runner.Outcome) error { return nil }

// A Step gives some hosts a turn, and each an entry in the record. Most plays
// have one step.
type Step struct {
	Name    string
	Hosts   []*inventory.Host
	Action  Action
	Serial  []playbooks.Batch
	Blocked string // if set, why no host may start
	// Forks, if set, lowers the number of hosts that are at work at once.
	Forks int
	// Timeouts, by host ID, replace the play's for those hosts.
	Timeouts map[string]time.Duration
	// Gathers marks a step that only asks hosts something. The play's check does
	// not follow it, and its success does not make a host converged.
	Gathers bool
	// Ungated marks a gathering step for hosts that may be another play's. Its
	// failures fail the run, but neither close the gate nor stop a required playbook.
	Ungated bool
	// ChangesUnseen marks a step that may change a host and still report it unchanged.
	ChangesUnseen bool
	// Unchecked marks a step that the play's check does not follow.
	Unchecked bool
	// Retries marks a step that tries the last one again. The outcomes of the earlier try then do not count.
	Retries bool
	// Aside marks a step that only records why some hosts have no work.
	Aside bool
	// Unlocked lets the turn run beside an apply. Its jobs can have no secrets or code.
	Unlocked bool
}

// Step returns the step that takes an action on all of the play's targets.
func (p *BoundPlay) Step(a Action) Step {
	return Step{Name: p.Name, Hosts: p.Targets, Action: a, Serial: p.Serial}
}

// Only returns the Steps of a play that has just this one.
func (s Step) Only() Steps {
	return func(_ context.Context, take func(Step) []runner.Outcome) error {
		take(s)
		return nil
	}
}
