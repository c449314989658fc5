package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"bridge/internal/launch"
)

func newLaunchCloudsCommand(a *app) *cobra.Command {
	o := launch.CloudsOptions{Warn: a.warn}
	cmd := &cobra.Command{
		Use:     "launch-clouds LAYOUT.yaml",
		Short:   "Create the projects, networks and other resources of a layout",
		GroupID: groupSetup,
		Long: `Bring each cloud of a clouds_layouts.yml file in line with it.

Clouds are done in parallel, and one that fails does not stop the others. Only
what is marked "state: absent" is deleted. A difference that cannot be changed in
place is reported, and exits 2. The run is logged like any other, and takes no
lock, so a localhost play can schedule it.`,
		Example: `  bridge launch-clouds clouds_layouts.yml --noop
  bridge launch-clouds clouds_layouts.yml --clouds-file /etc/openstack/all-clouds.yaml`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			ctx, stop, release := a.interruptible(cmd.Context(), "finishing the changes that have started; interrupt again to abandon them")
			defer release()
			progress := a.stdout
			if a.json {
				progress = a.stderr
			}
			o.Layout, o.Stop, o.Progress = args[0], stop, func(line string) { fmt.Fprintln(progress, line) }
			rec, err := launch.Clouds(ctx, cfg, o)
			if err != nil {
				return err
			}
			if !a.json {
				rec = launch.Brief(rec)
			}
			return a.conclude(rec, false)
		},
	}
	cmd.Flags().BoolVar(&o.Noop, "noop", false, "change nothing, and print the plan")
	cloudsFileFlag(cmd, &o.CloudsFile)
	a.jsonFlag(cmd)
	return cmd
}

func cloudsFileFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVar(file, "clouds-file", "", "take the credentials from this `FILE`, not from the inventory's clouds.yaml")
}
