package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"bridge/internal/deploy"
	"bridge/internal/record"
	"bridge/internal/record/report"
	"bridge/internal/site/config"
	"bridge/internal/text/plain"
	"bridge/internal/trigger"
)

const stopNotice = "starting no more hosts and waiting for the running ones; interrupt again to leave them running"

// runOptions are the flags of the commands that run plays.
type runOptions struct {
	deploy.Request
	locked bool // take the bastion's run lock
	failed bool
}

func (o *runOptions) forksFlag(cmd *cobra.Command) {
	cmd.Flags().IntVarP(&o.Forks, "forks", "f", 0, "work on `N` hosts at once, instead of the configured number")
}

func (o *runOptions) applyFlags(cmd *cobra.Command) {
	o.forksFlag(cmd)
	cmd.Flags().BoolVar(&o.Noop, "noop", false, "change nothing, and report what would change")
	cmd.Flags().BoolVar(&o.Diff, "diff", false, "show old and new values and lines, with known secrets masked")
	cmd.Flags().BoolVar(&o.FailOnDrift, "fail-on-drift", false, "with --noop, exit 2 if anything would change")
}

func (o *runOptions) changedFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.Changed, "changed", false, "apply only the hosts whose inputs differ from those of their last apply")
}

func (o *runOptions) environmentFlag(cmd *cobra.Command) {
	cmd.Flags().Var(textFlag{value: &o.Environment, check: notEmpty("name a folder of puppet.environments")}, "environment", "give the hosts this deployed Puppet environment, `NAME`, whatever they usually get")
}

func (o *runOptions) includeDisabledFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.IncludeDisabled, "include-disabled", false, "run on the named hosts even if a group or the emergency file disables them")
}

func limitFlag(cmd *cobra.Command, limit *string) {
	cmd.Flags().VarP(patternValue(limit), "limit", "l", "keep only the hosts that match `PATTERN`")
}

func (o *runOptions) validate() error {
	switch {
	case o.Forks < 0:
		return fmt.Errorf("--forks is %d; use 1 or more", o.Forks)
	case o.FailOnDrift && !o.Noop:
		return errors.New("--fail-on-drift judges a dry run; add --noop")
	}
	return nil
}

// run carries out a request, showing its progress and then its result.
func (a *app) run(ctx context.Context, cfg *config.Config, o runOptions) error {
	if err := o.validate(); err != nil {
		return err
	}
	ctx, stop, release := a.interruptible(ctx, stopNotice)
	defer release()
	o.Stop = stop
	if !o.locked {
		return a.deploy(ctx, cfg, o)
	}
	holder := trigger.Holder{
		Config: cfg, Engines: engines, Command: string(o.Kind), Stop: stop, Warn: a.warn, BeforeTurns: saveMemory,
		Starting: a.announce, Ended: func(rec *record.Run) { report.Recap(a.stderr, rec, styleOf(a.stderr)) },
	}
	return holder.Hold(ctx, func() error { return a.deploy(ctx, cfg, o) })
}

// announce shows a triggered run on stderr, apart from the command's own result.
func (a *app) announce(event string) []record.Observer {
	fmt.Fprintln(a.stderr, "bridge: running the trigger for", plain.Line(event))
	return []record.Observer{newConsole(a.stderr)}
}

func (a *app) deploy(ctx context.Context, cfg *config.Config, o runOptions) (err error) {
	if o.failed {
		if o.Only, err = deploy.Failed(cfg, a.warn); err != nil {
			return err
		} else if o.Only.Empty() {
			return a.nothingFailed(o)
		}
	}
	progress := a.stdout
	if a.json {
		progress = a.stderr
	}
	console := newConsole(progress)
	o.Observers = append(o.Observers, console)
	if slices.Contains([]deploy.Kind{deploy.Exec, deploy.Copy, deploy.Fetch}, o.Kind) && !a.json {
		o.Output = hostLines(console)
	}
	rec, err := a.carryOut(ctx, cfg, o.Request)
	if rec == nil {
		return err
	}
	return cmp.Or(err, a.conclude(rec, o.Diff)) // a broken site decides the exit code
}

// carryOut adds to a request what every command gives it, and runs it.
func (a *app) carryOut(ctx context.Context, cfg *config.Config, req deploy.Request) (*record.Run, error) {
	req.Where, req.Warn, req.BeforeTurns = a.where, a.warn, saveMemory
	return deploy.Run(ctx, cfg, req)
}

// hostLines prints what hosts say, with the host's name before each line.
func hostLines(console *report.Console) func(host, lines string) {
	return func(host, lines string) {
		prefix := plain.Line(host) + ": "
		console.Println(prefix + strings.ReplaceAll(lines, "\n", "\n"+prefix))
	}
}

// conclude prints a run's record or recap, and turns it into an exit code.
func (a *app) conclude(rec *record.Run, diffs bool) error {
	if !a.json {
		style := styleOf(a.stdout)
		style.Diffs = diffs
		report.Recap(a.stdout, rec, style)
	} else if err := a.printJSON(rec); err != nil {
		return &exitError{exitFailed, err}
	}
	return failure(rec)
}

// failure returns errFailed unless a run has gone well.
func failure(rec *record.Run) error {
	if rec.Status != record.OK {
		return errFailed
	}
	return nil
}
