package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"bridge/internal/record"
	"bridge/internal/site"
	"bridge/internal/site/config"
	"bridge/internal/text/plain"
	"bridge/inventory"
)

type disableOptions struct {
	reason string
	force  bool
}

func newDisableCommand(a *app) *cobra.Command {
	var o disableOptions
	cmd := &cobra.Command{
		Use:     "disable PATTERN --reason TEXT",
		Short:   "Keep every run away from some hosts",
		GroupID: groupHosts,
		Long: `Add the hosts of PATTERN to the emergency file, with who, when and why. A run
that is going starts nothing more on them.

PATTERN may hold names in any letter case, short names, addresses, UUIDs, globs,
~regexes and groups. One that matches nothing is refused. A glob, regex or group
also covers hosts that appear later.

With --force, PATTERN is written unchecked and no cloud is asked, so it works
even when the inventory will not load.`,
		Example: `  bridge disable web01 --reason 'disk swap, ticket 4711'
  bridge disable 'db*' --reason 'failover in progress' --force`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.disable(cmd.Context(), args[0], o) },
	}
	cmd.Flags().StringVar(&o.reason, "reason", "", "say why, as `TEXT` for whoever finds the host disabled")
	cmd.Flags().BoolVar(&o.force, "force", false, "write PATTERN even if it matches nothing or the inventory will not load")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) disable(ctx context.Context, pattern string, o disableOptions) error {
	if strings.TrimSpace(o.reason) == "" {
		return errors.New("a reason is needed; add --reason TEXT for whoever finds the host disabled")
	}
	cfg, err := a.config()
	if err != nil {
		return err
	}
	note := inventory.Note{Reason: o.reason, By: record.Operator(), Since: time.Now()}
	if o.force && a.where != "" {
		return errors.New("--where needs the inventory, which --force does without; leave out one of the two")
	} else if o.force {
		return a.forceDisable(ctx, cfg, pattern, note)
	}
	gen, err := site.Open(ctx, cfg, site.Options{Where: a.where, Warn: a.warn})
	if err != nil {
		return fmt.Errorf("%w\nnothing was disabled; --force works without the inventory", err)
	}
	if pattern, err = a.narrowed(gen, pattern); err != nil {
		return fmt.Errorf("%w\nnothing was disabled", err)
	}
	hosts, err := gen.Fleet.Disable(pattern, note)
	if err != nil {
		return fmt.Errorf("%w\nnothing was disabled", err)
	}
	gen.Audit(hosts...)
	behind, err := gen.Fleet.JumpHosts()
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(hosts, gen.Fleet.KnownOnlyByName); i >= 0 {
		a.warn(hosts[i].ID + " has no address but its name, so renaming it would release it; disable a new name with --force before you rename")
	}
	for _, h := range hosts {
		if ids := behind[h.ID]; ids != nil {
			a.warn(fmt.Sprintf("%s is the jump host of %s; bridge still logs in to it for them, and runs nothing there", h.ID, plain.Clip(strings.Join(ids, ", "), 200)))
		}
	}
	return a.printDisablings(gen, hosts)
}

func (a *app) forceDisable(ctx context.Context, cfg *config.Config, pattern string, note inventory.Note) error {
	file := cfg.Inventory.Emergency
	_, missing := os.Stat(file)
	if err := inventory.DisableUnchecked(file, pattern, note); err != nil {
		return err
	}
	a.audit(cfg)
	if errors.Is(missing, fs.ErrNotExist) {
		a.warn(file + " was missing and now holds this entry alone, so runs can start again; restore its other entries")
	}
	// What can be known without a cloud or a script is worth telling.
	if _, err := site.Open(ctx, cfg, site.Options{Offline: true, NoteDisabled: true, Warn: a.warn}); err != nil {
		a.warn("the inventory does not load: " + err.Error())
	}
	if a.json {
		return a.printJSON(emergencyEdit{File: file, Hosts: []hostDisabling{}})
	}
	_, err := fmt.Fprintln(a.stdout, plain.Line(fmt.Sprintf("%s is in %s, unchecked", pattern, file)))
	return err
}

// An emergencyEdit is the result of disable and enable.
type emergencyEdit struct {
	File  string          `json:"file"`
	Hosts []hostDisabling `json:"hosts"`
}

type hostDisabling struct {
	Host     string               `json:"host"`
	Disabled *inventory.Disabling `json:"disabled"`
}

// printDisablings shows where hosts stand, from a new reading of the emergency file.
func (a *app) printDisablings(gen *site.Generation, hosts []*inventory.Host) error {
	disabled, err := gen.Fleet.Disablings()
	if err != nil {
		return err
	}
	result := emergencyEdit{File: gen.Inventory.Emergency, Hosts: []hostDisabling{}}
	for _, h := range hosts {
		result.Hosts = append(result.Hosts, hostDisabling{h.ID, disabled[h.ID]})
	}
	if a.json {
		return a.printJSON(result)
	}
	out := bufio.NewWriter(a.stdout)
	for _, h := range result.Hosts {
		if h.Disabled == nil {
			fmt.Fprintln(out, h.Host, "is enabled")
		} else {
			fmt.Fprintln(out, h.Host, "is disabled:", plain.Line(h.Disabled.String()))
		}
	}
	if len(hosts) == 0 {
		fmt.Fprintln(out, "removed an entry that matched no host")
	}
	return out.Flush()
}
