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
	"path/filepath"
	"strings"

	"bridge/internal/record/facts"
	"bridge/internal/secrets/mask"
	"bridge/inventory"
	"bridge/lab/bench/simulated"
	"bridge/lab/bench/table"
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

// writeSite gives each host facts and 60 classes.
func writeSite(dir string) error {
	values, classes := simulated.Facts(), []string{}
	for i := range 60 {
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
	cost, err := table.Bridge(*binary, dir, args...)
	if got := strings.Count(string(cost.Output), "\n"); err != nil || got != lines {
		return errors.Join(fmt.Errorf("%s printed %d lines, not %d", args, got, lines), err)
	}
	fmt.Printf("| `%s` | %s |\n", strings.Join(args, " "), cost)
	return nil
}
