package main

import (
	"github.com/spf13/cobra"

	"bridge/internal/action/puppet"
	"bridge/internal/deploy"
	"bridge/internal/site"
)

func newKickCommand(a *app) *cobra.Command {
	o := runOptions{Request: deploy.Request{Kind: deploy.Kick, Engines: engines}}
	var flagged puppet.Engine
	cmd := &cobra.Command{
		Use:     "kick PATTERN",
		Short:   "Converge a few hosts now, even during a run",
		GroupID: groupRun,
		Long: `Run the configured plays on the hosts of PATTERN, and of the localhost plays
only those that are read_only.

kick does not wait for the bastion's lock. A host that another run is working on
is busy. If the inventory or the emergency file disables every host of PATTERN,
kick exits 1. A host that has disabled itself is reported as disabled, and does
not fail the run.

kick also runs a play that is on hold after a lock-out, and ends the hold if a
host converges and lets bridge in again.`,
		Example: `  bridge kick web01.example.org
  bridge kick web01.example.org --include-disabled --noop
  bridge kick web01.example.org --ref new-vhost`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := patternValue(&o.Limit).Set(args[0]); err != nil {
				return err
			}
			cfg, err := a.config()
			if err != nil {
				return err
			}
			if o.Playbooks, err = site.ConfiguredPlaybooks(cfg); err != nil {
				return err
			}
			if err := a.usePuppet(&o, flagged); err != nil {
				return err
			}
			return a.run(cmd.Context(), cfg, o)
		},
	}
	o.applyFlags(cmd)
	cmd.Flags().Var(refValue(&o.Ref), "ref", "apply this branch, tag or commit, `REF`, once; the next run takes it back unless the host is pinned")
	cmd.Flags().BoolVar(&o.NoConfirmLogin, "no-confirm-login", false, "keep the change even if it shuts bridge out, as one that moves the way in does")
	o.environmentFlag(cmd)
	puppetFlags(cmd, &flagged)
	o.includeDisabledFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}
