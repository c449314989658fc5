package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"bridge/internal/inspect"
	"bridge/internal/record"
	"bridge/internal/record/report"
)

const (
	// changesListed is how many changes are printed as text, unless --last says otherwise.
	changesListed = 1000
	maxGlob       = 4096
)

type changesOptions struct {
	filter record.ChangeFilter
	since  string
	last   int
}

func newChangesCommand(a *app) *cobra.Command {
	var o changesOptions
	cmd := &cobra.Command{
		Use:     "changes [PATTERN]",
		Short:   "List what changed, where, when and under which revision",
		GroupID: groupObserve,
		Long: `List the resources that the kept runs changed, newest first. A change is
corrective if it only put a resource back to what it already should have been.
The last line says how far back the kept runs go.

--resource takes a resource's name, its title, or the path or name of what it
manages. * stands for any text and ? for any character. A bracket is itself.
PATTERN also matches, by name, hosts that have left the inventory.`,
		Example: `  bridge changes web01 --resource /etc/ssh/sshd_config
  bridge changes --corrective --since 24h`,
		Args: arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			flags := cmd.Flags()
			if flags.Changed("resource") && o.filter.Resource == "" || len(o.filter.Resource) > maxGlob {
				return fmt.Errorf("--resource is empty or over %d bytes long; give a name, a path or a glob", maxGlob)
			}
			if !flags.Changed("last") && !a.json {
				o.last = changesListed
			}
			var err error
			if flags.Changed("since") {
				if o.filter.Since, err = parseSince(o.since, time.Now()); err != nil {
					return err
				}
			}
			return a.changes(cmd.Context(), o, args)
		},
	}
	cmd.Flags().StringVar(&o.filter.Resource, "resource", "", "list only the resources that match `GLOB`")
	cmd.Flags().StringVar(&o.since, "since", "", "list only changes since `WHEN`: a length of time such as 36h or 2d, or a date or time in UTC")
	cmd.Flags().BoolVar(&o.filter.Corrective, "corrective", false, "list only what was put back")
	cmd.Flags().IntVarP(&o.last, "last", "n", 0, "list only the newest `N`, or with 0 all (default 1000, and all with --json)")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) changes(ctx context.Context, o changesOptions, args []string) error {
	if o.last < 0 {
		return errors.New("--last is negative; use 1 or more, or 0 for all")
	}
	pattern, err := optionalPattern(args)
	if err != nil {
		return err
	}
	cfg, err := a.config()
	if err != nil {
		return err
	}
	log, unread := record.ReadChanges(cfg.LogDir)
	if o.filter.Hosts, err = inspect.RecordedHosts(ctx, cfg, pattern, a.where, log.Hosts, a.warn); err != nil {
		return errors.Join(err, unread)
	}
	found := log.Find(o.filter)
	if o.last == 0 || o.last > len(found.Found) {
		o.last = len(found.Found)
	}
	listed := make([]record.Change, o.last)
	for i := range listed {
		listed[i] = found.Found[i].Change()
	}
	if !a.json {
		return errors.Join(report.Changes(a.stdout, found, listed), unread)
	}
	return errors.Join(a.printJSON(struct {
		record.Changes
		Total  int             `json:"total"`
		Listed []record.Change `json:"changes"`
	}{found, len(found.Found), listed}), unread)
}

// parseSince reads a length of time before now, or a moment.
func parseSince(text string, now time.Time) (time.Time, error) {
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return now.UTC().AddDate(0, 0, -int(days)), nil
		}
	}
	if length, err := time.ParseDuration(text); err == nil && length >= 0 {
		return now.Add(-length), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", "2006-01-02T15:04", time.DateOnly} {
		if moment, err := time.Parse(layout, text); err == nil {
			return moment, nil
		}
	}
	return time.Time{}, fmt.Errorf("--since cannot read %.40q; write it as 36h, 2d, 2026-12-25 or 2026-12-25T11:30:00Z", text)
}
