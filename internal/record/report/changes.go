package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"bridge/internal/code/refs"
	"bridge/internal/record"
	"bridge/internal/text/plain"
)

// maxColumn is the width beyond which one long text does not widen its column.
const maxColumn = 60

// Changes prints a row for each of the listed changes, and then what was searched.
func Changes(out io.Writer, found record.Changes, listed []record.Change) error {
	w := bufio.NewWriter(out)
	rows := [][]string{{"TIME (UTC)", "HOST", "RESOURCE", "KIND", "REVISION", "RUN", "MESSAGE"}}
	for _, c := range listed {
		kind := "-"
		if c.Corrective {
			kind = "corrective"
		}
		rows = append(rows, []string{c.Time.Format(time.DateTime), c.Host, withTarget(c), kind, cmp.Or(revisionOf(c), "-"), c.Run, c.Message})
	}
	if len(listed) > 0 {
		printColumns(w, rows)
	}
	if older := len(found.Found) - len(listed); older > 0 {
		fmt.Fprintf(w, "and %s; --last 0 lists them all\n", plain.Count(older, "older change"))
	}
	if found.Unknown > 0 {
		fmt.Fprintf(w, "%s timed out or ended without a result, and may have changed more\n", plain.Count(found.Unknown, "turn"))
	}
	if found.Runs == 0 {
		fmt.Fprintln(w, "no run is kept, so no change is known")
	} else {
		fmt.Fprintf(w, "%s in %s, back to %s UTC\n",
			plain.Count(len(found.Found), "change"), plain.Count(found.Runs, "kept run"), found.KeptSince.UTC().Format(time.DateTime))
	}
	return w.Flush()
}

func withTarget(c record.Change) string {
	if c.Target == "" {
		return c.Resource
	}
	return c.Resource + " (" + plain.Clip(c.Target, 2*maxColumn) + ")"
}

// revisionOf adds the ref to a change's revision, unless that is the commit which the revision starts with.
func revisionOf(c record.Change) string {
	ref := refs.Short(c.Ref)
	if ref == "" || strings.HasPrefix(c.Revision, ref+"/") {
		return c.Revision
	}
	return strings.TrimSpace(c.Revision + " at " + ref)
}

// printColumns prints rows of untrusted text, each on one line.
func printColumns(w *bufio.Writer, rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, text := range row {
			row[i] = strings.ReplaceAll(plain.Line(text), "\t", " ")
			widths[i] = min(maxColumn, max(widths[i], utf8.RuneCountInString(row[i])))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		for i, text := range row {
			fmt.Fprintf(&line, "%-*s  ", widths[i], text)
		}
		fmt.Fprintln(w, strings.TrimRight(line.String(), " "))
	}
}
