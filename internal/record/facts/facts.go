// Package facts keeps what hosts last reported: their facts or grains, the
// classes or states that they applied, and the data that they share. All of it
// is untrusted text.
package facts

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"bridge/internal/system/store"
)

// Limits on one report, as JSON.
const (
	MaxFacts  = 1 << 20
	MaxShared = 16 << 20
)

// CatalogData is the kind of shared data that puppetdb_query asks for. No resource type has such a name.
const CatalogData = "catalog data"

// An Engine describes the tool that a report comes from.
type Engine struct {
	Name    string // its folder in the store
	Facts   string // what it calls facts
	Applied string // what it calls the things that it applies
	trusted string // the folder of its Trusted values
}

// The engines that report.
var (
	Puppet  = Engine{"puppet", "facts", "classes", "trusted-facts"}
	Salt    = Engine{"salt", "grains", "states", "grains"}
	Engines = []Engine{Puppet, Salt}
)

// A Report is what one engine last said on one host, apart from the facts,
// which are large and have a file of their own.
type Report struct {
	store.Versioned
	// Time is when the host last reported. It is zero for one that never has.
	Time   time.Time `json:"time,omitzero"`
	Region string    `json:"region,omitempty"` // CLOUD/REGION, for a server
	// Environment is the one that its own config asked for, if it was asked.
	Environment *string `json:"environment,omitempty"`
	// Applied are the classes or states. Plays that apply different things to a
	// host each have a part, under a name that the engine chooses.
	Applied map[string][]string `json:"applied,omitempty"`
	Shared  []Item              `json:"shared,omitempty"`
	// Tried are the types that the host was set up to share, with or without success.
	Tried []string `json:"tried,omitempty"`
	// Asked are the types of shared data that the host has collected.
	Asked []string `json:"asked,omitempty"`
	// Accepted is set if the operator lets collectors go on without the host.
	Accepted bool `json:"accepted,omitempty"`
	// Problem says why the stored report cannot be used, if it cannot.
	Problem error `json:"-"`
}

// Reported reports whether the host's shared data is known.
func (r *Report) Reported() bool { return !r.Time.IsZero() && r.Problem == nil }

// Names returns the classes or states of all parts, sorted.
func (r *Report) Names() []string {
	names := slices.Concat(slices.Collect(maps.Values(r.Applied))...)
	slices.Sort(names)
	return slices.Compact(names)
}

// An Item is an exported resource, or an entry of the mine.
type Item struct {
	Type string `json:"type"`           // a resource type, or a mine function
	Name string `json:"name,omitempty"` // a resource's title
	Part string `json:"part,omitempty"` // as for Applied
	// Withheld is set if the host was not allowed to share the item when it
	// reported. It decides while the host is missing from the inventory, as when its region is down.
	Withheld bool `json:"withheld,omitempty"`
	// Data is the item itself, in a form that only the engine reads.
	Data json.RawMessage `json:"data,omitempty"`
	// Secrets are texts in Data that must stay out of logs. The store adds those
	// that the mask knows. An item that has any is stored as Sealed.
	Secrets []string `json:"-"`
	Sealed  []byte   `json:"sealed,omitempty"`
}
