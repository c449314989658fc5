package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"bridge/internal/lint"
	"bridge/internal/text/plain"
)

func newCheckCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check",
		Short:   "Validate the site and look for mistakes, without touching a host",
		GroupID: groupSetup,
		Long: `Read bridge.yaml, the inventory, the emergency file, the secrets and every
playbook, the reactor's included, and report what would stop a run. Make each
host's Salt pillar, and report what would fail. The code is judged as it
stands, even if a localhost play would update it first.

Also warn of patterns and groups that match nothing, hosts that no play reaches,
secret files that no host receives, and keys or secrets that others can read.

The exit status is 1 after an error, and 0 if there are only warnings.`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.check(cmd.Context()) },
	}
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) check(ctx context.Context) error {
	ctx, cancel := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer cancel()
	var found *lint.Findings
	cfg, err := a.config()
	if err == nil {
		found = lint.Check(ctx, cfg, engines)
	} else {
		found = lint.Unreadable(err)
	}
	if a.json {
		err = a.printJSON(found)
	} else {
		err = printFindings(a.stdout, found)
	}
	if found.Denied {
		suggestSudo(a.stderr)
	}
	if err == nil && len(found.Errors) > 0 {
		return &exitError{code: exitUsage}
	}
	return err
}

func printFindings(w io.Writer, found *lint.Findings) error {
	out := bufio.NewWriter(w)
	for _, play := range found.Steps {
		fmt.Fprintln(out, plain.Line(fmt.Sprintf("%s, play %s:", play.Playbook, play.Play)))
		for _, step := range play.Steps {
			fmt.Fprintln(out, " ", plain.Line(step))
		}
	}
	for _, text := range found.Warnings {
		fmt.Fprintln(out, "warning:", plain.Line(text))
	}
	for _, text := range found.Errors {
		fmt.Fprintln(out, "error:", plain.Text(text))
	}
	warnings := plain.Count(len(found.Warnings), "warning")
	if len(found.Errors) > 0 {
		fmt.Fprintf(out, "%s, %s\n", plain.Count(len(found.Errors), "error"), warnings)
	} else {
		fmt.Fprintf(out, "ok: %s (%d disabled), %s, %s\n", plain.Count(found.Hosts, "host"), found.Disabled, plain.Count(found.Plays, "play"), warnings)
	}
	return out.Flush()
}
