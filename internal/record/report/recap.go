package report

import (
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/record"
	"bridge/internal/text/plain"
	"bridge/inventory"
	"bridge/runner"
)

// Limits that keep a recap short for any fleet. The record has everything.
const (
	maxErrors   = 20
	maxChanges  = 20
	maxPlanned  = 100 // under --noop the changes are what the reader came for
	maxNotes    = 10
	maxTurnover = 20
	maxNames    = 5
	maxLogs     = 3
)

// Recap prints how a run ended: failures first, each with its error and its
// log, and then what changed. Hosts with a result in common share its lines.
func Recap(w io.Writer, run *record.Run, style Style) {
	fmt.Fprintln(w)
	for _, text := range run.Errors {
		fmt.Fprintln(w, style.paint(runner.Failed, "error:"), plain.Text(text))
	}
	for _, r := range run.Regions {
		if r.State != inventory.RegionFresh {
			fmt.Fprintln(w, plain.Line(fmt.Sprintf("region %s/%s is %s: %s", r.Cloud, r.Region, r.State, r.Reason)))
		}
	}
	supplyOf(w, run)
	isPlan := run.Command == record.PlanCommand
	if isPlan {
		recapCauses(w, run)
	}
	errors, resources := splitErrors(run.Grouped())
	for _, g := range errors[:min(maxErrors, len(errors))] {
		recapError(w, run, g, style)
	}
	printOmitted(w, len(errors)-maxErrors, "other error", run.ID)
	failed, resources := splitFailed(resources)
	for _, g := range failed[:min(maxErrors, len(failed))] {
		fmt.Fprintln(w, plain.Line(g.Resource), style.paint(g.Status, "failed"), "on", countAndNames(g.Hosts))
		printReason(w, g)
	}
	printOmitted(w, len(failed)-maxErrors, "other failed resource", run.ID)
	recapNotes(w, run.SkippedGroups(), "skipped after a failure", "other skipped list", run.ID)
	recapNotes(w, run.WarningGroups(), "warning", "other warning", run.ID)
	limit := maxChanges
	if style.Diffs {
		limit = len(resources)
	} else if run.Noop {
		limit = maxPlanned
	}
	for _, g := range resources[:min(limit, len(resources))] {
		fmt.Fprintln(w, plain.Line(g.Resource), whatBecameOf(run, g, style), countAndNames(g.Hosts))
		for line := range strings.Lines(g.Diff) {
			if isPlan || run.Offline || style.Diffs {
				fmt.Fprintln(w, "  |", plain.Line(strings.TrimSuffix(line, "\n")))
			}
		}
	}
	printOmitted(w, len(resources)-limit, "other resource", run.ID)
	if text := corrections(run); text != "" {
		fmt.Fprintln(w, text)
	}
	recapNotes(w, run.UnjudgedGroups(), "cannot judge", "other doubt", run.ID)
	recapRollout(w, run, style)
	recapTurnover(w, run.Left, "left")
	recapTurnover(w, run.Joined, "joined")
	drifted := run.Drifted()
	if run.FailOnDrift && len(drifted) > 0 {
		fmt.Fprintf(w, "%s on %s, and --fail-on-drift is set\n", style.paint(runner.Failed, "drift"), plain.Count(len(drifted), "host"))
	}
	if unjudged := run.Unjudged(); run.FailOnDrift && len(unjudged) > 0 {
		fmt.Fprintf(w, "%s on %s, and --fail-on-drift is set\n", style.paint(runner.Failed, "drift cannot be ruled out"), plain.Count(len(unjudged), "host"))
	} else if run.FailOnDrift && run.Supply.LeftOut() > 0 {
		fmt.Fprintln(w, style.paint(runner.Failed, "drift cannot be ruled out"), "for the files that are not planned, and --fail-on-drift is set")
	}

	recapLockouts(w, run, style)

	counts := []string{"no hosts"}
	if len(run.Hosts) > 0 {
		counts = style.counts(ordered(run.Counts()))
	}
	fmt.Fprintf(w, "run %s %s in %.1fs: %s\n", run.ID, run.Status, took(run).Seconds(), strings.Join(counts, ", "))
}

// splitErrors separates the groups of errors from those of resources.
func splitErrors(groups []record.Group) (errors, resources []record.Group) {
	i := slices.IndexFunc(groups, func(g record.Group) bool { return g.Resource != "" })
	if i < 0 {
		return groups, nil
	}
	return groups[:i], groups[i:]
}

// splitFailed separates the resources that failed, which come first, from the others.
func splitFailed(resources []record.Group) (failed, others []record.Group) {
	i := slices.IndexFunc(resources, func(g record.Group) bool { return g.Status != runner.Failed })
	if i < 0 {
		return resources, nil
	}
	return resources[:i], resources[i:]
}

