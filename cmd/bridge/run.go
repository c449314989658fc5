package main

import (
	"github.com/spf13/cobra"

	"bridge/internal/action/puppet"
	"bridge/internal/deploy"
	"bridge/internal/site"
)

func newRunCommand(a *app) *cobra.Command {
	o := runOptions{Request: deploy.Request{Kind: deploy.Playbooks, Engines: engines}, locked: true}
	var flagged puppet.Engine
	cmd := &cobra.Command{
		Use:     "run PLAYBOOK...",
		Short:   "Run chosen playbooks",
		GroupID: groupRun,
		Long: `Run chosen playbooks, under the bastion's lock.

PLAYBOOK is a file, or the name of a configured playbook. A configured one keeps
its forks, timeout and required.`,
		Example: `  bridge run else.yaml --limit web01.example.org`,
		Args:    arguments(1, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			if o.Playbooks, err = site.Choose(cfg, args); err != nil {
				return err
			}
			if err := a.usePuppet(&o, flagged); err != nil {
				return err
			}
			return a.run(cmd.Context(), cfg, o)
		},
	}
	limitFlag(cmd, &o.Limit)
	o.applyFlags(cmd)
	o.changedFlag(cmd)
	puppetFlags(cmd, &flagged)
	o.includeDisabledFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}
