package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"bridge/internal/action"
	"bridge/internal/action/transfer"
	"bridge/internal/deploy"
	"bridge/internal/site"
	"bridge/playbooks"
)

func newCopyCommand(a *app) *cobra.Command {
	o := transferOptions{runOptions: runOptions{Request: deploy.Request{Kind: deploy.Copy}}}
	var engine transfer.Copy
	cmd := &cobra.Command{
		Use:     "copy PATTERN SRC DEST",
		Short:   "Copy a file or a folder to some hosts",
		GroupID: groupRun,
		Long: `Copy SRC to the absolute path DEST on the hosts of PATTERN, as root, over SFTP.

A file goes inside DEST if that is a folder or ends in a slash. As for rsync, a
folder goes inside DEST too, unless SRC ends in a slash and so stands for what
it holds. Nothing is deleted.

Each file arrives whole or not at all, is verified by its hash, is skipped if
the host has it, and resumes after a cut. An old file keeps its owner and mode.
A new one is root's, with the mode of its source. copy takes no lock, and leaves
disabled hosts alone.`,
		Example: `  bridge copy 'web*' app.tar.gz /srv/releases/
  bridge copy all conf.d/ /etc/app/conf.d --owner app --mode 0640`,
		Args: arguments(3, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			engine.Src, engine.Dest = args[1], args[2]
			if err := engine.Read(); err != nil {
				return err
			}
			return a.transfer(cmd.Context(), o, args[0], &engine)
		},
	}
	cmd.Flags().StringVar(&engine.Mode, "mode", "", "give every file this octal `MODE`")
	cmd.Flags().StringVar(&engine.Owner, "owner", "", "give every file and new folder to this `USER`")
	cmd.Flags().StringVar(&engine.Group, "group", "", "give every file and new folder to this `GROUP`")
	cmd.Flags().BoolVar(&o.Noop, "noop", false, "change nothing, and report what would change")
	o.flags(a, cmd)
	return cmd
}

// transferOptions are what copy and fetch share.
type transferOptions struct {
	runOptions
	timeout time.Duration
}

func (o *transferOptions) flags(a *app, cmd *cobra.Command) {
	cmd.Flags().DurationVar(&o.timeout, "timeout", 0, "give up on a host after this long, instead of the configured timeout")
	o.forksFlag(cmd)
	o.includeDisabledFlag(cmd)
	a.jsonFlag(cmd)
}

func (a *app) transfer(ctx context.Context, o transferOptions, pattern string, engine action.Engine) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	kind := string(o.Kind)
	o.Limit, o.Engines = pattern, action.Engines{kind: engine}
	o.Playbooks = []site.Playbook{site.AdHoc(kind, kind, playbooks.Play{Hosts: pattern, Timeout: max(0, o.timeout)})}
	return a.run(ctx, cfg, o.runOptions)
}
