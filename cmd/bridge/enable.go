package main

import (
	"context"

	"github.com/spf13/cobra"

	"bridge/internal/site"
)

func newEnableCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "enable PATTERN",
		Short:   "Take hosts out of the emergency file",
		GroupID: groupHosts,
		Long: `Remove the hosts of PATTERN from the emergency file, and say of each whether
anything still disables it. No other host is ever released: an entry that you
wrote and that also covers other hosts stays.`,
		Example: `  bridge enable web01`,
		Args:    arguments(1, 1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.enable(cmd.Context(), args[0]) },
	}
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) enable(ctx context.Context, pattern string) error {
	gen, err := a.site(ctx, site.Options{})
	if err != nil {
		return err
	}
	if pattern, err = a.narrowed(gen, pattern); err != nil {
		return err
	}
	hosts, err := gen.Fleet.Enable(pattern)
	if err != nil {
		return err
	}
	gen.Audit(hosts...)
	return a.printDisablings(gen, hosts)
}
