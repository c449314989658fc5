package facts

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"

	"bridge/internal/system/store"
	"bridge/internal/text/plain"
	"bridge/inventory"
)

// A Claim is what a host says about itself, as far as that can choose its data.
type Claim struct {
	Names map[string]any  `json:"names"`           // the facts that name it, such as fqdn
	Facts json.RawMessage `json:"facts,omitempty"` // all of them, masked
}

// Accepted is the Claim that a host made on first contact, or when an operator last accepted one.
type Accepted struct {
	store.Versioned
	Server string `json:"server"` // a new server with an old name starts afresh
	Claim
	// Files are the encrypted ones that the code chose for it in its last compile.
	Files   []string `json:"files,omitempty"`
	Waiting *Waiting `json:"waiting,omitempty"`
}

// Waiting is a Claim that was refused, because it would bring the host other data.
type Waiting struct {
	Claim
	Trusted map[string]any `json:"trusted"` // for its Trusted values
	Changes []string       `json:"changes"` // how it differs, in words
	Files   []string       `json:"files"`   // what it would bring
}

// DescribeChange says how a fact or a grain has changed, or returns "".
func DescribeChange(name string, was, now any) string {
	if reflect.DeepEqual(was, now) {
		return ""
	}
	show := func(value any) string {
		if value == nil {
			return "not set"
		}
		text, _ := json.Marshal(value)
		return plain.Clip(string(text), 100)
	}
	return fmt.Sprintf("%s was %s, and is now %s", name, show(was), show(now))
}

// Accepted returns what has been accepted of a host, or nil before its first contact.
func (s *Store) Accepted(e Engine, h *inventory.Host) (*Accepted, error) {
	return readOwn[Accepted](s, filepath.Join(s.StateDir, "accepted", e.Name), h)
}

func (a *Accepted) owner() string { return a.Server }

// Accept stores that, in a dry run too.
func (s *Store) Accept(e Engine, h *inventory.Host, a Accepted) error {
	a.Server, a.Facts = serverID(h), s.maskedFacts(a.Facts)
	if a.Waiting != nil {
		waiting := *a.Waiting
		waiting.Facts, waiting.Changes = s.maskedFacts(waiting.Facts), nil
		for _, change := range a.Waiting.Changes {
			waiting.Changes = append(waiting.Changes, s.Mask.String(change))
		}
		a.Waiting = &waiting
	}
	return store.Write(s.file("accepted", e, h.ID), &a)
}

func (s *Store) maskedFacts(facts json.RawMessage) json.RawMessage {
	var values map[string]json.RawMessage
	if s.holdsSecret(facts) && json.Unmarshal(facts, &values) == nil {
		facts, _ = json.Marshal(s.masked(values))
	}
	return facts
}
