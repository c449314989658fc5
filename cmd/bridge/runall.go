package main

import (
	"github.com/spf13/cobra"

	"bridge/internal/deploy"
)

func newRunAllCommand(a *app) *cobra.Command {
	o := runOptions{Request: deploy.Request{Command: "run-all", WriteGroups: true}}
	cmd := &cobra.Command{
		Use:     "run-all",
		Short:   "Run every playbook, in order",
		GroupID: groupRun,
		Long: `Run every configured playbook in order, and rewrite generated_groups.

All playbooks are validated before the first host is touched. A playbook that
fails does not stop the next one unless it is required. Only one run at a time
holds the bastion's lock; another exits 3.`,
		Example: `  bridge run-all
  bridge run-all --noop --limit 'web*'`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			if o.Books, err = deploy.Books(cfg); err != nil {
				return err
			}
			return a.runLocked(cmd.Context(), cfg, o)
		},
	}
	limitFlag(cmd, &o.Limit)
	o.applyFlags(cmd)
	a.jsonFlag(cmd)
	return cmd
}
