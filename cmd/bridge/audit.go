package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"bridge/internal/site"
	"bridge/internal/site/config"
	"bridge/internal/text/plain"
)

func newAuditCommand(a *app) *cobra.Command {
	var when string
	cmd := &cobra.Command{
		Use:     "audit",
		Short:   "Show who did what, and when",
		GroupID: groupObserve,
		Long: `List every run, and each disable, enable, pin, unpin, accept, keyscan and CA
action, oldest first, with who gave the command and its arguments. Known secrets
are masked. The trail outlasts the runs' logs: logs.keep_audit is a year unless
bridge.yaml sets it.`,
		Example: `  bridge audit --since 2d
  bridge audit --json | jq '.[] | select(.user == "alice")'`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			var since time.Time
			if cmd.Flags().Changed("since") {
				if since, err = parseSince(when, time.Now()); err != nil {
					return err
				}
			}
			return a.showAudit(since)
		},
	}
	cmd.Flags().StringVar(&when, "since", "", "list only what was done since `WHEN`: a length of time such as 36h or 2d, or a date or time in UTC")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) showAudit(since time.Time) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	acts, unread := site.Trail(cfg).Since(since)
	switch {
	case len(acts) == 0 && unread != nil:
		return unread
	case a.json:
		return errors.Join(a.printJSON(acts), unread)
	case len(acts) == 0:
		fmt.Fprintln(a.stderr, "bridge: the audit trail has nothing for that time")
		return nil
	}
	table := newTable(a.stdout)
	fmt.Fprintln(table, "TIME\tBY\tRUN OR HOSTS\tCOMMAND")
	for _, act := range acts {
		by, result, command := act.User, "-", shellescape.QuoteCommand(act.Args)
		if act.From != "" {
			by += " from " + act.From
		}
		if act.Run != "" {
			result = act.Run + " " + string(cmp.Or(act.Status, "unfinished"))
		} else if len(act.Hosts) > 0 {
			result = plain.Clip(plain.Some(act.Hosts), 40)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", act.Time.UTC().Format(time.RFC3339), cell(by), cell(result), cell(command))
	}
	return errors.Join(table.Flush(), unread)
}

// audit writes down the work of a command that has read no inventory.
func (a *app) audit(cfg *config.Config) { site.New(cfg, site.Options{Warn: a.warn}).Audit() }
