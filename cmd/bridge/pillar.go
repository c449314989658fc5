package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v4"

	"bridge/internal/action"
	"bridge/internal/action/salt"
	"bridge/internal/deploy"
	"bridge/internal/mask"
	"bridge/internal/plain"
	"bridge/internal/site"
	"bridge/playbooks"
)

type pillarOptions struct {
	host            string
	reveal, refresh bool
}

func newPillarCommand(a *app) *cobra.Command {
	var o pillarOptions
	cmd := &cobra.Command{
		Use:     "pillar HOST",
		Short:   "Show the Salt pillar that a host receives",
		GroupID: groupHosts,
		Long: `Show the pillar that HOST receives: salt.pillar_roots, then reclass, then the
secrets folder. Every value is masked unless --reveal is given.

The host is contacted only if its trusted grains are needed and not yet cached.`,
		Example: `  bridge pillar web01.example.org
  bridge pillar web01.example.org --reveal --json
  bridge pillar web01.example.org --refresh-grains`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			o.host = args[0]
			return a.pillar(cmd.Context(), o)
		},
	}
	cmd.Flags().BoolVar(&o.reveal, "reveal", false, "print the values, secrets included")
	cmd.Flags().BoolVar(&o.refresh, "refresh-grains", false, "ask the host for its trusted grains again, as after an upgrade")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) pillar(ctx context.Context, o pillarOptions) error {
	gen, err := a.site(ctx, false)
	if err != nil {
		return err
	}
	defer gen.Close()
	ctx, cancel := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer cancel()
	pillar, err := a.hostPillar(ctx, gen, o)
	if err != nil {
		return err
	}
	data := mapLeaves(pillar.Data.Plain(), func(value any) any {
		number, isNumber := value.(json.Number)
		switch {
		case !o.reveal:
			return mask.Hidden
		case isNumber && !a.json:
			return &yaml.Node{Kind: yaml.ScalarNode, Value: number.String()}
		}
		return value
	})
	if a.json {
		return a.printJSON(data)
	}
	text, err := yaml.Dump(data, yaml.WithIndent(2))
	if err == nil {
		_, err = fmt.Fprint(a.stdout, plain.Text(string(text)))
	}
	return err
}

// hostPillar returns what a host would receive. A run of its own asks the host
// for its trusted grains, if they are not cached or a refresh is wanted.
func (a *app) hostPillar(ctx context.Context, gen *site.Generation, o pillarOptions) (*salt.Pillar, error) {
	h, err := gen.SoleHost(o.host)
	if err != nil {
		return nil, err
	}
	pillars, err := salt.OpenPillars(gen)
	if err != nil {
		return nil, err
	}
	if pillars.LacksGrains(h) || o.refresh && pillars.AsksGrains() {
		rec, err := deploy.Run(ctx, gen.Config, deploy.Request{
			Kind: deploy.Grains, Engines: action.Engines{"salt": salt.GrainsEngine{}}, Limit: h.ID, Warn: gen.Warn,
			Only:  &deploy.HostSet{IDs: map[string]bool{h.ID: true}},
			Books: []site.Book{site.AdHoc("pillar", "salt", playbooks.Play{Name: "grains", Hosts: h.ID})},
		})
		if err != nil {
			return nil, err
		}
		for _, entry := range rec.Hosts {
			if !entry.Status.Converged() {
				return nil, fmt.Errorf("%s: its pillar needs its trusted grains, and it is %s: %s", h.ID, entry.Status, entry.Reason)
			}
		}
		if len(rec.Errors) > 0 {
			return nil, errors.New(rec.Errors[0])
		}
	}
	pillar, err := pillars.For(ctx, h)
	if err != nil {
		return nil, gen.Masked(fmt.Errorf("%s: %w", h.ID, err))
	}
	return pillar, nil
}

// mapLeaves replaces, in place, each value that is not a mapping or a list.
func mapLeaves(value any, f func(any) any) any {
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			v[key] = mapLeaves(item, f)
		}
	case []any:
		for i, item := range v {
			v[i] = mapLeaves(item, f)
		}
	default:
		return f(value)
	}
	return value
}
