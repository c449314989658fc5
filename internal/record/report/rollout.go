package report

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"bridge/internal/code/refs"
	"bridge/internal/record"
	"bridge/internal/text/plain"
	"bridge/runner"
)

// PauseStarted says how long the pause will last. On a terminal the progress line counts down.
func (c *Console) PauseStarted(p record.Pause) {
	c.mu.Lock()
	defer c.mu.Unlock()
	length := seconds(p.Seconds)
	c.pauseEnds = time.Now().Add(length)
	line := fmt.Sprintf("  pausing for %s, until %s", length, c.pauseEnds.UTC().Format("15:04:05 UTC"))
	if len(p.Hosts) > 0 {
		line += ", and then checking " + names(p.Hosts) + " again"
	}
	c.println(line)
}

// PauseEnded names the hosts that passed their second check.
func (c *Console) PauseEnded(p record.Pause) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pauseEnds = time.Time{}
	if len(p.Passed) > 0 {
		c.println("  the second check passed on " + names(p.Passed))
	}
}

// recapRollout prints which pins have ended, and what was rolled back.
func recapRollout(w io.Writer, run *record.Run, style Style) {
	recapNotes(w, run.EndedPinGroups(), "pin ended", "other ended pin", run.ID)
	for _, r := range run.Rollbacks {
		recapRollback(w, r, style)
	}
}

func recapRollback(w io.Writer, r record.Rollback, style Style) {
	say := func(format string, args ...any) { fmt.Fprintln(w, " ", plain.Line(fmt.Sprintf(format, args...))) }
	heading := "rolled back"
	if len(r.Pinned) == 0 {
		heading = "could not roll back"
	}
	fmt.Fprintln(w, style.paint(runner.Failed, heading), plain.Line(fmt.Sprintf("%s, on which the gate of %s: %s closed", refs.Short(r.From), r.Playbook, r.Play)))
	var pins record.Grouper
	for _, host := range slices.Sorted(maps.Keys(r.Pinned)) {
		pins.AddError(host, "", r.Pinned[host])
	}
	groups := pins.Groups()
	for _, g := range groups[:min(maxNotes, len(groups))] {
		say("pinned to %s until the live checkout has a newer commit: %s", refs.Short(g.Reason), names(g.Hosts))
	}
	if len(groups) > maxNotes {
		say("and to %s; bridge status shows them all", plain.Count(len(groups)-maxNotes, "other commit"))
	}
	for _, g := range r.Notes {
		say("%s: %s", names(g.Hosts), g.Reason)
	}
	if len(r.Restored) > 0 {
		say("converged on the old code: %s", names(r.Restored))
	}
	if len(r.Stranded) > 0 {
		fmt.Fprintln(w, " ", style.paint(runner.Failed, "not restored:"), names(r.Stranded))
	}
	if len(r.Pinned) > 0 {
		say("old code does not remove what the new code added")
	}
	for _, g := range r.Leftovers[:min(maxChanges, len(r.Leftovers))] {
		say("%s was changed by the new code and not by the old, on %s", g.Resource, countAndNames(g.Hosts))
	}
	if n := len(r.Leftovers) - maxChanges; n > 0 {
		say("and %s; the run's record lists them all", plain.Count(n, "other resource"))
	}
}

// rolledBack returns a text for each rollback that still holds some hosts.
func rolledBack(o *record.Overview) (texts []string) {
	var grouper record.Grouper
	for _, h := range o.Hosts {
		if h.Pin != nil && h.Pin.Run != "" {
			grouper.AddError(h.Host, "", fmt.Sprintf("from %s by run %s", refs.Short(h.Pin.From), h.Pin.Run))
		}
	}
	for _, g := range grouper.Groups() {
		texts = append(texts, fmt.Sprintf("%s rolled back %s (%s)", plain.Count(len(g.Hosts), "host"), g.Reason, names(g.Hosts)))
	}
	return texts
}
