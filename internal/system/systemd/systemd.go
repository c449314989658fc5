// Package systemd writes the units that run bridge on a schedule.
package systemd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/google/renameio/v2"

	"bridge/internal/system/program"
)

// Timer is the unit to enable.
const Timer = "bridge-run-all.timer"

// A Unit is a file for systemd.
type Unit struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Options say what the units run, and when.
type Options struct {
	Binary, Config string // absolute paths
	Schedule       string // an OnCalendar expression
	Changed        bool   // apply only the hosts whose inputs differ
}

const service = `[Unit]
Description=Converge the fleet with bridge
Wants=network-online.target
After=network-online.target

[Service]
# The timer starts no second run while this one is going.
Type=oneshot
ExecStart=%s --config %s %s
# Naming the user sets $HOME, where SSH keys and clouds.yaml are looked for.
User=root
# 3 means that a person's or a trigger's run holds the lock.
SuccessExitStatus=3
# On a stop, bridge alone is signalled. It starts no more hosts, and waits for
# the running ones, each of which has a timeout of its own.
KillMode=mixed
TimeoutStopSec=infinity
SyslogIdentifier=bridge
# A host's text must not choose its own priority.
SyslogLevelPrefix=no
`

const timer = `[Unit]
Description=Converge the fleet with bridge, on a schedule

[Timer]
OnCalendar=%s
AccuracySec=1s
# Catch up on a run that was missed while this machine was off.
Persistent=true

[Install]
WantedBy=timers.target
`

// Units returns the service and its timer.
func Units(o Options) ([]Unit, error) {
	switch {
	case strings.ContainsFunc(o.Binary, unicode.IsControl) || strings.ContainsAny(o.Binary, `"'\`):
		return nil, fmt.Errorf("systemd cannot run %q, for the characters in its path; install bridge as /usr/local/bin/bridge", o.Binary)
	case strings.ContainsFunc(o.Config, unicode.IsControl):
		return nil, fmt.Errorf("the path %q has a control character; rename it", o.Config)
	}
	// systemd expands variables in the arguments, and not in the program.
	config := strings.ReplaceAll(o.Config, "$", "$$")
	command := "run-all"
	if o.Changed {
		command += " --changed"
	}
	return []Unit{
		{"bridge-run-all.service", fmt.Sprintf(service, quote(o.Binary), quote(config), command)},
		{Timer, fmt.Sprintf(timer, strings.TrimSpace(o.Schedule))},
	}, nil
}

// quote makes a path one word of an ExecStart line.
func quote(path string) string {
	path = strings.ReplaceAll(path, "%", "%%")
	if !strings.ContainsAny(path, ` "'\`) {
		return path
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(path) + `"`
}

// CheckSchedule refuses a schedule that would make a timer that never fires.
// systemd itself judges the expression, on a machine that has it.
func CheckSchedule(schedule string) error {
	schedule = strings.TrimSpace(schedule)
	bad := schedule == "" || strings.ContainsFunc(schedule, unicode.IsControl)
	if !bad {
		_, err := program.Command{Args: []string{"systemd-analyze", "calendar", "--", schedule}}.Output(context.Background())
		_, bad = errors.AsType[*exec.ExitError](err)
	}
	if bad {
		return fmt.Errorf(`schedule %q is not a systemd calendar expression; write one such as "*:0/15" or hourly, as in systemd.time(7)`, schedule)
	}
	return nil
}

// Install writes units into a folder, and returns their files.
func Install(dir string, units []Unit) ([]string, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	var files []string
	for _, unit := range units {
		file := filepath.Join(dir, unit.Name)
		if err := renameio.WriteFile(file, []byte(unit.Text), 0o644, renameio.WithTempDir(dir), renameio.IgnoreUmask()); err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}
