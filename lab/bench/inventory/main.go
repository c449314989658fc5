// Command inventory measures how long bridge and Ansible take to list a large
// fleet under many glob groups, and prints a Markdown table.
package main

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	globGroups    = 100
	targetSpeedup = 25
	targetGrowth  = 12 // for ten times the hosts
)

var (
	binary = flag.String("bridge", "bin/bridge", "the binary to measure")
	hosts  = flag.Int("hosts", 10_000, "the size of the smaller fleet")
	runs   = flag.Int("runs", 5, "how many runs to take the median of")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	dir, err := os.MkdirTemp("", "bench-inventory-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	small, large := filepath.Join(dir, "small"), filepath.Join(dir, "large")
	if err := cmp.Or(writeSite(small, *hosts), writeSite(large, 10**hosts)); err != nil {
		return err
	}
	// Listing all but one group shows that both have applied the globs, and alike.
	const pattern = "all:!role07"
	bridge := func(site string) []string {
		return []string{*binary, "--config", filepath.Join(site, "bridge.yaml"), "hosts", pattern}
	}
	ours, err := measure(bridge(small), nil)
	if err != nil {
		return err
	}
	grown, err := measure(bridge(large), nil)
	if err != nil {
		return err
	}
	theirs, err := measure(
		[]string{"ansible", pattern, "--list-hosts", "-i", filepath.Join(small, "hosts.yaml"), "-i", filepath.Join(small, "groups.yaml")},
		[]string{"ANSIBLE_INVENTORY_PLUGINS=" + small, "ANSIBLE_INVENTORY_ENABLED=yamlgroup,yaml", "ANSIBLE_HOME=" + dir, "LC_ALL=C.UTF-8"})
	if err != nil {
		return err
	}
	want := *hosts - *hosts/globGroups
	if len(ours.hosts) != want || len(grown.hosts) != 10*want || !slices.Equal(ours.hosts, theirs.hosts) {
		return fmt.Errorf("the answers differ: bridge lists %d and %d hosts, Ansible %d", len(ours.hosts), len(grown.hosts), len(theirs.hosts))
	}
	speedup, growth := theirs.cpu.Seconds()/ours.cpu.Seconds(), grown.cpu.Seconds()/ours.cpu.Seconds()
	met := map[bool]string{true: "yes", false: "no"}
	fmt.Printf("| Listing under %d glob groups | CPU | Wall | Target | Result | Met |\n|---|---|---|---|---|---|\n", globGroups)
	fmt.Printf("| Ansible, %d hosts | %s | | | |\n", *hosts, theirs)
	fmt.Printf("| bridge, %d hosts | %s | %d times faster | %.1f times | %s |\n", *hosts, ours, targetSpeedup, speedup, met[speedup >= targetSpeedup])
	fmt.Printf("| bridge, %d hosts | %s | at most %d times as long | %.1f times | %s |\n", 10**hosts, grown, targetGrowth, growth, met[growth <= targetGrowth])
	return nil
}

// plugin gives Ansible the yamlgroup format, which it does not ship.
const plugin = `import fnmatch

from ansible.plugins.inventory import BaseInventoryPlugin


class InventoryModule(BaseInventoryPlugin):
    NAME = "yamlgroup"

    def verify_file(self, path: str) -> bool:
        return path.endswith("groups.yaml")

    def parse(self, inventory, loader, path: str, cache: bool = True) -> None:
        for group, glob in loader.load_from_file(path)["groups"].items():
            inventory.add_group(group)
            for host in inventory.hosts:
                if fnmatch.fnmatch(host, glob):
                    inventory.add_child(group, host)
`

func writeSite(dir string, n int) error {
	fleet, rules := bytes.NewBufferString("all:\n  hosts:\n"), bytes.NewBufferString("plugin: yamlgroup\ngroups:\n")
	for i := range n {
		fmt.Fprintf(fleet, "    role%02d-%05d.example.org:\n      ansible_host: 127.%d.%d.%d\n", i%globGroups, i/globGroups, 1+i>>16, i>>8&255, i&255)
	}
	for i := range globGroups {
		fmt.Fprintf(rules, "  role%02d: role%02[1]d-[0-9]*.exam*.org\n", i)
	}
	err := os.Mkdir(dir, 0o755)
	for name, text := range map[string]string{
		"hosts.yaml": fleet.String(), "groups.yaml": rules.String(), "emergency": "[disabled]\n", "yamlgroup.py": plugin,
		"bridge.yaml": "inventory: {sources: [hosts.yaml, groups.yaml], emergency: emergency}\nstate_dir: state\n",
	} {
		err = cmp.Or(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return err
}

type result struct {
	cpu, wall time.Duration
	hosts     []string
}

func (r result) String() string {
	return fmt.Sprintf("%.3f s | %.3f s", r.cpu.Seconds(), r.wall.Seconds())
}

// measure returns the run with the median CPU time.
func measure(argv, env []string) (result, error) {
	results := make([]result, max(1, *runs))
	for i := range results {
		var stderr bytes.Buffer
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Env, cmd.Stderr = append(os.Environ(), env...), &stderr
		start := time.Now()
		out, err := cmd.Output()
		if err != nil {
			return result{}, fmt.Errorf("%s: %w\n%s", argv[0], err, &stderr)
		}
		results[i] = result{cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), time.Since(start), nil}
		results[i].hosts = slices.DeleteFunc(strings.Fields(string(out)), func(word string) bool { return !strings.HasSuffix(word, ".org") })
	}
	slices.SortFunc(results, func(a, b result) int { return cmp.Compare(a.cpu, b.cpu) })
	return results[len(results)/2], nil
}
