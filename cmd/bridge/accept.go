package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"bridge/internal/action/puppet"
	"bridge/internal/action/salt"
	"bridge/internal/deploy/claims"
	"bridge/internal/record/facts"
	"bridge/internal/site"
	"bridge/internal/text/plain"
	"bridge/inventory"
)

func newAcceptCommand(a *app) *cobra.Command {
	var noop bool
	cmd := &cobra.Command{
		Use:     "accept PATTERN",
		Short:   "Accept changes that bring hosts other secrets",
		GroupID: groupHosts,
		Long: `A host fails if its facts or grains have changed in a way that would give it other
private data or pillar, since someone who has taken it over could have changed them.
So does a known server whose new name or group in the cloud would bring it secrets.
This shows those changes for the hosts of PATTERN, and accepts them. It contacts no
host, so facts and grains are as the last runs found them.`,
		Example: `  bridge accept all --noop
  bridge accept web01`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.accept(cmd.Context(), args[0], noop) },
	}
	cmd.Flags().BoolVar(&noop, "noop", false, "only show what waits")
	a.jsonFlag(cmd)
	return cmd
}

// An acceptance is what bridge accept says of one host.
type acceptance struct {
	Host     string   `json:"host"`
	Changes  []string `json:"changes"`
	Files    []string `json:"files"`
	Accepted bool     `json:"accepted"`
}

func (a *app) accept(ctx context.Context, pattern string, noop bool) error {
	gen, err := a.site(ctx, site.Options{})
	if err != nil {
		return err
	}
	defer gen.Close()
	hosts, err := gen.Matching(pattern)
	if err != nil {
		return err
	}
	if !noop {
		gen.Audit(hosts...)
	}
	changes, err := claims.Find(ctx, gen, engines, nil, hosts)
	if err != nil {
		return err
	}
	all := []acceptance{}
	for _, c := range changes {
		if !noop {
			if err := gen.Reports.AcceptServer(c.Host); err != nil {
				return fmt.Errorf("%s: %w", c.Host.ID, err)
			}
		}
		if len(c.Brings) > 0 {
			all = append(all, acceptance{c.Host.ID, c.Changes, c.Brings, !noop})
			a.printAcceptance(all[len(all)-1])
		}
	}
	for _, h := range hosts {
		for _, accept := range []func(*site.Generation, *inventory.Host, bool) (*facts.Waiting, error){puppet.Accept, salt.Accept} {
			waiting, err := accept(gen, h, noop)
			if err != nil {
				return fmt.Errorf("%s: %w", h.ID, err)
			}
			if waiting != nil {
				all = append(all, acceptance{h.ID, waiting.Changes, append([]string{}, waiting.Files...), !noop})
				a.printAcceptance(all[len(all)-1])
			}
		}
	}
	if a.json {
		return a.printJSON(all)
	}
	if len(all) == 0 {
		_, err = fmt.Fprintln(a.stdout, "nothing waits to be accepted")
	}
	return err
}

func (a *app) printAcceptance(one acceptance) {
	if a.json {
		return
	}
	verdict := map[bool]string{true: "accepted; its next run gives it", false: "waits, and would get"}[one.Accepted]
	what := plain.Some(one.Files)
	if len(one.Files) == 0 {
		what = "whatever these pick"
	}
	fmt.Fprintln(a.stdout, plain.Line(fmt.Sprintf("%s: %s %s", one.Host, verdict, what)))
	for _, change := range one.Changes {
		fmt.Fprintln(a.stdout, " ", plain.Line(change))
	}
}
