package host

import (
	"encoding/json"
	"fmt"
	"strings"

	"bridge/internal/action/salt/pydata"
)

// An Outcome is what a call came back with. The host wrote it, so it is untrusted input.
type Outcome struct {
	Local  json.RawMessage `json:"local"`  // what the function returned
	Grains map[string]any  `json:"grains"` // the current values of the trusted grains
	Minion *Config         `json:"minion"`
	Logged []string        `json:"logged"` // errors that Salt logged and went on from
	// Warnings name the states and functions that would have used a master.
	Warnings []string `json:"warnings"`
	// Stopped is why the host stopped Salt before any state.
	Stopped string `json:"stopped"`
	// Halted is set if a state changed a grain that the pillar depends on, and then
	// reloaded the pillar. No later state has run.
	Halted bool `json:"halted"`
	// NoTopMatch is set if Salt read the top file, and it gave the host no states.
	NoTopMatch bool `json:"no_top_match"`
	// Agent says what else applies states on the host.
	Agent string `json:"agent"`
	// Blackout says where the host sets minion_blackout, such as "its pillar", if that
	// kept the function from running.
	Blackout string `json:"blackout"`
	// Held says where the host sets test, if that made the call a dry run.
	Held string `json:"held"`
	// Busy says who else is applying states, if that kept the function from running.
	Busy  string `json:"busy"`
	Notes []Note `json:"notes"`

	Unanswered error `json:"-"` // as in remote.Exit
	code       int
	lastLine   string
}

// A Config is what a host says about its own minion config and grains.
type Config struct {
	Grains   []string       `json:"grains"`   // the names of its grains
	Settings map[string]any `json:"settings"` // those that pillar/bridge_guard.py lists
}

// A Note is something that a host tells the bastion beside its result. It is a
// change to its entries in the mine, or an event. The last note may hold its grains.
type Note struct {
	Clear  bool             `json:"clear"`
	Set    map[string]Entry `json:"set"`
	Delete *string          `json:"delete"`

	Event *Event `json:"event"`

	Grains *pydata.Map `json:"grains"`
	Tried  []string    `json:"tried"` // the names of its mine_functions
}

// An Entry is the result of one mine function on one host.
type Entry struct {
	Value        json.RawMessage `json:"value"` // in the tagged form of package pydata
	AllowTgt     any             `json:"allow_tgt,omitempty"`
	AllowTgtType string          `json:"allow_tgt_type,omitempty"`
}

// An Event is a host's call of event.send.
type Event struct {
	Tag  string          `json:"tag"`
	Data json.RawMessage `json:"data"` // in the tagged form of package pydata
}

// WhyNoResult explains an outcome that has no result.
func (o *Outcome) WhyNoResult() string {
	if o.code == 127 {
		return "salt-call is not installed on the host; install Salt there"
	}
	return strings.TrimSuffix(fmt.Sprintf("salt-call exited %d without a result: %s", o.code, o.lastLine), ": ")
}

// IsEmpty reports whether Salt found no states to apply, and logged no error.
func (o *Outcome) IsEmpty() bool { return string(o.Local) == "{}" && len(o.Logged) == 0 }

// IgnoredError returns the first error that Salt logged in a call that succeeded, or "".
func (o *Outcome) IgnoredError() string {
	if o.code != 0 || len(o.Logged) == 0 {
		return ""
	}
	return Summarize(o.Logged[0])
}
