package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"bridge/internal/inspect"
	"bridge/internal/site"
	"bridge/internal/text/plain"
)

func newExplainCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "explain HOST",
		Short:   "Show why a host has its address, groups, plays and secrets",
		GroupID: groupHosts,
		Long: `Show a host's address and where it comes from, what disables it, each group and
the line that put it there, its plays, and the names of its secret files.

HOST may also be a short name, an address or a UUID. No host is touched.`,
		Example: `  bridge explain web01`,
		Args:    arguments(1, 1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.explain(cmd.Context(), args[0]) },
	}
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) explain(ctx context.Context, name string) error {
	gen, err := a.site(ctx, site.Options{})
	if err != nil {
		return err
	}
	e, err := inspect.Explain(gen, engines, name)
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(e)
	}
	return printExplanation(a.stdout, e)
}

func printExplanation(w io.Writer, e *inspect.Explanation) error {
	out := newTable(w)
	row := func(cells ...string) {
		for i, text := range cells {
			cells[i] = cell(text)
		}
		fmt.Fprintln(out, "  "+strings.Join(cells, "\t"))
	}
	heading := func(title string, rows int) {
		if fmt.Fprintf(out, "\n%s:\n", title); rows == 0 {
			row("none")
		}
	}
	fmt.Fprintln(out, e.Host)
	if e.Name != e.Host {
		row("name", e.Name+", which another server shares")
	}
	if s := e.Server; s != nil {
		row("server", fmt.Sprintf("%s in cloud %s, region %s, %s", s.ID, s.Cloud, s.Region, s.Status))
	}
	row("address", strings.TrimPrefix(e.Address+": "+e.AddressReason, ": "))
	if e.Login != "" {
		row("login", e.Login)
	}
	switch {
	case e.Disabled != nil:
		row("disabled", e.Disabled.String())
	case e.SelfDisabled != nil:
		row("disabled", "at its last run, "+e.SelfDisabled.Reason)
	default:
		row("disabled", "no")
	}
	if e.Pin != nil {
		row("pinned", e.Pin.String())
	}
	if len(e.JumpFor) > 0 {
		row("jump host", "of "+plain.Clip(strings.Join(e.JumpFor, ", "), 200)+"; bridge logs in to it for them even while it is disabled")
	}
	for _, gateway := range e.DisabledJumps {
		row("through", gateway+", which is disabled; bridge logs in to it, and runs nothing there")
	}
	heading("Groups", len(e.Groups))
	for _, g := range e.Groups {
		row(g.Name, g.Why())
	}
	heading("Plays", len(e.Plays))
	for _, p := range e.Plays {
		row(p.Playbook, p.Play, p.Action, p.Source)
	}
	files := e.SecretFiles
	if files == nil {
		files = []string{"not known"}
	}
	heading("Secret files", len(files))
	for _, name := range files {
		row(name)
	}
	return out.Flush()
}
