// Package report shows a run, while it goes on and from its record, and the
// standing of the fleet.
package report

import (
	"fmt"
	"strings"
	"time"

	"bridge/internal/code/refs"
	"bridge/internal/record"
	"bridge/internal/text/plain"
	"bridge/runner"
)

// A Style says how text may look.
type Style struct {
	Color bool
	Diffs bool // a recap names every resource, with its diff
}

// paint colours text by a status. Colour only repeats what the words say.
func (s Style) paint(status runner.Status, text string) string {
	if !s.Color {
		return text
	}
	code := "1;31"
	switch {
	case status == runner.Unchanged:
		code = "32"
	case status.Converged():
		code = "33"
	case status.OK(), status == record.Never:
		code = "2"
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// detail returns what there is to say about an outcome beside its status.
func detail(h record.Host) string {
	var parts []string
	if h.Status.Converged() && len(h.Resources) > 0 {
		parts = append(parts, plain.Count(h.Changed, "change"))
	}
	if n := len(h.Corrections()); n > 0 {
		parts = append(parts, fmt.Sprint(n, " corrective"))
	}
	if !h.Started.IsZero() && h.Status != runner.Skipped {
		parts = append(parts, fmt.Sprintf("%.1fs", h.Seconds))
	}
	if h.Partial {
		parts = append(parts, "partial")
	}
	if h.Reason != "" {
		first, _, _ := strings.Cut(h.Reason, "\n")
		parts = append(parts, plain.Line(first))
	}
	if h.Ref != "" {
		parts = append(parts, "at "+plain.Line(refs.Short(h.Ref)))
	}
	if h.Because != "" && h.Reason == "" {
		parts = append(parts, "because "+plain.Line(h.Because))
	}
	return strings.Join(parts, ", ")
}

// Outcome returns one line about how a host's turn ended.
func Outcome(h record.Host) string { return strings.TrimSuffix(string(h.Status)+": "+detail(h), ": ") }

// A count is how many things have a status.
type count struct {
	Status runner.Status
	N      int
}

// countOrder is the order of counts: failures first, and hosts that were left alone last.
var countOrder = []runner.Status{
	runner.Failed, runner.Timeout, runner.Unknown, runner.Unreachable, runner.Busy, runner.Blocked,
	runner.Changed, runner.WouldChange, runner.Unchanged, runner.Skipped, runner.Stopped, runner.Disabled, record.Never,
}

func tally[T any](items []T, status func(T) runner.Status) []count {
	n := map[runner.Status]int{}
	for _, item := range items {
		n[status(item)]++
	}
	return ordered(n)
}

func ordered(n map[runner.Status]int) []count {
	var counts []count
	for _, s := range countOrder {
		if n[s] > 0 {
			counts = append(counts, count{s, n[s]})
		}
	}
	return counts
}

func (s Style) counts(counts []count) []string {
	var texts []string
	for _, c := range counts {
		text := fmt.Sprintf("%d %s", c.N, c.Status)
		if c.Status == record.Never {
			text += " run"
		}
		texts = append(texts, s.paint(c.Status, text))
	}
	return texts
}

// took returns how long a run lasted, or for an unfinished one how far it got.
func took(run *record.Run) time.Duration {
	longest := max(0, run.Finished.Sub(run.Started))
	for _, h := range run.Hosts {
		if !h.Started.IsZero() {
			longest = max(longest, h.Started.Sub(run.Started)+seconds(h.Seconds))
		}
	}
	return longest
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// shortDuration rounds a length of time to what a reader wants of it: 45s, 12m, 3h20m or 9d.
func shortDuration(d time.Duration) string {
	d = max(0, d)
	switch {
	case d < 2*time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return strings.TrimSuffix(fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute), "00m")
	}
	return fmt.Sprintf("%dd", d/(24*time.Hour))
}
