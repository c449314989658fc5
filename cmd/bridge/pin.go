package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"bridge/internal/code/refs"
	"bridge/internal/record"
	"bridge/internal/record/report"
	"bridge/internal/site"
	"bridge/internal/text/plain"
	"bridge/inventory"
)

func newPinCommand(a *app) *cobra.Command {
	var pin refs.Pin
	var length time.Duration
	cmd := &cobra.Command{
		Use:     "pin PATTERN --ref REF --reason TEXT",
		Short:   "Keep some hosts on a branch, a tag or a commit",
		GroupID: groupHosts,
		Long: `Have every run give the hosts of PATTERN the code, pillar and reclass data of REF,
until --for has passed or they are unpinned. It takes effect with their next turn,
even in a run that is under way.

A branch follows its new commits, as they are fetched. A ref such as HEAD~1 is
pinned as the commit that it names now. A glob or a group also covers hosts that
appear later, and the newest pin of a host is the one that holds. If the ref goes
away, its hosts fail untouched.`,
		Example: `  bridge pin web01 --ref new-vhost --reason 'trial, ticket 4711' --for 4h
  bridge pin all --ref HEAD~1 --reason 'roll back the TLS change' && bridge run-all --changed`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case pin.Ref == "":
				return errors.New("a ref is needed; add --ref with a branch, a tag or a commit")
			case strings.TrimSpace(pin.Reason) == "":
				return errors.New("a reason is needed; add --reason TEXT for whoever finds the host pinned")
			case cmd.Flags().Changed("for") && length <= 0:
				return errors.New("--for is not a length of time; give one such as 4h")
			}
			pin.By, pin.Since = record.Operator(), time.Now().UTC()
			if length > 0 {
				pin.Until = pin.Since.Add(length)
			}
			return a.editPins(cmd.Context(), args[0], &pin, func(gen *site.Generation, pattern string) ([]*inventory.Host, error) {
				pin.Pattern = pattern
				return gen.Pin(cmd.Context(), &pin)
			})
		},
	}
	cmd.Flags().Var(refValue(&pin.Ref), "ref", "the branch, tag or commit, as `REF`")
	cmd.Flags().StringVar(&pin.Reason, "reason", "", "say why, as `TEXT` for whoever finds the host pinned")
	cmd.Flags().DurationVar(&length, "for", 0, "end the pin after `DURATION`, such as 4h")
	a.jsonFlag(cmd)
	return cmd
}

func newUnpinCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "unpin PATTERN",
		Short:   "Return pinned hosts to the live checkout",
		GroupID: groupHosts,
		Long: `Take the hosts of PATTERN out of every pin, so that their next run gives them the
live checkout. The other hosts of those pins stay pinned. This ends a play's
rollback too, so that the same commit is tried again.`,
		Example: `  bridge unpin web01
  bridge unpin all`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.editPins(cmd.Context(), args[0], nil, func(gen *site.Generation, pattern string) ([]*inventory.Host, error) {
				return gen.Unpin(cmd.Context(), pattern)
			})
		},
	}
	a.jsonFlag(cmd)
	return cmd
}

// editPins calls edit, and prints the hosts that it returns with the pin that they now have, if any.
func (a *app) editPins(ctx context.Context, pattern string, pin *refs.Pin, edit func(*site.Generation, string) ([]*inventory.Host, error)) error {
	gen, err := a.site(ctx, site.Options{})
	if err != nil {
		return err
	}
	defer gen.Close()
	if pattern, err = a.narrowed(gen, pattern); err != nil {
		return err
	}
	hosts, err := edit(gen, pattern)
	if err != nil {
		return err
	}
	gen.Audit(hosts...)
	ids := site.IDs(hosts)
	if a.json {
		return a.printJSON(map[string]any{"hosts": ids, "pin": pin})
	}
	if pin != nil {
		if err := a.printSupply(ctx, gen, pin.Ref); err != nil {
			return err
		}
	}
	text := "unpinned " + plain.Some(ids)
	if pin != nil {
		text = "pinned " + plain.Some(ids) + " " + pin.String()
	} else if len(ids) == 0 {
		text = "removed a pin that matched no host"
	}
	_, err = fmt.Fprintln(a.stdout, plain.Line(text))
	return err
}

// printSupply says which repositories have a ref, if there are several, and which of its changes a pin leaves out.
func (a *app) printSupply(ctx context.Context, gen *site.Generation, ref string) error {
	at, err := gen.At(ctx, ref)
	if err != nil {
		return err
	}
	supply, err := at.Supply(ctx)
	if len(supply.From)+len(supply.Lacking) == 1 {
		supply.From = nil
	}
	report.Supply(a.stderr, supply, "pinned")
	return err
}
