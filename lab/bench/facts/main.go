// Command facts measures how bridge answers from the reports of a large fleet,
// and prints a Markdown table.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"bridge/internal/facts"
	"bridge/internal/mask"
	"bridge/inventory"
)

var (
	binary = flag.String("bridge", "bin/bridge", "the binary to measure")
	hosts  = flag.Int("hosts", 10_000, "the size of the fleet")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	dir, err := os.MkdirTemp("/dev/shm", "bench-facts-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := writeSite(dir); err != nil {
		return err
	}
	fmt.Printf("| Command, for %d hosts | Time | CPU | Memory |\n|---|---|---|---|\n", *hosts)
	return errors.Join(
		measure(dir, *hosts+1, "facts", "all", "os.release.full"),
		measure(dir, *hosts/2, "hosts", "all", "--where", "'nginx' in classes"),
		measure(dir, *hosts/2, "hosts", "all", "--where", "facts.os.release.full == '12.0'"))
}

// writeSite gives each host about 7 kB of facts, as Facter does, and 60 classes.
func writeSite(dir string) error {
	values, classes := map[string]any{}, []string{}
	for i := range 60 {
		values[fmt.Sprint("flat_fact_", i)] = "a value of ordinary length"
		values[fmt.Sprint("structured_", i/3)] = map[string]any{"bytes": 1 << 30, "options": []string{"rw", "nosuid", "relatime"}, "inner": map[string]string{
			"address": "192.0.2.1", "netmask": "255.255.255.0", "device": "/dev/mapper/system-root", "capacity": "41.27%", "filesystem": "ext4",
		}}
		classes = append(classes, fmt.Sprint("profile::base::part", i))
	}
	for i := range *hosts {
		values["os"] = map[string]any{"release": map[string]string{"full": fmt.Sprint("12.", i%2)}}
		data, _ := json.Marshal(values)
		store := &facts.Store{StateDir: filepath.Join(dir, "state"), Mask: &mask.Masker{}}
		err := store.Put(facts.Puppet, &inventory.Host{ID: fmt.Sprint("host", i+1)}, data, func(r *facts.Report) {
			r.Applied[""] = append(classes, []string{"nginx", "mysql"}[i%2])
		})
		if err != nil {
			return err
		}
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "hosts"), fmt.Appendf(nil, "host[1:%d]\n", *hosts), 0o600),
		os.WriteFile(filepath.Join(dir, "bridge.yaml"), []byte("inventory: {sources: [hosts]}\nstate_dir: state\n"), 0o600))
}

func measure(dir string, lines int, args ...string) error {
	cmd := exec.Command(*binary, append(args, "--config", filepath.Join(dir, "bridge.yaml"))...)
	start := time.Now()
	out, err := cmd.Output()
	took := time.Since(start)
	got := strings.Count(string(out), "\n")
	if err != nil || got != lines {
		return fmt.Errorf("%s printed %d lines, not %d: %w", args, got, lines, err)
	}
	state := cmd.ProcessState
	fmt.Printf("| `%s` | %.2f s | %.2f s | %d MB |\n", strings.Join(args, " "), took.Seconds(),
		(state.UserTime() + state.SystemTime()).Seconds(), state.SysUsage().(*syscall.Rusage).Maxrss/1000)
	return nil
}
