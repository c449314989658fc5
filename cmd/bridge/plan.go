package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"bridge/internal/deploy"
	"bridge/internal/record"
	"bridge/internal/record/report"
	"bridge/internal/site"
)

type planOptions struct {
	runOptions
	markdown bool
}

func newPlanCommand(a *app) *cobra.Command {
	var o planOptions
	o.Request = deploy.Request{Kind: deploy.Plan, Engines: engines, Noop: true, Changed: true}
	cmd := &cobra.Command{
		Use:     "plan",
		Short:   "Show which hosts a change reaches, why, and what it would do there",
		GroupID: groupRun,
		Long: `Make a dry run on the hosts whose inputs differ from those of their last apply,
and group the result by change. With --ref, the repository is as of that tag or
commit, or as that branch's merge would leave it. A ref's code runs as root on the
hosts and on the bastion, so give it the trust that you would give a merge.

With --offline, it logs in to no host. It compiles each host on the bastion from
its stored facts, disabled and unreachable ones too, and shows how the catalog
differs from the last one that was applied, with diffs. It names what it cannot judge.

A plan does not disturb real runs. It takes no lock on the bastion, a real apply
waits for it on a host, and it changes no status, no shared data and no host's code.`,
		Example: `  bridge plan --list
  bridge plan --ref new-vhost --diff
  bridge plan --ref new-vhost --offline
  bridge plan --ref origin/pr/42 --diff --markdown >comment.md`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.plan(cmd.Context(), o) },
	}
	flags := cmd.Flags()
	flags.Var(refValue(&o.Ref), "ref", "plan this branch, tag or commit, `REF`, instead of the live checkout")
	flags.BoolVar(&o.All, "all", false, "make the dry run on every host, whether or not its inputs differ")
	flags.BoolVar(&o.ListOnly, "list", false, "only name the hosts and say why, without a login")
	flags.BoolVar(&o.Offline, "offline", false, "compare Puppet's catalogs on the bastion, without a login")
	flags.BoolVar(&o.Diff, "diff", false, "show old and new values and lines, with known secrets masked")
	flags.BoolVar(&o.markdown, "markdown", false, "print a comment for a pull request")
	flags.BoolVar(&o.FailOnDrift, "fail-on-drift", false, "exit 2 if anything would change")
	o.environmentFlag(cmd)
	limitFlag(cmd, &o.Limit)
	o.forksFlag(cmd)
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) plan(ctx context.Context, o planOptions) error {
	switch {
	case o.markdown && a.json:
		return errors.New("--markdown and --json are two forms of the result; choose one")
	case o.ListOnly && o.Offline:
		return errors.New("--list only names hosts, and logs in to none either; choose --list or --offline")
	case o.ListOnly && (o.Diff || o.FailOnDrift):
		return errors.New("--list makes no dry run, so it finds no diff and no drift; leave it out")
	}
	if err := o.validate(); err != nil {
		return err
	}
	cfg, err := a.config()
	if err != nil {
		return err
	}
	if o.Playbooks, err = site.ConfiguredPlaybooks(cfg); err != nil {
		return err
	}
	ctx, stop, release := a.interruptible(ctx, stopNotice)
	defer release()
	o.Stop = stop
	if !o.ListOnly {
		o.Observers = []record.Observer{newConsole(a.stderr)}
	}
	rec, err := a.carryOut(ctx, cfg, o.Request)
	if err != nil {
		return err
	}
	return a.printPlan(rec, o)
}

func (a *app) printPlan(rec *record.Run, o planOptions) error {
	if o.ListOnly && !o.markdown {
		rec.Hosts = slices.DeleteFunc(rec.Hosts, func(h record.Host) bool { return h.Because == "" && !h.Bad() })
	}
	switch {
	case o.markdown:
		if err := report.Markdown(a.stdout, rec); err != nil {
			return &exitError{exitFailed, err}
		}
	case o.ListOnly && !a.json:
		report.List(a.stdout, a.stderr, rec)
	default:
		return a.conclude(rec, o.Diff)
	}
	return failure(rec)
}
