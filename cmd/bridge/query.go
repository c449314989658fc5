package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"bridge/internal/action/puppet"
	"bridge/internal/site"
)

func newQueryCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "query QUERY",
		Short:   "Answer a PuppetDB query from the stored facts and catalogs",
		GroupID: groupObserve,
		Long: `Print the answer that puppetdb_query would get, as JSON, with secrets masked.
QUERY is PQL, or an AST as JSON. No host is touched, and Puppet is not started.

A warning names the live hosts that have no stored catalog. bridge facts
--refresh stores theirs.`,
		Example: `  bridge query 'nodes[certname] { resources { type = "Class" and title = "Nginx" } }'
  bridge query 'inventory[facts.os.release.major, count()] { group by facts.os.release.major }'`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			gen, err := a.site(cmd.Context(), site.Options{})
			if err != nil {
				return err
			}
			rows, err := puppet.Query(gen, args[0])
			if err != nil {
				return gen.Masked(err)
			}
			return cmp.Or(printRows(a.stdout, rows), incomplete(gen))
		},
	}
	a.jsonFlag(cmd)
	return cmd
}

// printRows prints what printJSON would, which holds two copies of all the text.
func printRows(out io.Writer, rows []json.RawMessage) error {
	w, before, end := bufio.NewWriterSize(out, 64<<10), "[", "[]"
	var text bytes.Buffer
	for _, row := range rows {
		text.Reset()
		if err := json.Indent(&text, row, "  ", "  "); err != nil {
			return err
		}
		fmt.Fprintf(w, "%s\n  %s", before, text.Bytes())
		before, end = ",", "\n]"
	}
	fmt.Fprintln(w, end)
	return w.Flush()
}
