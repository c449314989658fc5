package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"bridge/internal/system/systemd"
)

const unitDir = "/etc/systemd/system"

func newSystemdCommand(a *app) *cobra.Command {
	var install, changed bool
	var dir string
	cmd := &cobra.Command{
		Use:     "systemd",
		Short:   "Print or install the units that run bridge on a schedule",
		GroupID: groupSetup,
		Long: `Print bridge-run-all.service and bridge-run-all.timer, which start run-all on
the configured schedule, with this binary and this configuration file.

--install writes them and says how to enable them. Do it again after changing
the schedule.`,
		Example: `  bridge systemd --install`,
		Args:    arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("dir") && !install {
				return errors.New("--dir says where to install; add --install")
			}
			units, err := a.units(changed)
			switch {
			case err != nil:
				return err
			case install:
				return a.installUnits(dir, units)
			case a.json:
				return a.printJSON(units)
			}
			var texts []string
			for _, unit := range units {
				texts = append(texts, "# "+unit.Name+"\n"+unit.Text)
			}
			_, err = fmt.Fprint(a.stdout, strings.Join(texts, "\n"))
			return err
		},
	}
	cmd.Flags().BoolVar(&install, "install", false, "write the units instead of printing them")
	cmd.Flags().BoolVar(&changed, "changed", false, "have the timer start run-all --changed")
	cmd.Flags().StringVar(&dir, "dir", unitDir, "with --install, write them into `DIR`")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) units(changed bool) ([]systemd.Unit, error) {
	cfg, err := a.config()
	if err != nil {
		return nil, err
	}
	if err := systemd.CheckSchedule(cfg.Schedule); err != nil {
		return nil, fmt.Errorf("%s: %w", cfg.File, err)
	}
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return systemd.Units(systemd.Options{Binary: binary, Config: cfg.File, Schedule: cfg.Schedule, Changed: changed})
}

func (a *app) installUnits(dir string, units []systemd.Unit) error {
	if dir == "" {
		return errors.New("--dir is empty; name a folder, or leave the flag out")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	files, err := systemd.Install(dir, units)
	if err != nil {
		return fmt.Errorf("cannot install the units: %w; run bridge as root, or name another folder with --dir", err)
	}
	if a.json {
		return a.printJSON(files)
	}
	fmt.Fprintln(a.stdout, strings.Join(files, "\n"))
	fmt.Fprintln(a.stderr, "\nTo start running on the schedule:")
	if dir != unitDir {
		fmt.Fprintln(a.stderr, "  systemctl link", shellescape.QuoteCommand(files))
	}
	fmt.Fprintln(a.stderr, "  systemctl daemon-reload\n  systemctl enable --now", systemd.Timer)
	return nil
}
