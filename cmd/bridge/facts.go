package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"bridge/internal/deploy"
	"bridge/internal/inspect"
	"bridge/internal/record"
	"bridge/internal/record/facts"
	"bridge/internal/record/report"
	"bridge/internal/site"
	"bridge/internal/text/plain"
	"bridge/inventory"
)

type factsOptions struct {
	pattern, accept string
	keys            []string
	refresh, shared bool
}

func newFactsCommand(a *app) *cobra.Command {
	var o factsOptions
	cmd := &cobra.Command{
		Use:     "facts [PATTERN] [KEY...]",
		Short:   "Show the facts, grains and shared data that hosts last reported",
		GroupID: groupObserve,
		Long: `Show Puppet's facts or Salt's grains as each host gave them in its last real
apply, with their age. Write a nested KEY as a.b or a:b. The keys classes and
states give what was applied. No host is touched unless --refresh is given.

A host that has never reported holds back those that would collect from it for
the first time. --accept lets them go on without it.`,
		Example: `  bridge facts all os.release.full
  bridge facts web01.example.org --refresh
  bridge facts --shared
  bridge facts --accept old01.example.org`,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.pattern = "all"
			if len(args) > 0 {
				o.pattern, o.keys = args[0], args[1:]
			}
			switch {
			case o.accept != "" && (len(args) > 0 || o.refresh || o.shared):
				return errors.New("--accept names its own hosts and shows nothing; use bridge facts --accept HOST")
			case o.shared && len(o.keys) > 0:
				return errors.New("--shared lists all that the hosts share; leave out the keys")
			}
			return a.facts(cmd.Context(), o)
		},
	}
	cmd.Flags().BoolVar(&o.refresh, "refresh", false, "ask the hosts first, in a run that changes nothing on them")
	cmd.Flags().BoolVar(&o.shared, "shared", false, "list exported resources and mine data, and who uses them")
	cmd.Flags().Var(patternValue(&o.accept), "accept", "let collectors go on without the report of `HOST`")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) facts(ctx context.Context, o factsOptions) error {
	gen, err := a.site(ctx, site.Options{})
	if err != nil {
		return err
	}
	hosts, err := gen.Matching(cmp.Or(o.accept, o.pattern))
	if err != nil {
		return err
	}
	if o.accept != "" {
		return a.acceptFacts(gen, hosts)
	}
	var outcome error
	if o.refresh {
		outcome = a.refreshFacts(ctx, gen, o.pattern)
		if outcome != nil && !errors.Is(outcome, errFailed) {
			return outcome
		}
	}
	if o.shared {
		err = a.printShared(gen, hosts)
	} else {
		err = a.printFacts(inspect.Facts(gen, hosts, o.keys), o.keys)
	}
	return cmp.Or(err, outcome, incomplete(gen))
}

// refreshFacts has hosts report, by the plays that would be applied to them.
func (a *app) refreshFacts(ctx context.Context, gen *site.Generation, pattern string) error {
	books, err := site.ConfiguredPlaybooks(gen.Config)
	if err != nil {
		return err
	}
	ctx, stop, release := a.interruptible(ctx, stopNotice)
	defer release()
	rec, err := deploy.Run(ctx, gen.Config, deploy.Request{
		Kind: deploy.Facts, Playbooks: books, Engines: engines.Reporting(), Limit: pattern, Where: a.where, Stop: stop, Warn: gen.Warn, BeforeTurns: saveMemory,
	})
	if err != nil {
		return err
	}
	if rec.Status != record.OK {
		report.Recap(a.stderr, rec, styleOf(a.stderr))
		return errFailed
	}
	return nil
}

func (a *app) acceptFacts(gen *site.Generation, hosts []*inventory.Host) error {
	gen.Audit(hosts...)
	names := site.IDs(hosts)
	for _, h := range hosts {
		for _, e := range facts.Engines {
			if err := gen.Reports.Update(e, h.ID, func(r *facts.Report) { r.Accepted = true }); err != nil {
				return err
			}
		}
	}
	if a.json {
		return a.printJSON(map[string]any{"accepted": names})
	}
	_, err := fmt.Fprintln(a.stdout, plain.Line("collectors no longer wait for "+plain.Some(names)))
	return err
}

func age(t time.Time) string {
	if t.IsZero() {
		return "never"
	}
	return humanize.Time(t)
}

func factText(value any) string {
	if text, ok := value.(string); ok {
		return cell(text)
	}
	text, _ := json.Marshal(value)
	return cell(string(text))
}

func (a *app) printFacts(hosts []inspect.HostFacts, keys []string) error {
	if a.json {
		return a.printJSON(map[string]any{"hosts": hosts})
	}
	out := bufio.NewWriter(a.stdout)
	if len(keys) == 0 {
		for _, h := range hosts {
			fmt.Fprintf(out, "%s, reported %s\n", cell(h.Host), age(h.Reported))
			printNested(out, "", h.Values)
		}
		return out.Flush()
	}
	table := newTable(out)
	fmt.Fprintln(table, "HOST\tREPORTED\t"+strings.Join(keys, "\t"))
	for _, h := range hosts {
		row := []string{cell(h.Host), age(h.Reported)}
		for _, key := range keys {
			text := "-"
			if value, ok := h.Values[key]; ok {
				text = factText(value)
			}
			row = append(row, text)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return errors.Join(table.Flush(), out.Flush())
}

// printNested gives each value a line, under the key that would ask for it.
func printNested(w io.Writer, prefix string, values map[string]any) {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		nested, ok := values[key].(map[string]any)
		if ok && len(nested) > 0 {
			printNested(w, prefix+key+".", nested)
		} else {
			fmt.Fprintf(w, "  %s: %s\n", cell(prefix+key), factText(values[key]))
		}
	}
}

func (a *app) printShared(gen *site.Generation, hosts []*inventory.Host) error {
	items, err := inspect.Shared(gen, hosts)
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(map[string]any{"shared": items})
	}
	table := newTable(a.stdout)
	fmt.Fprintln(table, "HOST\tREPORTED\tTYPE\tNAME\tUSED BY")
	for _, item := range items {
		users := cmp.Or(plain.Some(item.UsedBy), "-")
		if item.Withheld {
			users = "nobody: the host is not granted this type"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", cell(item.Host), age(item.Reported), cell(item.Type), cell(cmp.Or(item.Name, "-")), cell(users))
	}
	return table.Flush()
}
