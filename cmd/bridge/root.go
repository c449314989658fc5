package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"bridge/internal/text/suggest"
)

// version is set by the Makefile.
var version string

// The headings of the help.
const (
	groupRun     = "run"
	groupHosts   = "hosts"
	groupObserve = "observe"
	groupSetup   = "setup"
)

// iproute2Commands are those of the other program called bridge.
var iproute2Commands = []string{"link", "fdb", "mdb", "mst", "vlan", "vni", "monitor"}

func newRootCommand(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "bridge",
		Short: "Converge a fleet with Puppet or Salt, over SSH from a bastion",
		Long: `bridge builds groups from OpenStack and inventory files, skips disabled hosts,
and over parallel SSH ships code and each host's own secrets and runs Puppet or
Salt. Hosts need no agent and no master.

Exit status: 0 if every selected host converged or was rightly left alone; 1 for
bad usage, configuration or inventory; 2 if a host did not converge; 3 if another
run holds the lock.`,
		Version:       buildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
		Args:          cobra.ArbitraryArgs,
		RunE:          unknownCommand,
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetVersionTemplate("bridge {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if cmd == root && slices.ContainsFunc(os.Args[1:], isIproute2) {
			return errIproute2
		}
		text := err.Error()
		if cmd.Flag("noop") != nil && (strings.HasSuffix(text, "--check") || strings.HasSuffix(text, "--dry-run")) {
			return fmt.Errorf("%w; a dry run is --noop", err)
		}
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.PersistentFlags().StringVar(&a.configFile, "config", "", "read this `FILE` instead of $BRIDGE_CONFIG or /etc/bridge/bridge.yaml")
	root.AddGroup(
		&cobra.Group{ID: groupRun, Title: "Run:"},
		&cobra.Group{ID: groupHosts, Title: "Inventory:"},
		&cobra.Group{ID: groupObserve, Title: "Observe:"},
		&cobra.Group{ID: groupSetup, Title: "Set up:"},
	)
	root.AddCommand(
		newRunAllCommand(a), newRunCommand(a), newKickCommand(a), newPlanCommand(a), newExecCommand(a), newCallCommand(a), newCopyCommand(a), newFetchCommand(a), newTriggerCommand(a),
		newLaunchNodeCommand(a), newLaunchCloudsCommand(a),
		newExpandGroupsCommand(a), newHostsCommand(a), newInventoryCommand(a), newExplainCommand(a), newDisableCommand(a), newEnableCommand(a), newPinCommand(a), newUnpinCommand(a), newAcceptCommand(a),
		newStatusCommand(a), newFactsCommand(a), newQueryCommand(a), newRunsCommand(a), newAuditCommand(a), newChangesCommand(a), newLogsCommand(a), newReportCommand(a), newLookupCommand(a), newPillarCommand(a), newSecretsCommand(a),
		newInitCommand(a), newCheckCommand(a), newKeyscanCommand(a), newCACommand(a), newSystemdCommand(a), newGenerateCommand(a),
	)
	a.addWhereFlags(root)
	return root
}

var errIproute2 = errors.New("this is the deployment tool; iproute2's bridge, for network bridges, is /usr/sbin/bridge")

func isIproute2(arg string) bool { return slices.Contains(iproute2Commands, arg) }

func unknownCommand(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return root.Help()
	}
	if isIproute2(args[0]) {
		return errIproute2
	}
	var names []string
	for _, cmd := range root.Commands() {
		names = append(names, cmd.Name())
	}
	return fmt.Errorf("no command %q; %s", args[0], suggest.Or(args[0], names, "bridge --help lists them"))
}

func buildVersion() string {
	built := "unknown"
	if info, ok := debug.ReadBuildInfo(); ok {
		built = info.Main.Version
	}
	return cmp.Or(version, built)
}

// arguments checks the number of arguments; most is -1 for no limit.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		hint := ""
		switch {
		case len(args) >= least && (most < 0 || len(args) <= most):
			return nil
		case most == 0 && cmd.Flag("limit") != nil:
			hint = ", and --limit to choose hosts"
		case len(args) > least && strings.Contains(cmd.Use, "PATTERN"):
			hint = ", joining several hosts with commas"
		}
		return fmt.Errorf("wrong number of arguments; use %s%s", cmd.UseLine(), hint)
	}
}
