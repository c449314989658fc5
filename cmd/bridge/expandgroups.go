package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"bridge/internal/site"
	"bridge/internal/text/plain"
)

func newExpandGroupsCommand(a *app) *cobra.Command {
	var toStdout bool
	cmd := &cobra.Command{
		Use:     "expand-groups",
		Short:   "List the clouds afresh and write the groups as Ansible INI",
		GroupID: groupHosts,
		Long: `List the clouds afresh, apply the group rules, and replace the file that
inventory.generated_groups names, atomically. Without that key, print the groups.

If a region is down, its last listing within max_stale stands in, with a warning.
Without one the old file stays and the exit is 1, whatever fail_on_errors says.`,
		Example: `  bridge expand-groups
  bridge expand-groups --stdout | diff /etc/ansible/hosts/generated-groups -`,
		Args: arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.expandGroups(cmd, toStdout) },
	}
	cmd.Flags().BoolVar(&toStdout, "stdout", false, "print the groups and leave the file alone")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) expandGroups(cmd *cobra.Command, toStdout bool) error {
	gen, err := a.site(cmd.Context(), site.Options{Refresh: true})
	if err != nil {
		return err
	}
	file := gen.Inventory.GeneratedGroups
	if toStdout {
		file = ""
	}
	if err := gen.Incomplete(); err != nil {
		return fmt.Errorf("%w; no groups were written", err)
	}
	if file != "" {
		if err := gen.WriteGroups(); err != nil {
			return err
		}
	}
	switch {
	case a.json:
		return a.printJSON(map[string]any{"file": file, "groups": gen.Fleet.Groups(), "regions": gen.Fleet.Regions()})
	case file == "":
		return gen.Fleet.WriteGroups(a.stdout)
	}
	_, err = fmt.Fprintf(a.stdout, "wrote %s: %s in %s\n", file, plain.Count(len(gen.Fleet.Hosts()), "host"), plain.Count(len(gen.Fleet.Groups()), "group"))
	return err
}
