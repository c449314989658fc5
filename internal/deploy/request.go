package deploy

import (
	"bridge/internal/action"
	"bridge/internal/record"
	"bridge/internal/site"
)

// A Kind says what a run is for. Its text is the record's command.
type Kind string

// The kinds of run.
const (
	RunAll     Kind = "run-all"
	Playbooks  Kind = "run"
	Trigger    Kind = "trigger"
	Kick       Kind = "kick"
	LaunchNode Kind = "launch-node"
	Exec       Kind = "exec"
	Copy       Kind = "copy"
	Fetch      Kind = "fetch"
	Facts      Kind = "facts"
	Call       Kind = "call"
	Plan       Kind = record.PlanCommand
)

// targeted reports whether the run is for the hosts of Limit alone. Such a run skips the localhost plays that
// are not read_only, and it is an error if it reaches no live host.
func (k Kind) targeted() bool { return k == Kick || k == LaunchNode }

// Converges reports whether the run says how its hosts stand, so that bridge
// status and the notifications hear of it.
func (k Kind) Converges() bool { return record.Converges(string(k)) }

// needsNoCode reports whether the run works the same whatever its hosts are pinned to.
func (k Kind) needsNoCode() bool { return k == Exec || k == Copy || k == Fetch }

// A Request asks for a run.
type Request struct {
	Kind      Kind
	Event     string      // of a Trigger
	Act       *record.Act // who asked for it, if not whoever started this process
	Playbooks []site.Playbook
	Engines   action.Engines
	Limit     string   // a pattern that narrows every play; it never removes localhost
	Where     string   // an expression that narrows Limit
	Only      *HostSet // if not nil, narrows every play as well
	Forks     int      // replaces the configured forks, though not a playbook's lower ones
	Noop      bool
	Diff      bool
	Ref       string // gives the chosen hosts this ref, in place of the live checkout or their pin
	// Changed leaves out the hosts whose inputs are those of their last apply. For
	// a Plan, All keeps them in, and ListOnly logs in to no host. Nor does Offline,
	// which has engines foresee what they can.
	Changed, All, ListOnly, Offline bool
	// IncludeDisabled overrides groups and the emergency file for the hosts that
	// Limit names, which it must do literally.
	IncludeDisabled bool
	NoConfirmLogin  bool   // as if every play had confirm_login: false
	Environment     string // a deployed environment, which the run gives each of its hosts
	FailOnDrift     bool   // a dry run fails if anything would change
	KeepOutput      bool   // put the end of each host's output in the record

	Stop      <-chan struct{} // once closed, no more hosts start
	Observers []record.Observer
	Output    func(host, lines string) // receives hosts' output, masked, without its last newline; may be nil
	Warn      func(string)
	// BeforeTurns is told how many hosts are about to take a step. It may be nil.
	BeforeTurns func(hosts int)
}
