// Package playbooks reads play files: lists of plays, each of which names
// some hosts and one action to take on them.
package playbooks

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A Playbook is a file of plays.
type Playbook struct {
	File  string
	Plays []Play
}

// A Play is one action on some hosts.
type Play struct {
	Name              string // by default, Hosts
	Hosts             string // a host pattern
	Action            Action
	Check             string        // a command that must succeed on the host afterwards
	ConfirmLogin      *bool         // whether bridge must get in again after a change; nil means true
	Serial            []Batch       // batch sizes, of which the last repeats; none means a sliding window
	MaxFailPercentage *float64      // the gate; nil for none
	Pause             time.Duration // after a batch that changed a host, before its second check; 0 for none
	Rollback          bool          // return the hosts to their last good commit if the gate closes on a new one
	Timeout           time.Duration // for one host; 0 for the default
	Remaining         bool          // leave out the hosts of earlier plays that apply an engine
	Register          string        // the variable that receives a localhost command's output
	ReadOnly          bool          // the command changes nothing
	Source            string        // file and line, for messages
	Ansible           *Ansible      // nil unless the play is the puppet role or a git task
}

// Applies reports whether the play runs Puppet or Salt.
func (p *Play) Applies() bool {
	_, ok := p.Action.(applier)
	return ok
}

// A Batch is a number of hosts, or a percentage of a play's live hosts.
type Batch struct {
	Size    float64
	Percent bool
}

// UnmarshalText reads 3 or 50%.
func (b *Batch) UnmarshalText(text []byte) error {
	number, percent := strings.CutSuffix(string(text), "%")
	size, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	valid := size > 0 && (percent && size <= 100 || !percent && size == float64(int32(size)))
	if err != nil || !valid {
		return fmt.Errorf("%q is not a batch size; write a number of hosts, such as 1, or a share, such as 50%%", text)
	}
	*b = Batch{size, percent}
	return nil
}

// Of returns the size of the batch in a play with total live hosts.
func (b Batch) Of(total int) int {
	if b.Percent {
		return max(1, int(b.Size*float64(total)/100))
	}
	return max(1, int(b.Size))
}
