package main

import (
	"errors"
	"maps"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"bridge/internal/action/run"
	"bridge/internal/deploy"
	"bridge/internal/site"
	"bridge/playbooks"
)

func newExecCommand(a *app) *cobra.Command {
	adHoc := maps.Clone(engines) // the others tell the mask their secrets
	adHoc["run"] = run.Engine{AdHoc: true}
	o := runOptions{Request: deploy.Request{Kind: deploy.Exec, Engines: adHoc}}
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:     "exec PATTERN -- COMMAND...",
		Short:   "Run one command on some hosts",
		GroupID: groupRun,
		Long: `Run one command as root on the hosts of PATTERN, and print its output.

A single COMMAND is a shell command line. Several are a program and its
arguments, each passed as it is. exec takes no lock, so it works during a run,
and like everything else it leaves disabled hosts alone.`,
		Example: `  bridge exec 'web*' -- uptime
  bridge exec all -- 'df -h / | tail -1'`,
		Args: arguments(2, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if dash := cmd.ArgsLenAtDash(); dash != 1 {
				return errors.New("the command must follow one pattern and --; use bridge exec PATTERN -- COMMAND")
			}
			cfg, err := a.config()
			if err != nil {
				return err
			}
			command := args[1]
			if len(args) > 2 {
				command = shellescape.QuoteCommand(args[1:])
			}
			o.Limit, o.KeepOutput = args[0], a.json
			o.Playbooks = []site.Playbook{site.AdHoc("exec", "run", playbooks.Play{Hosts: args[0], Action: &playbooks.Run{Command: command}, Timeout: max(0, timeout)})}
			return a.run(cmd.Context(), cfg, o)
		},
	}
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "kill the command after this long, instead of the configured timeout")
	o.forksFlag(cmd)
	o.includeDisabledFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}
