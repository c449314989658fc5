package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"bridge/internal/record"
	"bridge/internal/text/plain"
)

func newRunsCommand(a *app) *cobra.Command {
	var last int
	cmd := &cobra.Command{
		Use:     "runs",
		Short:   "List past runs",
		GroupID: groupObserve,
		Long: `List the runs in log_dir, plain and compressed, the last to begin first. An ID is
the run's start in UTC, and is what --run takes in other commands.`,
		Example: `  bridge runs --last 10`,
		Args:    arguments(0, 0),
		RunE:    func(*cobra.Command, []string) error { return a.runs(last) },
	}
	cmd.Flags().IntVarP(&last, "last", "n", 0, "list only the newest `N`")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) runs(last int) error {
	if last < 0 {
		return errors.New("--last is negative; use 1 or more")
	}
	cfg, err := a.config()
	if err != nil {
		return err
	}
	runs, unread := record.List(cfg.LogDir, last)
	switch {
	case a.json:
		return errors.Join(a.printJSON(runs), unread)
	case len(runs) == 0 && unread == nil:
		fmt.Fprintln(a.stderr, plain.Line(cfg.LogDir), "holds no run yet")
		return nil
	}
	table := newTable(a.stdout)
	fmt.Fprintln(table, "ID\tSTATUS\tTOOK\tBY\tCOMMAND\tHOSTS")
	for _, s := range runs {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", cell(s.ID), cell(string(s.Status)), timeTaken(s), cell(cmp.Or(s.User, "-")), cell(plain.Clip(invocation(s), 50)), cell(hostCounts(s)))
	}
	return errors.Join(table.Flush(), unread)
}

func timeTaken(s record.Listing) string {
	if s.Finished.IsZero() {
		return "-"
	}
	return s.Finished.Sub(s.Started).Round(time.Second).String()
}

func invocation(s record.Listing) string {
	words := []string{s.Command}
	switch {
	case s.Event != "":
		words = append(words, s.Event)
	case s.Limit != "" && slices.Contains([]string{"kick", "exec", "copy", "fetch"}, s.Command):
		words = append(words, s.Limit)
	case s.Limit != "":
		words = append(words, "--limit", s.Limit)
	}
	if s.Noop {
		words = slices.Insert(words, 1, "--noop")
	}
	return strings.Join(words, " ")
}

// hostCounts puts the statuses that need attention first.
func hostCounts(s record.Listing) string {
	var counts []string
	for _, ok := range []bool{false, true} {
		for _, status := range slices.Sorted(maps.Keys(s.Counts)) {
			if status.OK() == ok {
				counts = append(counts, fmt.Sprint(s.Counts[status], " ", status))
			}
		}
	}
	if len(counts) == 0 {
		return "-"
	}
	return strings.Join(counts, ", ")
}
