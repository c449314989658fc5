package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v4"

	"bridge/internal/mask"
	"bridge/internal/plain"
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
	site, err := a.site(ctx, false)
	if err != nil {
		return err
	}
	defer site.Close()
	ctx, cancel := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer cancel()
	pillar, err := site.Pillar(ctx, o.host, o.refresh)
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
