package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"bridge/internal/action/salt"
	"bridge/internal/action/salt/pillar"
	"bridge/internal/action/salt/pydata"
	"bridge/internal/deploy"
	"bridge/internal/secrets/mask"
	"bridge/internal/site"
	"bridge/internal/text/plain"
	"bridge/inventory"
	"bridge/playbooks"
)

type pillarOptions struct {
	host, rendered  string
	env             pillar.Env
	reveal, refresh bool
}

func newPillarCommand(a *app) *cobra.Command {
	var o pillarOptions
	cmd := &cobra.Command{
		Use:     "pillar HOST",
		Short:   "Show the Salt pillar that a host receives",
		GroupID: groupHosts,
		Long: `Show the pillar that HOST receives: salt.pillar_roots, then reclass, then the
secrets folder. Every value is masked unless --reveal is given, and only then
can an error quote a file.

The host is contacted only if its trusted grains are needed and not yet cached.`,
		Example: `  bridge pillar web01.example.org
  bridge pillar web01.example.org --reveal --json
  bridge pillar web01.example.org --reveal --rendered nginx/init.sls
  bridge pillar web01.example.org --refresh-grains`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.host = args[0]
			return a.pillar(cmd.Context(), o)
		},
	}
	cmd.Flags().BoolVar(&o.reveal, "reveal", false, "print the values, secrets included")
	cmd.Flags().BoolVar(&o.refresh, "refresh-grains", false, "ask the host for its trusted grains again, as after an upgrade")
	cmd.Flags().StringVar(&o.rendered, "rendered", "", "print this `file` of the pillar tree as Jinja leaves it; needs --reveal")
	cmd.Flags().StringVar(&o.env.Saltenv, "saltenv", "", "show it as for a play with this saltenv")
	cmd.Flags().StringVar(&o.env.Pillarenv, "pillarenv", "", "show it as for a play with this pillarenv")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) pillar(ctx context.Context, o pillarOptions) error {
	if o.rendered != "" && (!o.reveal || a.json) {
		return errors.New("--rendered prints a file's text, secrets included; add --reveal, and leave out --json")
	}
	gen, err := a.site(ctx, site.Options{})
	if err != nil {
		return err
	}
	defer gen.Close()
	ctx, cancel := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer cancel()
	h, err := gen.SoleHost(o.host)
	if err != nil {
		return err
	}
	pinned, err := gen.For(ctx, h)
	if err != nil {
		return fmt.Errorf("%s: %w", h.ID, err)
	}
	pillars, err := salt.OpenPillars(pinned)
	if err != nil {
		return err
	}
	if pillars.LacksGrains(h) || o.refresh {
		if err := a.askForGrains(ctx, gen, h, o.refresh); err != nil {
			return err
		}
	}
	err = a.printPillar(ctx, pillars, h, o)
	if err == nil {
		return nil
	}
	err = fmt.Errorf("%s: %w", h.ID, err)
	if o.reveal {
		return err
	}
	return gen.Masked(err)
}

func (a *app) printPillar(ctx context.Context, pillars *pillar.Pillars, h *inventory.Host, o pillarOptions) error {
	if o.rendered != "" {
		text, err := pillars.Rendered(ctx, h, o.env, o.rendered)
		fmt.Fprint(a.stdout, plain.Text(text))
		return err
	}
	preview, err := pillars.Preview(ctx, h, o.env, o.reveal)
	if err != nil {
		return err
	}
	var data any = preview.Data
	if !o.reveal {
		data = pydata.ReplaceScalars(data, func(any) any { return mask.Hidden })
	}
	if a.json {
		return a.printJSON(pydata.InOrder(data))
	}
	text, err := pydata.DumpYAML(data)
	if err == nil {
		_, err = fmt.Fprint(a.stdout, plain.Text(string(text)))
	}
	return err
}

// askForGrains asks a host for its trusted grains.
func (a *app) askForGrains(ctx context.Context, gen *site.Generation, h *inventory.Host, refresh bool) error {
	result, err := a.ask(ctx, gen, deploy.Question{
		Host: h, Kind: "salt", Asker: salt.GrainsEngine{Refresh: refresh},
		Playbooks: []site.Playbook{site.AdHoc("pillar", "salt", playbooks.Play{Name: "grains", Hosts: h.ID, Action: &playbooks.Salt{}})},
	})
	if err == nil && !result.Status.Converged() {
		return fmt.Errorf("%s: its pillar needs its trusted grains, and it is %s: %s", h.ID, result.Status, result.Reason)
	}
	return err
}
