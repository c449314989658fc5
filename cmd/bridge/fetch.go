package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"bridge/internal/action/transfer"
	"bridge/internal/deploy"
	"bridge/internal/site/config"
)

func newFetchCommand(a *app) *cobra.Command {
	o := transferOptions{runOptions: runOptions{Request: deploy.Request{Kind: deploy.Fetch}}}
	var maxSize string
	cmd := &cobra.Command{
		Use:     "fetch PATTERN SRC DIR",
		Short:   "Fetch files from some hosts",
		GroupID: groupRun,
		Long: `Fetch SRC from the hosts of PATTERN, as root, over SFTP. SRC is the absolute path
of a file or a folder, or a glob. Each file goes to DIR/HOST/ followed by its
full path, and only you can read it.

Each file arrives whole or not at all, is verified by its hash, is skipped if it
is there already, and resumes after a cut. A log that is growing arrives as it
was when bridge listed it. Symlinks and special files within a folder are left
out. fetch takes no lock, and leaves disabled hosts alone.`,
		Example: `  bridge fetch 'web*' '/var/log/nginx/*.log' incident
  bridge fetch db01 /var/backups/dump.sql . --max-size 20GiB`,
		Args: arguments(3, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			var limit config.Size
			if err := limit.UnmarshalText([]byte(maxSize)); err != nil {
				return fmt.Errorf("--max-size: %w", err)
			}
			engine := transfer.Fetch{Src: args[1], Dir: args[2], MaxSize: int64(limit)}
			if err := engine.Validate(); err != nil {
				return err
			}
			return a.transfer(cmd.Context(), o, args[0], engine)
		},
	}
	cmd.Flags().StringVar(&maxSize, "max-size", "1GiB", "fetch nothing from a host whose files take more than `SIZE` together")
	o.flags(a, cmd)
	return cmd
}
