package report

import (
	"fmt"
	"strings"

	"bridge/internal/record"
	"bridge/internal/text/plain"
	"bridge/inventory"
	"bridge/runner"
)

// A Level is the exit code of a Nagios plugin.
type Level int

// The levels.
const (
	OK Level = iota
	Warning
	Critical
	Unknown
)

func (l Level) String() string { return [...]string{"OK", "WARNING", "CRITICAL", "UNKNOWN"}[l] }

// Line returns a plugin's line. A bar in text would start the performance data.
func (l Level) Line(text string) string {
	return "BRIDGE " + l.String() + " - " + strings.ReplaceAll(plain.Clip(plain.Line(text), 800), "|", "/")
}

// Check judges the fleet as a Nagios plugin does: in one line, the most
// serious findings first, with performance data.
func Check(o *record.Overview) (Level, string) {
	var late, failing []string
	n, held := map[runner.Status]int{}, 0
	for _, h := range o.Hosts {
		n[h.Status]++
		if h.Overdue {
			late = append(late, h.Host)
		}
		if h.Held {
			held++
		}
		if h.Failing() {
			failing = append(failing, h.Host)
		}
	}
	var found [Unknown][]string
	note := func(l Level, format string, args ...any) { found[l] = append(found[l], fmt.Sprintf(format, args...)) }
	for _, text := range holds(o) {
		note(Critical, "%s", text)
	}
	if o.Stalled {
		note(Critical, "%s", stalled(o))
	}
	if len(late) > 0 {
		note(Critical, "%s (%s)", overdue(o, len(late)), names(late))
	}
	for _, text := range runProblems(o) {
		note(Warning, "%s", text)
	}
	if len(failing) > 0 {
		note(Warning, "%s failing (%s)", plain.Count(len(failing), "host"), names(failing))
	}
	for _, text := range rolledBack(o) {
		note(Warning, "%s", text)
	}
	for _, r := range o.Regions {
		switch r.State {
		case inventory.RegionMissing:
			note(Critical, "region %s/%s is missing", r.Cloud, r.Region)
		case inventory.RegionStale:
			note(Warning, "region %s/%s is stale", r.Cloud, r.Region)
		}
	}
	data := fmt.Sprintf("hosts=%d failing=%d overdue=%d disabled=%d restless=%d", len(o.Hosts), len(failing), len(late), n[runner.Disabled], len(o.Restless))
	if run := o.LastRun; run != nil {
		if len(run.Errors) > 0 && o.Refusal == nil {
			note(Warning, "the last run-all had an error: %s", plain.Clip(run.Errors[0], 200))
		} else if run.Status == record.Interrupted {
			note(Warning, "the last run-all was interrupted")
		}
		data += fmt.Sprintf(" last_run_age=%.0fs;;%.0f", max(0, o.Time.Sub(run.Finished).Seconds()), o.MaxAge)
	}
	found[Warning] = append(found[Warning], o.Warnings...)

	level := Critical
	for level > OK && len(found[level]) == 0 {
		level--
	}
	text := strings.Join(append(found[Critical], found[Warning]...), ", ")
	if level == OK {
		converged := n[runner.Unchanged] + n[runner.Changed] + n[runner.WouldChange] - held
		text = fmt.Sprintf("%d of %s converged, %d disabled", converged, plain.Count(len(o.Hosts), "host"), n[runner.Disabled])
		if held > 0 {
			text += fmt.Sprintf(", %d held to a dry run", held)
		}
		text += fmt.Sprintf(", last run-all %s ago", shortDuration(o.Time.Sub(o.LastRun.Finished)))
	}
	return level, level.Line(text) + " | " + data
}
