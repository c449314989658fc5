package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"bridge/internal/inspect"
	"bridge/internal/record"
	"bridge/internal/record/report"
)

type statusOptions struct {
	check  bool
	maxAge time.Duration
}

func newStatusCommand(a *app) *cobra.Command {
	var o statusOptions
	cmd := &cobra.Command{
		Use:     "status [PATTERN]",
		Short:   "Show where each host stands, and what needs attention",
		GroupID: groupObserve,
		Long: `Show each host's last result, last success and code revision. Below them come
disabled hosts, resources that change on every run or were put back in the last
day, failures, hosts that have not converged for too long, and stale regions.
status reads no log and asks no cloud.

With --check it is a Nagios or Sensu plugin: one line, and exit status 0 for OK,
1 for WARNING, 2 for CRITICAL or 3 for UNKNOWN. It is critical when a host is
overdue, a region is missing, a play is on hold after a lock-out, or runs have
stopped.`,
		Example: `  bridge status 'web*'
  bridge status --check --max-age 6h`,
		RunE: func(cmd *cobra.Command, args []string) error {
			overview, err := a.overview(cmd.Context(), o, args)
			switch {
			case o.check && err != nil:
				return a.checked(report.Unknown, report.Unknown.Line(err.Error()))
			case o.check:
				return a.checked(report.Check(overview))
			case err != nil:
				return err
			case a.json:
				return a.printJSON(overview)
			}
			return report.Status(a.stdout, overview, styleOf(a.stdout))
		},
	}
	cmd.Flags().BoolVar(&o.check, "check", false, "print one line and exit as a Nagios plugin does")
	cmd.Flags().DurationVar(&o.maxAge, "max-age", record.DefaultMaxAge, "how long a host may go without converging, and the bastion without finishing a run-all")
	a.jsonFlag(cmd)
	// To a monitor, the usual exit code of a mistyped flag would mean WARNING.
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		err = cmd.Parent().FlagErrorFunc()(cmd, err)
		if slices.Contains(os.Args, "--check") {
			return a.checked(report.Unknown, report.Unknown.Line(err.Error()))
		}
		return err
	})
	return cmd
}

func (a *app) overview(ctx context.Context, o statusOptions, args []string) (*record.Overview, error) {
	pattern, err := optionalPattern(args)
	if err != nil {
		return nil, err
	}
	if o.maxAge <= 0 {
		return nil, errors.New("--max-age is not above zero; give a length of time, such as 2h")
	}
	cfg, err := a.config()
	if err != nil {
		return nil, err
	}
	return inspect.Overview(ctx, cfg, pattern, a.where, o.maxAge)
}

// optionalPattern returns the PATTERN among a command's arguments, or "".
func optionalPattern(args []string) (string, error) {
	var pattern string
	for _, arg := range args {
		if err := patternValue(&pattern).Set(arg); err != nil {
			return "", fmt.Errorf("PATTERN: %w", err)
		}
	}
	return pattern, nil
}

// checked prints a plugin's line, and makes its level the exit code.
func (a *app) checked(level report.Level, line string) error {
	var err error
	if a.json {
		err = a.printJSON(map[string]any{"level": level.String(), "code": int(level), "line": line})
	} else {
		_, err = fmt.Fprintln(a.stdout, line)
	}
	if err != nil {
		level = report.Unknown
	}
	return &exitError{int(level), err}
}
