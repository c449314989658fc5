package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"bridge/internal/record"
	"bridge/internal/text/plain"
	"bridge/inventory"
	"bridge/runner"
)

const maxOverdue = 10

// Status prints a row for each host, and then what needs attention. That comes
// last so that it is on the screen however long the table is.
func Status(out io.Writer, o *record.Overview, style Style) error {
	w := bufio.NewWriter(out)
	v := statusView{w, o, style}
	for _, section := range []func() bool{v.table, v.disabled, v.pinned, v.held, v.agents, v.flapping, v.corrected, v.failures, v.overdue} {
		if section() {
			fmt.Fprintln(w)
		}
	}
	for _, r := range o.Regions {
		if r.State != inventory.RegionFresh {
			fmt.Fprintln(w, plain.Line(fmt.Sprintf("region %s/%s is %s, last listed %s: %s", r.Cloud, r.Region, r.State, v.ago(r.Listed), r.Reason)))
		}
	}
	for _, text := range o.Warnings {
		fmt.Fprintln(w, "warning:", plain.Line(text))
	}
	if run := o.LastRun; run != nil {
		for _, text := range run.Errors {
			fmt.Fprintln(w, style.paint(runner.Failed, "error:"), plain.Text(text))
		}
		fmt.Fprintf(w, "last run-all: %s %s, %s\n", plain.Line(run.ID), run.Status, v.ago(run.Finished))
	}
	for _, text := range append(runProblems(o), holds(o)...) {
		fmt.Fprintln(w, style.paint(runner.Failed, plain.Line(text)))
	}
	if o.Stalled {
		fmt.Fprintf(w, "%s; see systemctl status bridge-run-all.timer bridge-run-all.service\n", style.paint(runner.Failed, stalled(o)))
	}
	counts := style.counts(tally(o.Hosts, func(h record.Standing) runner.Status { return h.Status }))
	fmt.Fprintln(w, strings.TrimSuffix(plain.Count(len(o.Hosts), "host")+": "+strings.Join(counts, ", "), ": "))
	return w.Flush()
}

// A statusView prints sections, each of which reports whether it had anything to say.
type statusView struct {
	w io.Writer
	*record.Overview
	Style
}

func (v statusView) ago(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return shortDuration(v.Time.Sub(t)) + " ago"
}

func (v statusView) table() bool {
	if len(v.Hosts) == 0 {
		return false
	}
	width := len("HOST")
	for _, h := range v.Hosts {
		width = max(width, utf8.RuneCountInString(plain.Line(h.Host)))
	}
	const row = "%-*s  %-12s  %-10s  %-12s  %s\n"
	fmt.Fprintf(v.w, row, width, "HOST", "STATUS", "TRIED", "CONVERGED", "REVISION")
	for _, h := range v.Hosts {
		status := v.paint(h.Status, fmt.Sprintf("%-12s", h.Status))
		fmt.Fprintf(v.w, row, width, plain.Line(h.Host), status, v.ago(h.LastTried), v.ago(h.LastSuccess), cmp.Or(plain.Line(h.Revision), "-"))
	}
	return true
}

func (v statusView) disabled() bool {
	var groups []record.Group
	index := map[string]int{} // hosts that differ only in their line share a group
	for _, h := range v.Hosts {
		d := h.Disabled
		if d == nil {
			continue
		}
		text := cmp.Or(d.Reason, "no reason given")
		if d.By != "" {
			text += "; by " + d.By
		}
		if !d.Since.IsZero() {
			text += fmt.Sprintf("; since %s (%s)", d.Since.UTC().Format("2006-01-02 15:04 UTC"), v.ago(d.Since))
		}
		if d.Group != "" {
			text += "; in group " + d.Group
		}
		i, known := index[text]
		if !known {
			i, index[text] = len(groups), len(groups)
			if d.Source != "" && d.Source != record.OnHost {
				text += "; " + d.Source
			}
			groups = append(groups, record.Group{Status: runner.Disabled, Reason: text})
		}
		groups[i].Hosts = append(groups[i].Hosts, h.Host)
	}
	for _, g := range groups {
		printError(v.w, g, v.Style)
	}
	return len(groups) > 0
}

func (v statusView) pinned() bool {
	var grouper record.Grouper
	for _, h := range v.Hosts {
		if h.Pin != nil {
			grouper.AddError(h.Host, "pinned", h.Pin.String())
		}
		if h.EndedPin != nil {
			grouper.AddError(h.Host, "pin ended", h.EndedPin.Ending())
		}
	}
	groups := grouper.Groups()
	for _, g := range groups {
		fmt.Fprintln(v.w, g.Status+":", names(g.Hosts))
		printReason(v.w, g)
	}
	return len(groups) > 0
}

