// Package report shows a run, while it goes on and from its record.
package report

import (
	"fmt"
	"strings"

	"bridge/internal/plain"
	"bridge/internal/record"
	"bridge/runner"
)

// A Style says how text may look.
type Style struct{ Color bool }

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
	case status.OK():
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
	if !h.Started.IsZero() && h.Status != runner.Skipped {
		parts = append(parts, fmt.Sprintf("%.1fs", h.Seconds))
	}
	if h.Reason != "" {
		first, _, _ := strings.Cut(h.Reason, "\n")
		parts = append(parts, plain.Line(first))
	}
	return strings.Join(parts, ", ")
}

// Outcome returns one line about how a host's turn ended.
func Outcome(h record.Host) string { return strings.TrimSuffix(string(h.Status)+": "+detail(h), ": ") }
