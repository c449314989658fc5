package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"syscall"
	"time"

	"bridge/internal/record"
	"bridge/internal/secrets/pki"
	"bridge/internal/site"
	"bridge/internal/site/config"
)

// Overview sets what runs have left in the state beside the inventory and the
// playbooks as they are now. It reads no log and asks no cloud. If those files
// are broken it warns, and shows the fleet as the last runs found it. A pattern,
// unless empty, chooses the hosts, and so does an expression for --where.
func Overview(ctx context.Context, cfg *config.Config, pattern, where string, maxAge time.Duration) (*record.Overview, error) {
	state, err := site.ReadState(cfg)
	if err != nil {
		return nil, err
	}
	fleet := record.Fleet{Partial: true}
	var leftOut []string
	if where != "" {
		pattern = cmp.Or(pattern, "all")
	}
	gen, err := site.Open(ctx, cfg, site.Options{Offline: true, Where: where, Warn: func(text string) {
		if strings.HasPrefix(text, "--where") {
			leftOut = append(leftOut, text)
		}
	}})
	if err == nil {
		defer gen.Close()
		fleet, err = gen.Members()
	}
	if pattern != "" {
		if gen == nil {
			return nil, err
		}
		chosen, err := gen.Limited(pattern)
		if err != nil {
			return nil, err
		}
		maps.DeleteFunc(state.Hosts, func(host string, _ map[string]*record.Result) bool { return !chosen[host] })
		fleet.Census, state.Shrinks = nil, nil // they are about the whole fleet
		maps.DeleteFunc(fleet.Members, func(host string, _ record.Member) bool { return !chosen[host] })
	}
	now := time.Now().UTC()
	o := state.Overview(fleet, now, maxAge)
	o.Warnings = append(o.Warnings, leftOut...)
	if err != nil {
		o.Warnings = append(o.Warnings, fmt.Sprint("hosts are shown as the last runs found them: ", err))
	}
	o.Refusal = record.ReadRefusal(cfg.StateDir, cfg.LogDir)
	if o.Holds, err = record.Holds(cfg.StateDir); err != nil {
		o.Warnings = append(o.Warnings, fmt.Sprint("cannot tell which plays are on hold after a lock-out: ", err))
	}
	if err := tryWriting(cfg.StateDir); err != nil {
		o.Warnings = append(o.Warnings, fmt.Sprintf("runs cannot write to %s: %v; free some space, or correct state_dir", cfg.StateDir, err))
	}
	if pattern == "" {
		expiring, err := pki.Expiring(cfg.StateDir, now)
		if o.Warnings = append(o.Warnings, expiring...); err != nil {
			o.Warnings = append(o.Warnings, fmt.Sprint("cannot tell when certificates expire: ", err))
		}
	}
	return o, nil
}

// tryWriting detects a state_dir that cannot be written, where a refused run could leave no trace. Only the
// folder's owner can test that.
func tryWriting(dir string) error {
	var stat syscall.Stat_t
	if syscall.Stat(dir, &stat) != nil || os.Geteuid() != 0 && os.Geteuid() != int(stat.Uid) {
		return nil
	}
	file, err := os.CreateTemp(dir, ".probe")
	if err != nil {
		return errors.Unwrap(err)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	_, err = file.WriteString("\n")
	return errors.Unwrap(err)
}