func (v statusView) held() bool {
	var grouper record.Grouper
	for _, h := range v.Hosts {
		if h.Held {
			grouper.AddError(h.Host, h.Status, h.Reason)
		}
	}
	groups := grouper.Groups()
	for _, g := range groups[:min(maxErrors, len(groups))] {
		printError(v.w, g, v.Style)
	}
	v.omitted(len(groups)-maxErrors, "other reason")
	return len(groups) > 0
}

func (v statusView) agents() bool {
	var grouper record.Grouper
	for _, h := range v.Hosts {
		if h.Agent != "" {
			grouper.AddError(h.Host, "agent", h.Agent)
		}
	}
	groups := grouper.Groups()
	for _, g := range groups[:min(maxErrors, len(groups))] {
		fmt.Fprintln(v.w, "an agent still applies on:", names(g.Hosts))
		printReason(v.w, g)
	}
	return len(groups) > 0
}

func (v statusView) flapping() bool {
	for _, g := range v.Restless[:min(maxChanges, len(v.Restless))] {
		fmt.Fprintln(v.w, plain.Line(g.Resource), v.paint(runner.Changed, "changes on every run"), "on", countAndNames(g.Hosts))
	}
	v.omitted(len(v.Restless)-maxChanges, "other resource")
	return len(v.Restless) > 0
}

func (v statusView) corrected() bool {
	when := map[string]time.Time{}
	for _, h := range v.Hosts {
		if h.Corrected != nil {
			when[h.Host] = h.Corrected.At
		}
	}
	for _, g := range v.Corrective[:min(maxChanges, len(v.Corrective))] {
		last := slices.MaxFunc(g.Hosts, func(a, b string) int { return when[a].Compare(when[b]) })
		fmt.Fprintf(v.w, "%s %s on %s (corrective, %s)\n", plain.Line(g.Resource), v.paint(runner.Changed, "was put back"), countAndNames(g.Hosts), v.ago(when[last]))
	}
	v.omitted(len(v.Corrective)-maxChanges, "other resource")
	return len(v.Corrective) > 0
}

func (v statusView) failures() bool {
	var grouper record.Grouper
	runs := map[string]string{}
	for _, h := range v.Hosts {
		if h.Failing() {
			grouper.AddError(h.Host, h.Status, h.Reason)
			runs[h.Host] = h.Run
		}
	}
	groups := grouper.Groups()
	for _, g := range groups[:min(maxErrors, len(groups))] {
		printError(v.w, g, v.Style)
		if g.Status != runner.Blocked {
			fmt.Fprintln(v.w, plain.Line(fmt.Sprintf("  log: bridge logs %s --run %s", g.Hosts[0], runs[g.Hosts[0]])))
		}
	}
	v.omitted(len(groups)-maxErrors, "other error")
	return len(groups) > 0
}

func (v statusView) overdue() bool {
	hosts := slices.DeleteFunc(slices.Clone(v.Hosts), func(h record.Standing) bool { return !h.Overdue })
	if len(hosts) == 0 {
		return false
	}
	slices.SortStableFunc(hosts, func(a, b record.Standing) int { return a.LastSuccess.Compare(b.LastSuccess) })
	fmt.Fprintln(v.w, v.paint(runner.Failed, overdue(v.Overview, len(hosts))))
	for _, h := range hosts[:min(maxOverdue, len(hosts))] {
		fmt.Fprintf(v.w, "  %s, last converged %s\n", plain.Line(h.Host), v.ago(h.LastSuccess))
	}
	v.omitted(len(hosts)-maxOverdue, "other host")
	return true
}

func (v statusView) omitted(n int, noun string) {
	if n > 0 {
		fmt.Fprintf(v.w, "and %s; --json lists them all\n", plain.Count(n, noun))
	}
}

// runProblems says what has gone wrong with runs, or with the fleet as a whole.
func runProblems(o *record.Overview) []string {
	var texts []string
	if r := o.Refusal; r != nil {
		texts = append(texts, fmt.Sprintf("run-all was refused %s ago: %s", shortDuration(o.Time.Sub(r.At)), r.Reason))
	}
	run := o.Died
	if run != nil && len(run.Errors) > 0 {
		texts = append(texts, fmt.Sprintf("run-all %s could not store its results: %s", run.ID, run.Errors[0]))
	} else if run != nil {
		texts = append(texts, fmt.Sprintf("run-all %s did not finish: it was killed, or state_dir was full", run.ID))
	}
	for _, shrink := range o.Shrinks {
		texts = append(texts, fmt.Sprintf("the fleet shrank %s ago: %s", shortDuration(o.Time.Sub(shrink.At)), shrink.Reason))
	}
	return texts
}

func stalled(o *record.Overview) string {
	if o.LastRun == nil {
		return "no run-all has ever finished"
	}
	return "no run-all has finished for " + shortDuration(o.Time.Sub(o.LastRun.Finished))
}

func overdue(o *record.Overview, hosts int) string {
	return plain.Count(hosts, "host") + " not converged for over " + shortDuration(seconds(o.MaxAge))
}
