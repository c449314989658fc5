package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"bridge/internal/launch"
	"bridge/internal/record"
	"bridge/internal/record/report"
	"bridge/internal/text/plain"
)

func newLaunchNodeCommand(a *app) *cobra.Command {
	o := launch.NodeOptions{Engines: engines, Warn: a.warn, Metadata: map[string]string{}}
	var metadata []string
	cmd := &cobra.Command{
		Use:     "launch-node NAME --cloud C --flavor F --image I",
		Short:   "Create a server, converge it and print its DNS records",
		GroupID: groupSetup,
		Long: `Create a server with the bastion's key, take its host key from the console log,
log in, run --bootstrap, refresh the inventory and the groups, and run the
playbooks on it. Then print its UUID and its A, AAAA and SSHFP records.

On failure or Ctrl-C, what was created is deleted unless --keep is given, and
whatever is left is listed by ID. Exit status 1 means that nothing was created.`,
		Example: `  bridge launch-node web02.example.org --cloud ovh --region GRA1 \
    --flavor b2-7 --image 'Debian 12' --bootstrap install-puppet.sh`,
		Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, pair := range metadata {
				key, value, ok := strings.Cut(pair, "=")
				if !ok || key == "" {
					return fmt.Errorf("--metadata %q is not a pair; write KEY=VALUE", pair)
				}
				o.Metadata[key] = value
			}
			switch {
			case o.Cloud == "" || o.Flavor == "" || o.Image == "":
				return errors.New("--cloud, --flavor and --image are all needed; see bridge launch-node --help")
			case cmd.Flags().Changed("volume-size") && !o.BootFromVolume:
				return errors.New("--volume-size is that of the boot volume; add --boot-from-volume")
			case o.VolumeSize < 1 || o.Timeout <= 0:
				return errors.New("--volume-size and --timeout must be above zero")
			}
			o.Name, o.FloatingIP = args[0], o.FloatingIP || o.FloatingNetwork != ""
			return a.launchNode(cmd.Context(), o)
		},
	}
	f := cmd.Flags()
	f.StringVar(&o.Cloud, "cloud", "", "the cloud's `NAME` in clouds.yaml")
	f.StringVar(&o.Region, "region", "", "the region's `NAME`; by default the cloud's first")
	f.StringVar(&o.Flavor, "flavor", "", "the flavor's `NAME` or ID")
	f.StringVar(&o.Image, "image", "", "the image's `NAME` or ID")
	f.StringArrayVar(&o.Networks, "network", nil, "join the network with this `NAME` or ID; repeatable")
	f.StringArrayVar(&o.SecurityGroups, "security-group", nil, "use the security group with this `NAME`, not the default one; repeatable")
	f.StringVar(&o.Zone, "az", "", "the availability `ZONE`")
	f.StringArrayVar(&metadata, "metadata", nil, "set `KEY=VALUE` on the server, such as groups=web,git; repeatable")
	f.BoolVar(&o.ConfigDrive, "config-drive", false, "give the server a config drive")
	f.BoolVar(&o.FloatingIP, "floating-ip", false, "give the server a new floating IP")
	f.StringVar(&o.FloatingNetwork, "floating-network", "", "take the floating IP from the network with this `NAME` or ID")
	f.StringArrayVar(&o.Volumes, "volume", nil, "attach the existing volume with this `NAME` or ID; repeatable")
	f.BoolVar(&o.BootFromVolume, "boot-from-volume", false, "boot from a new volume, which is deleted with the server")
	f.IntVar(&o.VolumeSize, "volume-size", 50, "the size of the boot volume, in `GiB`")
	f.StringVar(&o.LoginUser, "login-user", "", "the image's `USER`, if it refuses root and has none of the usual ones")
	f.StringVar(&o.Bootstrap, "bootstrap", "", "run this `SCRIPT` as root before the playbooks, to install the engine")
	f.StringArrayVar(&o.Playbooks, "playbook", nil, "run this `PLAYBOOK`, not the configured ones; repeatable")
	f.DurationVar(&o.Timeout, "timeout", 10*time.Minute, "how long to wait for each of the build, SSH, the host keys and the login")
	f.BoolVar(&o.AllowDuplicate, "allow-duplicate", false, "go on even if a server has this name already")
	f.BoolVar(&o.Keep, "keep", false, "delete nothing if the launch fails")
	cloudsFileFlag(cmd, &o.CloudsFile)
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) launchNode(ctx context.Context, o launch.NodeOptions) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	ctx, stop, release := a.interruptible(ctx, "giving up the launch; interrupt again to leave what it created")
	defer release()
	o.Stop, o.Progress = stop, func(line string) { fmt.Fprintln(a.stderr, line) }
	o.Observers = []record.Observer{newConsole(a.stderr)}
	result, err := launch.Node(ctx, cfg, o)
	if err != nil {
		return err
	}
	if result.Run != nil {
		report.Recap(a.stderr, result.Run, styleOf(a.stderr))
	}
	for _, r := range result.Left {
		fmt.Fprintln(a.stderr, plain.Line(fmt.Sprintf("left in the cloud: %s: %s", r, r.Reason)))
	}
	if a.json {
		if err := a.printJSON(result); err != nil {
			return &exitError{exitFailed, err}
		}
	} else if result.Status == record.OK || result.Converged {
		fmt.Fprintln(a.stdout, plain.Line(fmt.Sprintf("; %s UUID=%s", result.Name, result.ID)))
		for _, r := range result.Records {
			fmt.Fprintln(a.stdout, r)
		}
	}
	if result.Converged {
		return &exitError{exitFailed, fmt.Errorf("%s: %s", result.Name, result.Reason)}
	}
	if result.Status != record.OK {
		return &exitError{exitFailed, fmt.Errorf("%s was not launched: %s", result.Name, result.Reason)}
	}
	return nil
}
