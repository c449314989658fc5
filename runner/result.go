package runner

import (
	"errors"
	"fmt"
	"slices"
)

// A Status is how one play ended on one host.
type Status string

// The statuses.
const (
	Unchanged   Status = "unchanged"
	Changed     Status = "changed"
	WouldChange Status = "would-change"
	Failed      Status = "failed"      // the work was tried and went wrong
	Timeout     Status = "timeout"     // killed on the host, with its children
	Unreachable Status = "unreachable" // no login, so nothing was started
	Busy        Status = "busy"        // another apply holds the host
	Disabled    Status = "disabled"    // by group, by the emergency file or on the host
	Stopped     Status = "stopped"     // the cloud says that it is off
	Skipped     Status = "skipped"     // a command, in a dry run
	Blocked     Status = "blocked"     // a gate closed or the run was interrupted
	Unknown     Status = "unknown"     // started, and its result could not be fetched
)

// Converged reports whether the action ran to a good end.
func (s Status) Converged() bool { return s == Unchanged || s == Changed || s == WouldChange }

// OK reports whether the host converged or was rightly left alone.
func (s Status) OK() bool { return s.Converged() || s == Disabled || s == Stopped || s == Skipped }

// A Result is what an Action found on one host.
type Result struct {
	Status    Status     `json:"status"`
	Reason    string     `json:"reason"`  // the first real error, or why the host was left alone
	Changed   int        `json:"changed"` // resources that changed, or would
	Failed    int        `json:"failed"`
	Resources []Resource `json:"resources,omitempty"`
	Revision  string     `json:"revision,omitempty"`     // of the code that was applied
	Secrets   []string   `json:"secret_files,omitempty"` // the names of the files that were sent
	// Partial is set if the action applied only some of the host's resources, as
	// with Puppet's tags. Its success does not show that the host has converged.
	Partial bool `json:"partial,omitempty"`
	// Held is set if the host's own settings made a real run a dry one. Reason names them.
	Held bool `json:"held,omitempty"`
	// Skipped counts the resources that were not tried because one that they
	// need had failed. SkippedResources names the first few.
	Skipped          int      `json:"skipped,omitempty"`
	SkippedResources []string `json:"skipped_resources,omitempty"`
	Warnings         []string `json:"warnings,omitempty"` // the engine's, each once
	Events           []Event  `json:"events,omitempty"`   // those that the host sent
	// LastLines is the end of a failed command's output, if that says more than Reason.
	LastLines string `json:"last_lines,omitempty"`
	// Agent, if set, is the evidence that a Puppet agent or a Salt minion still applies on the host.
	Agent string `json:"agent,omitempty"`
	// OtherBastion names the bastion that had applied the host last, if that was a different one.
	OtherBastion string `json:"other_bastion,omitempty"`
	// Unjudged says what a plan that did not log in cannot tell about the host.
	Unjudged []string `json:"unjudged,omitempty"`
	// LockedOut is set if the host refused a new login after its turn, and Restored once one
	// has succeeded after all. PutBack is what the host put back of the way in, and
	// NotPutBack what it could not, with why.
	LockedOut  bool     `json:"locked_out,omitempty"`
	Restored   bool     `json:"restored,omitempty"`
	PutBack    []string `json:"put_back,omitempty"`
	NotPutBack []string `json:"not_put_back,omitempty"`
}

// Limits on the lists of a Result. The host's log has the rest.
const (
	maxSkippedResources = 10
	maxWarnings         = 50
)

// A Resource is one thing on a host that changed, would change or failed.
type Resource struct {
	Name    string `json:"name"`
	Status  Status `json:"status"`
	Message string `json:"message,omitempty"`
	Output  string `json:"output,omitempty"` // what a failed command printed
	Diff    string `json:"diff,omitempty"`   // of its values and its content, if diffs were asked for
	// Target is the path or the name of what it manages, where Name does not say that.
	Target string `json:"target,omitempty"`
	// Corrective is set if it was only put back to what an earlier apply had made it,
	// or would be. Without it, the change was intended, or that is not known.
	Corrective bool `json:"corrective,omitempty"`
}

// An Event is something that a host has announced, as with Salt's event.send.
type Event struct {
	Tag  string `json:"tag"`
	Data string `json:"data"` // JSON, which the record cuts short if it is long
}

// Add counts a resource and keeps it. The first failure gives the Reason.
func (r *Result) Add(resource Resource) {
	r.Resources = append(r.Resources, resource)
	if resource.Status != Failed {
		r.Changed++
		return
	}
	r.Failed++
	if r.Reason == "" {
		r.Reason = resource.Name + ": " + resource.Message
	}
}

// Corrections returns the resources that were only put back, or would be.
func (r *Result) Corrections() []Resource {
	return slices.DeleteFunc(slices.Clone(r.Resources), func(resource Resource) bool { return !resource.Corrective })
}

// Skip counts a resource that was not tried because one that it needs had failed.
func (r *Result) Skip(name string) {
	r.Skipped++
	if len(r.SkippedResources) < maxSkippedResources {
		r.SkippedResources = append(r.SkippedResources, name)
	}
}

// Warn keeps a warning of the engine, unless the result has it already.
func (r *Result) Warn(text string) {
	if len(r.Warnings) < maxWarnings && !slices.Contains(r.Warnings, text) {
		r.Warnings = append(r.Warnings, text)
	}
}

// A StatusError ends a host's turn with a particular Status.
type StatusError struct {
	Status Status
	Reason string
}

func (e *StatusError) Error() string { return e.Reason }

// Errorf returns a *StatusError with this status.
func (s Status) Errorf(format string, args ...any) error {
	return &StatusError{s, fmt.Sprintf(format, args...)}
}

// StatusOf returns the status that err gives a host: Failed, unless it is a
// *StatusError.
func StatusOf(err error) Status {
	if e, ok := errors.AsType[*StatusError](err); ok {
		return e.Status
	}
	return Failed
}