func recapNotes(w io.Writer, groups []record.Group, heading, noun, id string) {
	for _, g := range groups[:min(maxNotes, len(groups))] {
		fmt.Fprintln(w, heading, "on", countAndNames(g.Hosts))
		printReason(w, g)
	}
	printOmitted(w, len(groups)-maxNotes, noun, id)
}

func recapTurnover(w io.Writer, hosts []string, verb string) {
	if len(hosts) > 0 {
		fmt.Fprintf(w, "%s %s since the last run-all: %s\n", plain.Count(len(hosts), "host"), verb, firstNames(hosts, maxTurnover))
	}
}

func recapError(w io.Writer, run *record.Run, g record.Group, style Style) {
	var logs []string
	for _, host := range g.Hosts[:min(maxLogs, len(g.Hosts))] {
		if i := slices.IndexFunc(run.Hosts, func(h record.Host) bool { return h.Host == host && h.Status == g.Status && h.Log != "" }); i >= 0 {
			logs = append(logs, plain.Line(run.Hosts[i].Log))
		}
	}
	printError(w, g, style)
	if len(g.Hosts) > maxLogs && len(logs) > 0 {
		fmt.Fprintf(w, "  log: %s, and the others in %s\n", logs[0], filepath.Dir(logs[0]))
		return
	}
	for _, log := range logs {
		fmt.Fprintln(w, "  log:", log)
	}
}

func printError(w io.Writer, g record.Group, style Style) {
	hosts := names(g.Hosts)
	if len(g.Hosts) > 1 {
		hosts = fmt.Sprintf("on %d hosts: %s", len(g.Hosts), hosts)
	}
	fmt.Fprintln(w, style.paint(g.Status, string(g.Status)), hosts)
	printReason(w, g)
}

// printReason prints what a group's first host said.
func printReason(w io.Writer, g record.Group) {
	first := plain.Line(g.Hosts[0])
	if g.Varies {
		fmt.Fprintf(w, "  as on %s: %s\n", first, plain.Line(g.Reason))
	} else if g.Reason != "" {
		fmt.Fprintf(w, "  %s\n", plain.Line(g.Reason))
	}
	if g.Output != "" && len(g.Hosts) > 1 {
		fmt.Fprintf(w, "  output on %s:\n", first)
	}
	for line := range strings.Lines(g.Output) {
		fmt.Fprintln(w, "  |", plain.Line(strings.TrimSuffix(line, "\n")))
	}
}

func printOmitted(w io.Writer, n int, noun, id string) {
	if n > 0 {
		fmt.Fprintf(w, "and %s; bridge report --run %s -o FILE shows them all\n", plain.Count(n, noun), id)
	}
}

// whatBecameOf returns the words between a resource and its hosts. A fetch changes
// only the bastion's copy.
func whatBecameOf(run *record.Run, g record.Group, style Style) string {
	if run.Command == "fetch" && g.Status == runner.Changed {
		return style.paint(g.Status, "fetched") + " from"
	}
	return style.paint(g.Status, whatHappened(run, g)) + " on"
}

// whatHappened says what became of a group's resource. An offline plan has tried
// nothing on a host, and knows only how the catalogs differ.
func whatHappened(run *record.Run, g record.Group) string {
	if run.Offline && g.Status == runner.WouldChange {
		return "is " + plain.Line(g.Reason) + " in the catalog"
	}
	if g.Corrective {
		return verb(g.Status) + " (corrective)"
	}
	return verb(g.Status)
}

// corrections says how much of a run only put things back, or "" if none of it did.
func corrections(run *record.Run) string {
	changes, hosts := 0, map[string]bool{}
	for _, h := range run.Outcomes() {
		if n := len(h.Corrections()); n > 0 {
			changes, hosts[h.Host] = changes+n, true
		}
	}
	if changes == 0 {
		return ""
	}
	return plain.Count(changes, "corrective change") + " on " + countAndNames(slices.Sorted(maps.Keys(hosts)))
}

// verb says what became of a resource.
func verb(status runner.Status) string { return strings.ReplaceAll(string(status), "-", " ") }

// countAndNames returns "1 host: a", "2 hosts: a, b" or "148 hosts".
func countAndNames(hosts []string) string {
	if len(hosts) > maxLogs {
		return plain.Count(len(hosts), "host")
	}
	return plain.Count(len(hosts), "host") + ": " + names(hosts)
}

// names lists the first few hosts.
func names(hosts []string) string { return firstNames(hosts, maxNames) }

func firstNames(hosts []string, most int) string {
	text := plain.Line(strings.Join(hosts[:min(most, len(hosts))], ", "))
	if len(hosts) > most {
		text += fmt.Sprintf(" and %d more", len(hosts)-most)
	}
	return text
}
