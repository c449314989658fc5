// Package action defines what an engine is, and holds what engines share. Each
// package below it holds everything about one kind of action.
package action

import (
	"context"
	"crypto/rand"
	"time"

	"bridge/internal/record/inputs"
	"bridge/internal/secrets"
	"bridge/internal/site"
	"bridge/inventory"
	"bridge/playbooks"
	"bridge/runner"
)

// An Engine carries out one kind of action.
type Engine interface {
	// Check finds what would stop a play, without touching a host. Unless
	// codeIsFinal is set, an earlier play may still change the code on the bastion.
	Check(ctx context.Context, play *BoundPlay, codeIsFinal bool) error
	// Load reads all that a play runs from, and changes nothing. It is called as
	// the play's generation begins, which may be long before the play does.
	Load(ctx context.Context, play *BoundPlay) (Steps, error)
}

// Engines are keyed by the Kind of the plays that they carry out.
type Engines map[string]Engine

// A Linter is an Engine that has more to say to bridge check.
type Linter interface {
	// Lint warns of likely mistakes in a play, which may have failed Check. If it
	// has several steps, it returns a line for each.
	Lint(ctx context.Context, play *BoundPlay) (steps []string, err error)
}

// A Sender is an Engine whose plays send files of the secrets folder by name.
type Sender interface {
	// Sends returns the names of those files, by host ID.
	Sends(play *BoundPlay) (map[string][]string, error)
}

// A Decrypter is an Engine whose code can hold encrypted values.
type Decrypter interface {
	// Decrypts returns, by host ID, the files whose values a play sends. Each has
	// its path on the bastion as its Name, and only the encrypted keys in its Root.
	Decrypts(ctx context.Context, play *BoundPlay) (map[string][]secrets.File, error)
	// LearnSecrets has those values masked, for the sake of other engines' plays.
	LearnSecrets(ctx context.Context, g *site.Generation)
}

// A Confider is an Engine whose plays give a host secrets that other hosts must not have.
type Confider interface {
	// Confides adds those secrets to the entry of each host that a play matches.
	Confides(ctx context.Context, play *BoundPlay, to map[*inventory.Host]Confided) error
}

// A Coordinator is an Engine whose work on one host depends on its work on the others.
// Its plays are never taken again for only the hosts whose pin changed during the run.
type Coordinator interface{ TakesHostsTogether() }

// Confided lists a host's secrets. The key is a name that may be shown, and the value is a text that changes
// when the secret does.
type Confided map[string]string

// Doubt notes that some of the secrets could not be worked out. The list then compares as different from any
// other.
func (c Confided) Doubt(why error) {
	c["secrets that cannot be compared ("+why.Error()+")"] = rand.Text()
}

// A Concealer is an Engine whose code or pillar can hold secrets.
type Concealer interface {
	// Conceal masks the secrets that a play would give its targets, without running it.
	Conceal(ctx context.Context, play *BoundPlay)
}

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

// A Session is how an action reaches its host, and says what the host's apply depends on.
type Session interface{ inputs.Session }

// An Action does a step's work in one host's turn. It is called concurrently,
// and its errors are as for runner.Action.
type Action interface {
	Apply(ctx context.Context, s Session) (runner.Result, error)
}

// A Tracked action calls its session's Declare before it changes a host, so that
// --changed can leave out the hosts for which nothing is new. Until that call it
// changes nothing on the bastion either.
type Tracked interface {
	Action
	// IsTracked reports whether this action declares its inputs. One that wraps another may not.
	IsTracked() bool
}

// A Foreseer is an Action that may know, with no login, what it would change on a host.
type Foreseer interface {
	// Foresee is as Apply in a dry run, for a session that reaches no host. What it cannot
	// tell is in the result's Unjudged, and if it can tell nothing, the status is Skipped.
	Foresee(ctx context.Context, s Session) (runner.Result, error)
}

// Func makes a function an Action.
type Func func(context.Context, Session) (runner.Result, error)

// Apply calls f.
func (f Func) Apply(ctx context.Context, s Session) (runner.Result, error) { return f(ctx, s) }

// Failing returns an action that fails each host without touching it.
func Failing(err error) Action { return failing{err} }

type failing struct{ err error }

func (f failing) Apply(context.Context, Session) (runner.Result, error) {
	return runner.Result{}, f.err
}

// Foresee returns the same error as Apply.
func (f failing) Foresee(ctx context.Context, s Session) (runner.Result, error) {
	return f.Apply(ctx, s)
}

// IsTracked is true, so that a plan names the error.
func (failing) IsTracked() bool { return true }
