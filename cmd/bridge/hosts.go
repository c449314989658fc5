package main

import (
	"bufio"
	"context"
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"

	"bridge/internal/action/salt"
	"bridge/internal/site"
	"bridge/internal/text/plain"
	"bridge/inventory"
)

type hostsOptions struct {
	pattern, limit string
	kind           string // of Salt's target, or "" for a pattern
	all            bool
}

func newHostsCommand(a *app) *cobra.Command {
	o := hostsOptions{pattern: "all"}
	cmd := &cobra.Command{
		Use:     "hosts [PATTERN]",
		Short:   "List the hosts that a play would run on",
		GroupID: groupHosts,
		Long: `List the hosts that a play with PATTERN would run on, one a line, in the play's
order. If a region's servers are missing, list the others and exit 2.`,
		Example: `  bridge hosts 'web*:!canary'
  bridge hosts -C 'G@os:Debian and not N@dbs'`,
		Args: arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) > 0:
				o.pattern = args[0]
			case o.kind == "compound":
				o.pattern = "*"
			case o.kind != "":
				return fmt.Errorf("--%s says how to read PATTERN; give one", o.kind)
			}
			return a.hosts(cmd.Context(), o)
		},
	}
	limitFlag(cmd, &o.limit)
	targetFlags(cmd, &o.kind)
	cmd.Flags().BoolVar(&o.all, "all", false, "keep disabled hosts")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) hosts(ctx context.Context, o hostsOptions) error {
	debug.SetGCPercent(400) // most of what a large inventory allocates lives until the command ends
	gen, err := a.site(ctx, site.Options{})
	if err != nil {
		return err
	}
	defer gen.Close()
	selectHosts := gen.Fleet.Select
	if o.kind != "" {
		selectHosts = func(target string) ([]*inventory.Host, error) { return salt.Select(gen, target, o.kind) }
	}
	hosts, err := selectHosts(o.pattern)
	if err == nil {
		hosts, err = gen.Where(hosts)
	}
	if err != nil {
		return err
	}
	var limited map[string]bool
	if o.limit != "" {
		if limited, err = gen.Limited(o.limit); err != nil {
			return err
		}
	}
	disabled, err := gen.Fleet.Disablings()
	if err != nil {
		return err
	}
	names := []string{}
	for _, h := range hosts {
		if (o.all || disabled[h.ID] == nil) && (limited == nil || limited[h.ID] || h.Local && len(hosts) == 1) {
			names = append(names, h.ID)
		}
	}
	if err := a.printNames(names); err != nil {
		return err
	}
	return incomplete(gen)
}

// incomplete fails a command whose answer lacks the servers of some region.
func incomplete(gen *site.Generation) error {
	if err := gen.Incomplete(); err != nil {
		return &exitError{exitFailed, err}
	}
	return nil
}

func (a *app) printNames(names []string) error {
	if a.json {
		return a.printJSON(names)
	}
	out := bufio.NewWriter(a.stdout)
	for _, name := range names {
		fmt.Fprintln(out, plain.Line(name))
	}
	return out.Flush()
}
