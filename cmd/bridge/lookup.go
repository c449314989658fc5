package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v4"

	"bridge/internal/action/puppet"
	"bridge/internal/deploy"
	"bridge/internal/site"
	"bridge/internal/text/plain"
)

func newLookupCommand(a *app) *cobra.Command {
	var lookup puppet.Lookup
	var explain, includeDisabled bool
	cmd := &cobra.Command{
		Use:     "lookup HOST KEY",
		Short:   "Show what Hiera gives a host for a key",
		GroupID: groupHosts,
		Long: `Ask Hiera for KEY, with the code, facts and secrets that HOST's first Puppet play
would have. The manifest is compiled, for its variables, and nothing is applied.
If the bastion compiles, it uses the facts that the host last reported, and needs
no login. Secrets are masked unless --reveal is given.

It exits 1 if the key has no value, and 2 if the host could not be asked.`,
		Example: `  bridge lookup web01.example.org ntp::servers
  bridge lookup web01.example.org mysql::root_password --explain
  bridge lookup web01.example.org classes --merge unique --json`,
		Args: arguments(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			lookup.Key = args[1]
			switch {
			case lookup.Key == "":
				return errors.New("the key is empty; give one, such as ntp::servers")
			case !slices.Contains([]string{"", "first", "unique", "hash", "deep"}, lookup.Merge):
				return fmt.Errorf("--merge is %q; use first, unique, hash or deep", lookup.Merge)
			}
			if err := a.askHiera(cmd.Context(), args[0], &lookup, includeDisabled); err != nil {
				return err
			}
			return a.printAnswer(args[0], &lookup, explain)
		},
	}
	cmd.Flags().BoolVar(&explain, "explain", false, "show each file that Hiera tried, and what it found there")
	cmd.Flags().BoolVar(&lookup.Reveal, "reveal", false, "print the values, secrets included")
	cmd.Flags().StringVar(&lookup.Merge, "merge", "", "merge the levels by `STRATEGY`: first, unique, hash or deep")
	cmd.Flags().BoolVar(&lookup.RefreshFacts, "refresh-facts", false, "ask the host for its facts again, and accept them, as after an upgrade")
	cmd.Flags().BoolVar(&includeDisabled, "include-disabled", false, "ask the host even if a group or the emergency file disables it")
	a.jsonFlag(cmd)
	return cmd
}

// askHiera fills in a lookup's answer.
func (a *app) askHiera(ctx context.Context, host string, lookup *puppet.Lookup, includeDisabled bool) error {
	gen, err := a.site(ctx, site.Options{IncludeDisabled: includeDisabled})
	if err != nil {
		return err
	}
	defer gen.Close()
	h, err := gen.SoleHost(host)
	if err != nil {
		return err
	}
	books, err := site.ConfiguredPlaybooks(gen.Config)
	if err != nil {
		return err
	}
	ctx, cancel := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer cancel()
	result, err := a.ask(ctx, gen, deploy.Question{Host: h, Playbooks: books, Kind: "puppet", Asker: lookup, IncludeDisabled: includeDisabled})
	switch {
	case errors.Is(err, deploy.ErrNoPlay):
		return fmt.Errorf("no Puppet play runs on %s; bridge explain %[1]s shows its plays", h.ID)
	case err == nil && lookup.Answer == nil:
		return &exitError{exitFailed, fmt.Errorf("%s: %s: %s", h.ID, result.Status, result.Reason)}
	}
	return err
}

func (a *app) printAnswer(host string, lookup *puppet.Lookup, explain bool) (err error) {
	answer := *lookup.Answer
	if answer.CompileError != "" {
		a.warn("the manifest does not compile, so a variable that the hierarchy uses may be unset: " + answer.CompileError)
	}
	if !explain {
		answer.Explain = ""
	}
	switch {
	case a.json:
		err = a.printJSON(answer)
	case explain:
		_, err = fmt.Fprint(a.stdout, plain.Text(answer.Explain))
	case answer.Found:
		err = a.printValue(answer.Value)
	}
	if err == nil && !answer.Found {
		return fmt.Errorf("Hiera has no value of %s for %s; --explain shows where it looked", lookup.Key, host) //nolint:staticcheck // a name
	}
	return err
}

// printValue prints a text as it is, and any other value as YAML.
func (a *app) printValue(value any) error {
	if text, ok := value.(string); ok {
		_, err := fmt.Fprintln(a.stdout, plain.Text(text))
		return err
	}
	text, err := yaml.Dump(withBareNumbers(value), yaml.WithIndent(2))
	if err == nil {
		_, err = fmt.Fprint(a.stdout, plain.Text(string(text)))
	}
	return err
}

// withBareNumbers changes a value in place, so that YAML does not quote its numbers.
func withBareNumbers(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			v[key] = withBareNumbers(item)
		}
	case []any:
		for i, item := range v {
			v[i] = withBareNumbers(item)
		}
	case json.Number:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: v.String()}
	}
	return value
}
