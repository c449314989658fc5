package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"bridge/internal/site/config"
)

func newInitCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "init [DIR]",
		Short:   "Write a small working site",
		GroupID: groupSetup,
		Long: `Write a small commented site that works once a host is added to its hosts file.

DIR is by default the folder where bridge looks for bridge.yaml. No file is ever
overwritten. init succeeds if the files that are there are still the untouched
sample, as they are after the Debian package is installed.`,
		Args: arguments(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			dir := filepath.Dir(cmp.Or(a.configFile, os.Getenv("BRIDGE_CONFIG"), config.DefaultFile))
			if len(args) > 0 {
				dir = args[0]
			}
			return a.initSite(dir)
		},
	}
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) initSite(dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	files, err := config.WriteSample(dir)
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(files)
	}
	for _, file := range files {
		fmt.Fprintln(a.stdout, file)
	}
	fmt.Fprintf(a.stderr, "\nAdd a host to %s, then:\n", filepath.Join(dir, "hosts"))
	if file := filepath.Join(dir, "bridge.yaml"); file != config.DefaultFile {
		fmt.Fprintln(a.stderr, "  export BRIDGE_CONFIG="+file)
	}
	fmt.Fprintln(a.stderr, "  bridge keyscan all\n  bridge check\n  bridge run-all --noop")
	return nil
}
