package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"bridge/internal/record"
)

type logsOptions struct {
	run    string
	follow bool
}

func newLogsCommand(a *app) *cobra.Command {
	var o logsOptions
	cmd := &cobra.Command{
		Use:     "logs HOST",
		Short:   "Print a host's log",
		GroupID: groupObserve,
		Long: `Print what HOST wrote in the newest run that reached it, plain or compressed.
HOST may be in any letter case, and without its domain.

During a run, --follow waits for the host's turn, prints its output as it
arrives, and ends when the run does.`,
		Example: `  bridge logs web01.example.org -f
  bridge logs web01.example.org --run 20261225T113000Z-3f2a`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.logs(cmd.Context(), args[0], o) },
	}
	cmd.Flags().StringVar(&o.run, "run", "", "read the run with this `ID`, or latest")
	cmd.Flags().BoolVarP(&o.follow, "follow", "f", false, "keep printing until the run ends")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) logs(ctx context.Context, host string, o logsOptions) error {
	if o.follow && a.json {
		return errors.New("--json prints one whole log; leave out --follow")
	}
	cfg, err := a.config()
	if err != nil {
		return err
	}
	var log *record.Log
	if o.follow {
		log, err = record.AwaitLog(ctx, cfg.LogDir, o.run, host, a.warn)
	} else {
		log, err = record.OpenLog(cfg.LogDir, o.run, host, a.warn)
	}
	if err != nil {
		return err
	}
	defer log.Close()
	if a.json {
		text, err := io.ReadAll(log)
		if err != nil {
			return err
		}
		return a.printJSON(map[string]string{"run": log.Run, "host": log.Host, "output": string(text)})
	}
	if log.Run != o.run {
		fmt.Fprintln(a.stderr, "run", log.Run)
	}
	if o.follow {
		return log.Follow(ctx, a.stdout)
	}
	_, err = io.Copy(a.stdout, log)
	return err
}
