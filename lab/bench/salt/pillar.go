package main

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
)

// renderPillars times bridge check on an orchestrate play, which makes every
// host's pillar to count the hosts of each step, and logs in to none.
func renderPillars(dir, bridge string, hosts, rounds int) error {
	files := map[string]string{
		"bridge.yaml": "inventory: {sources: [hosts]}\nssh: {identity_file: key, known_hosts: known_hosts}\nstate_dir: state\nlog_dir: logs\n" +
			"salt: {file_roots: [salt], pillar_roots: [pillar], trusted_grains: []}\nplaybooks: [site.yaml]\n",
		"known_hosts":       "",
		"site.yaml":         "- {hosts: all, orchestrate: {formulas: [app]}}\n",
		"salt/app/init.sls": states,
		"pillar/top.sls":    "base: {'*': [app]}\n",
		"pillar/app.sls":    strings.ReplaceAll(pillar, "grains.os_family", "grains.bridge.address"),
	}
	for i := range hosts {
		files["hosts"] += fmt.Sprintf("host%03d ansible_host=127.0.%d.%d\n", i, 1+i/250, 1+i%250)
	}
	if err := writeFiles(dir, files); err != nil {
		return err
	}
	if _, _, err := timed(dir, nil, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "key"); err != nil {
		return err
	}
	fmt.Printf("| Pillar of %d hosts | Seconds | CPU seconds | CPU for each host |\n|---|---|---|---|\n", hosts)
	for _, cores := range slices.Compact([]int{1, runtime.NumCPU()}) {
		var samples []sample
		for range max(rounds, 1) {
			cost, out, err := timed(dir, []string{fmt.Sprint("GOMAXPROCS=", cores)}, bridge, "--config", "bridge.yaml", "check")
			if err != nil {
				return err
			}
			if !strings.Contains(out, fmt.Sprintf("app (priority 10000): %d host", hosts)) {
				return fmt.Errorf("bridge did not render every host's pillar:\n%s", out)
			}
			samples = append(samples, cost)
		}
		cost := median(samples)
		fmt.Printf("| On %d of %d cores | %.1f | %.1f | %.0f ms |\n", cores, runtime.NumCPU(), cost.wall.Seconds(), cost.cpu.Seconds(), 1000*cost.cpu.Seconds()/float64(hosts))
	}
	return nil
}
