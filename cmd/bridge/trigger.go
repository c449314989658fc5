package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"bridge/internal/text/plain"
	"bridge/internal/trigger"
)

func newTriggerCommand(a *app) *cobra.Command {
	var fromSSH bool
	cmd := &cobra.Command{
		Use:     "trigger EVENT",
		Short:   "Ask for the run that an event stands for, and wait for it",
		GroupID: groupRun,
		Long: `Run the playbooks and the limit that reactor in bridge.yaml gives EVENT, print
the recap and exit as that run does. The caller chooses nothing else, so this is
the command to allow a CI system through sudo or SSH.

The trigger is written down first. If a run is going on, all the triggers for an
event become one run after it. Hanging up neither loses a trigger nor stops its
run.`,
		Example: `  sudo bridge trigger jenkins
  ssh root@bastion.example.org jenkins    # with trigger --from-ssh as the forced command`,
		Args: arguments(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if fromSSH == (len(args) == 1) {
				return errors.New("name one event; use bridge trigger EVENT, or bridge trigger --from-ssh")
			}
			if !fromSSH {
				return a.trigger(cmd.Context(), args[0])
			}
			event := strings.TrimSpace(os.Getenv("SSH_ORIGINAL_COMMAND"))
			if event == "" {
				return errors.New("SSH_ORIGINAL_COMMAND names no event; use ssh BASTION EVENT, and if sudo comes between, add the variable to env_keep")
			}
			return a.trigger(cmd.Context(), event)
		},
	}
	cmd.Flags().BoolVar(&fromSSH, "from-ssh", false, "as an SSH forced command, read the event from $SSH_ORIGINAL_COMMAND")
	a.jsonFlag(cmd)
	return cmd
}

func (a *app) trigger(ctx context.Context, event string) error {
	ctx, stop, release := a.interruptible(ctx, stopNotice)
	defer release()
	cfg, err := a.config()
	if err != nil {
		return err
	}
	holder := trigger.Holder{Config: cfg, Engines: engines, Command: "trigger", Stop: stop, Warn: a.warn, BeforeTurns: saveMemory}
	holder.Waiting = func(lock *trigger.LockedError) {
		fmt.Fprintln(a.stderr, "bridge: queued behind", plain.Line(lock.Holder()))
	}
	// Only a person gets progress: a caller that stops reading must not stall a run.
	if isTerminal(a.stderr) {
		holder.Starting = a.announce
	}
	rec, err := holder.Trigger(ctx, event)
	if err != nil {
		return err
	}
	return a.conclude(rec, false)
}
