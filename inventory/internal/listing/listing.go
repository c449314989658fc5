// Package listing asks clouds and inventory scripts for their hosts. It keeps each
// one's last good answer, which stands in when it is down or must not be asked.
package listing

import (
	"strings"
	"time"
)

// Options say when a kept answer is used.
type Options struct {
	CacheDir       string        // where answers are kept; none are if it is empty
	CacheTTL       time.Duration // how long a region's is used without asking again
	MaxStale       time.Duration // how old one may be to stand in for a region that is down
	ScriptMaxStale time.Duration // the same for a script that fails
	Refresh        bool          // ask the clouds even within CacheTTL
	Offline        bool          // ask nothing, and use the kept answers however old they are
	Warn           func(string)
}

// A State says where an answer came from.
type State string

// The states of an answer.
const (
	Fresh   State = "fresh"   // It was given just now, or within CacheTTL.
	Stale   State = "stale"   // An older answer stands in.
	Missing State = "missing" // There is none.
)

// A Status is the state of one region's or one script's answer.
type Status struct {
	Cloud  string // empty for a script
	Region string // or the script's path
	State  State
	Listed time.Time
	Reason string // why it is not fresh
}

// ageOf returns "42s", "7m" or "3h20m".
func ageOf(t time.Time) string {
	d := time.Since(t).Round(time.Second)
	if d.Abs() < time.Minute {
		return d.String()
	}
	return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
}
