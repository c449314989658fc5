package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"bridge/internal/deploy"
	"bridge/internal/record"
	"bridge/internal/site"
	"bridge/internal/site/config"
	"bridge/internal/system/store"
	"bridge/inventory"
)

func newRunAllCommand(a *app) *cobra.Command {
	o := runOptions{Request: deploy.Request{Kind: deploy.RunAll, Engines: engines}, locked: true}
	cmd := &cobra.Command{
		Use:     "run-all",
		Short:   "Run every playbook, in order",
		GroupID: groupRun,
		Long: `Run every configured playbook in order, and rewrite generated_groups.

All playbooks are validated before the first host is touched. A playbook that
fails does not stop the next one unless it is required. Only one run at a time
holds the bastion's lock; another exits 3. Triggers that arrive meanwhile are run
afterwards, as their own runs, and do not affect the exit status.

--failed repeats the hosts that did not converge, blocked ones included, in the
last run-all that was not a dry run.

--changed skips, without a login, each host for which nothing has changed since
its last apply: no file or Hiera key that it read, and none of its secrets, pillar
or inventory data. It cannot see drift, new facts or the outside world, so it
applies a host anyway once changed.max_age has passed.`,
		Example: `  bridge run-all
  bridge run-all --noop --limit 'web*'
  bridge run-all --changed
  bridge run-all --failed`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.validate(); err != nil {
				return err
			}
			o.Where = a.where
			cfg, err := a.config()
			if err != nil {
				cfg = config.Salvage(a.configFile)
			} else if o.Playbooks, err = site.ConfiguredPlaybooks(cfg); err == nil {
				err = a.run(cmd.Context(), cfg, o)
			}
			code, _ := exitCode(err)
			if code == exitUsage && cfg != nil && o.Whole() && !o.Noop && !o.failed {
				deploy.Refused(cfg, err, a.warn)
			}
			return err
		},
	}
	limitFlag(cmd, &o.Limit)
	o.applyFlags(cmd)
	o.changedFlag(cmd)
	cmd.Flags().BoolVar(&o.failed, "failed", false, "keep only the hosts that did not converge last time")
	a.jsonFlag(cmd)
	return cmd
}

// nothingFailed is the result of --failed when there is no run to make. As
// JSON, it is a record without an ID or hosts.
func (a *app) nothingFailed(o runOptions) error {
	if !a.json {
		_, err := fmt.Fprintln(a.stdout, "no host failed in the last run-all, so there is nothing to repeat")
		return err
	}
	return a.printJSON(record.Run{
		Versioned: store.Versioned{Format: store.Format}, Command: string(o.Kind), Status: record.OK, Noop: o.Noop,
		Started: time.Now().UTC(), Regions: []inventory.Region{}, Hosts: []record.Host{},
	})
}
