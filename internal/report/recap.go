package report

import (
	"fmt"
	"io"
	"strings"

	"bridge/internal/plain"
	"bridge/internal/record"
	"bridge/inventory"
	"bridge/runner"
)

// statuses are in the order of a recap: the worst first.
var statuses = []runner.Status{
	runner.Failed, runner.Timeout, runner.Unknown, runner.Unreachable, runner.Busy, runner.Blocked,
	runner.Changed, runner.WouldChange, runner.Unchanged, runner.Skipped, runner.Stopped, runner.Disabled,
}

// Recap prints how a run ended: failures first, each with its error and its log.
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
	var counts []string
	for _, status := range statuses {
		n := 0
		for _, h := range run.Hosts {
			if h.Status != status {
				continue
			}
			if n++; !status.OK() {
				fmt.Fprintf(w, "%s %s\n  %s\n", style.paint(status, string(status)), plain.Line(h.Host), plain.Line(h.Reason))
				if h.Log != "" {
					fmt.Fprintln(w, "  log:", h.Log)
				}
			}
		}
		if n > 0 {
			counts = append(counts, style.paint(status, fmt.Sprintf("%d %s", n, status)))
		}
	}
	if len(counts) == 0 {
		counts = []string{"no hosts"}
	}
	fmt.Fprintf(w, "run %s %s in %.1fs: %s\n", run.ID, run.Status, run.Finished.Sub(run.Started).Seconds(), strings.Join(counts, ", "))
}
