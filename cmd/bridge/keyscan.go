package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"bridge/internal/inspect"
	"bridge/internal/site"
	"bridge/internal/text/plain"
)

func newKeyscanCommand(a *app) *cobra.Command {
	var unverified bool
	cmd := &cobra.Command{
		Use:     "keyscan PATTERN",
		Short:   "Add hosts' keys to known_hosts",
		GroupID: groupSetup,
		Long: `Append the keys of the hosts of PATTERN to known_hosts, and print their fingerprints.

A cloud server's key is checked against those that cloud-init printed to its
console log. A static host's is taken on first contact. A key that has changed
is never accepted, and no line is ever removed. Exits 2 if a host is left
without a trusted key.`,
		Example: `  bridge keyscan all`,
		Args:    arguments(1, 1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.keyscan(cmd.Context(), args[0], unverified) },
	}
	cmd.Flags().BoolVar(&unverified, "unverified", false, "also add the keys of cloud servers whose console log shows none")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) keyscan(ctx context.Context, pattern string, unverified bool) error {
	gen, err := a.site(ctx, site.Options{Refresh: true})
	if err != nil {
		return err
	}
	hosts, err := gen.Matching(pattern)
	if err != nil {
		return err
	}
	gen.Audit(hosts...) // first, since an interrupted scan may have added keys
	keys, err := inspect.Keyscan(ctx, gen, hosts, unverified)
	if err != nil {
		return err
	}
	if a.json {
		err = a.printJSON(map[string]any{"hosts": keys})
	} else {
		table := newTable(a.stdout)
		for _, k := range keys {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", k.Status, plain.Line(k.Host), k.Fingerprint, plain.Line(k.Reason))
		}
		err = table.Flush()
	}
	if err == nil && slices.ContainsFunc(keys, func(k inspect.ScannedKey) bool { return !k.OK() }) {
		return errFailed
	}
	return err
}
