package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"bridge/internal/site"
)

// addWhereFlags gives --where to every command that takes a PATTERN or a --limit.
func (a *app) addWhereFlags(parent *cobra.Command) {
	for _, cmd := range parent.Commands() {
		if strings.Contains(cmd.Use, "PATTERN") || cmd.Flags().Lookup("limit") != nil {
			cmd.Flags().Var(whereValue(&a.where), "where", "keep only the hosts for which `EXPR` holds, over facts, grains, classes, states and variables")
		}
		a.addWhereFlags(cmd)
	}
}

// narrowed returns what to write in the emergency file for a pattern: the pattern
// itself or, with --where, the names of its hosts for which the expression holds.
func (a *app) narrowed(gen *site.Generation, pattern string) (string, error) {
	if a.where == "" {
		return pattern, nil
	}
	hosts, err := gen.Fleet.Find(pattern)
	if err == nil {
		hosts, err = gen.Where(hosts)
	}
	if err == nil && len(hosts) == 0 {
		err = errors.New("--where holds for none of those hosts; bridge facts shows what they have reported")
	}
	return strings.Join(slices.Compact(site.IDs(hosts)), ","), err
}
