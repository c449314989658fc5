package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"bridge/internal/site"
	"bridge/internal/text/suggest"
)

// asInventoryScript lets the binary itself be Ansible's -i script, which is
// run with --list or --host and no command.
func asInventoryScript(args []string) []string {
	if len(args) > 1 && (args[1] == "--list" || args[1] == "--host") {
		return slices.Insert(slices.Clone(args), 1, "inventory")
	}
	return args
}

func newInventoryCommand(a *app) *cobra.Command {
	var list bool
	var host string
	cmd := &cobra.Command{
		Use:     "inventory [--list | --host NAME]",
		Short:   "Print the inventory as Ansible's dynamic inventory JSON",
		GroupID: groupHosts,
		Long: `Print every group and every host's variables, as an Ansible inventory script
does. The hosts of the emergency file are in the group disabled.

bridge --list and bridge --host NAME do the same, so Ansible can be given the
binary itself. If a region's servers are missing, the exit status is 2.`,
		Example: `  ansible -i /usr/local/bin/bridge 'web:!disabled' -m ping`,
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("host") && (list || host == "") {
				return errors.New("--host needs a name, and excludes --list; give one of the two")
			}
			return a.inventory(cmd.Context(), host)
		},
	}
	cmd.Flags().BoolVar(&list, "list", false, "print every group and host, which is the default")
	cmd.Flags().StringVar(&host, "host", "", "print the variables of the host `NAME`")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) inventory(ctx context.Context, host string) error {
	gen, err := a.site(ctx, site.Options{})
	if err != nil {
		return err
	}
	switch h := gen.Fleet.Host(host); {
	case host == "":
		err = gen.Fleet.WriteAnsibleList(a.stdout)
	case h == nil:
		err = fmt.Errorf("no host %q; %s", host, suggest.Or(host, gen.Fleet.Groups()["all"], "bridge hosts --all lists them"))
	default:
		err = a.printJSON(h.AnsibleVars())
	}
	if err != nil {
		return err
	}
	return incomplete(gen)
}
