package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"bridge/internal/inspect"
	"bridge/internal/secrets"
	"bridge/internal/site"
	"bridge/internal/text/plain"
	"bridge/internal/text/suggest"
	"bridge/inventory"
)

func newSecretsCommand(a *app) *cobra.Command {
	var limit string
	cmd := &cobra.Command{
		Use:     "secrets",
		Short:   "List which hosts receive which secret files",
		GroupID: groupHosts,
		Long: `List the secret files of each host, disabled ones included: first those that
Puppet and Salt receive, from the one that wins, then the files of Puppet's code
whose encrypted values it receives, and then those of files plays. No value is printed.`,
		Example: "  bridge secrets --limit 'web*'\n  bridge secrets who mysql_password",
		Args:    arguments(0, 0),
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.secretFiles(cmd.Context(), limit) },
	}
	who := &cobra.Command{
		Use:   "who KEY",
		Short: "List the hosts that receive a key",
		Long: `List the hosts that receive KEY, with the file and line that set it, from the one
that wins. Write a nested key as a.b or a:b. No value is printed.

It exits 1 if no host receives the key, or if a file that might hold it will not
decrypt.`,
		Example: "  bridge secrets who mysql_password\n  bridge secrets who mysql.root_password",
		Args:    arguments(1, 1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.secretsWho(cmd.Context(), limit, args[0]) },
	}
	for _, c := range []*cobra.Command{cmd, who} {
		limitFlag(c, &limit)
		a.jsonFlag(c)
	}
	cmd.AddCommand(who)
	return cmd
}

// A secretsAudit is what both secrets commands start from.
type secretsAudit struct {
	*secrets.Store
	gen    *site.Generation
	hosts  []*inventory.Host
	inCode map[string][]secrets.File // by host ID, the code's files whose encrypted values it receives
}

func (a *app) secretsAudit(ctx context.Context, limit string) (*secretsAudit, error) {
	gen, err := a.site(ctx, site.Options{})
	if err != nil {
		return nil, err
	}
	if gen.Secrets.Dir == "" && gen.Secrets.EyamlKey == "" {
		return nil, errors.New("this site has no secrets folder; set secrets.dir in bridge.yaml")
	}
	store, err := gen.OpenSecrets()
	if err != nil {
		return nil, err
	}
	for _, problem := range store.Problems() {
		gen.Warn(problem.Error())
	}
	hosts := gen.Fleet.Hosts()
	if limit != "" || a.where != "" {
		limited, err := gen.Limited(cmp.Or(limit, "all"))
		if err != nil {
			return nil, err
		}
		hosts = slices.DeleteFunc(hosts, func(h *inventory.Host) bool { return !limited[h.ID] })
	}
	inCode, err := inspect.DecryptedFiles(ctx, gen, engines)
	if err != nil {
		gen.Warn(fmt.Sprint("the encrypted values in the code are not listed: ", err))
	}
	return &secretsAudit{store, gen, hosts, inCode}, nil
}

func (a *app) secretFiles(ctx context.Context, limit string) error {
	audit, err := a.secretsAudit(ctx, limit)
	if err != nil {
		return err
	}
	sources, err := inspect.SentFiles(audit.gen, engines)
	if err != nil {
		return err
	}
	sent := slices.Concat(slices.Collect(maps.Values(sources))...)
	for _, name := range audit.Unreceived(audit.gen.Fleet.Hosts()) {
		if !slices.Contains(sent, name) {
			a.warn(fmt.Sprintf("no host receives %s; rename it or remove it", name))
		}
	}
	type entry struct {
		Host  string   `json:"host"`
		Files []string `json:"secret_files"`
	}
	entries := []entry{}
	for _, h := range audit.hosts {
		names := slices.Concat(audit.NamesFor(h), secrets.Names(audit.inCode[h.ID]), sources[h.ID])
		entries = append(entries, entry{h.ID, append([]string{}, names...)})
	}
	// The bastion is in no list of hosts unless the inventory names it.
	own := sources[inventory.Localhost]
	if own != nil && limit == "" && a.where == "" &&
		!slices.ContainsFunc(entries, func(e entry) bool { return e.Host == inventory.Localhost }) {
		entries = append(entries, entry{inventory.Localhost, own})
	}
	if a.json {
		return a.printJSON(map[string]any{"hosts": entries})
	}
	table := newTable(a.stdout)
	for _, e := range entries {
		fmt.Fprintf(table, "%s\t%s\n", plain.Line(e.Host), plain.Line(cmp.Or(strings.Join(e.Files, ", "), "none")))
	}
	return table.Flush()
}

func (a *app) secretsWho(ctx context.Context, limit, key string) error {
	audit, err := a.secretsAudit(ctx, limit)
	if err != nil {
		return err
	}
	type entry struct {
		Host   string          `json:"host"`
		Places []secrets.Place `json:"places"`
	}
	entries := []entry{}
	var verdict error
	for _, h := range audit.hosts {
		if _, err := audit.For(h); err != nil {
			verdict = errors.New("the answer may be incomplete, since a file will not decrypt; mend it first")
		}
		if places := append(audit.Places(h, key), secrets.PlacesIn(audit.inCode[h.ID], key)...); len(places) > 0 {
			entries = append(entries, entry{h.ID, places})
		}
	}
	if len(entries) == 0 && verdict == nil {
		hint := "bridge secrets lists who receives each file"
		if keys := audit.Keys(); !slices.Contains(keys, key) {
			hint = suggest.Or(key, keys, "write a nested key in full, as a.b")
		}
		verdict = fmt.Errorf("no host receives the key %q; %s", key, hint)
	}
	if a.json {
		return cmp.Or(a.printJSON(map[string]any{"hosts": entries}), verdict)
	}
	table := newTable(a.stdout)
	for _, e := range entries {
		var places []string
		for _, p := range e.Places {
			places = append(places, fmt.Sprintf("%s:%d", p.File, p.Line))
		}
		fmt.Fprintf(table, "%s\t%s\n", plain.Line(e.Host), plain.Line(strings.Join(places, ", ")))
	}
	return cmp.Or(table.Flush(), verdict)
}
