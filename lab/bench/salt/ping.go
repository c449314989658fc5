package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"bridge/lab"
	"bridge/lab/bench/table"
	"bridge/lab/master"
)

// settle is long enough for what a tool has left running to end.
const settle = time.Second

// pings times test.ping with bridge, salt-ssh and a master in turn, on the same hosts.
// The CPU is that of the whole lab, less what the idle master and minions use.
func pings(dir, bridge string, hosts, rounds int) error {
	fleet, err := startSite(dir, hosts)
	if err != nil {
		return err
	}
	defer fleet.Down()
	server, err := startMaster(fleet)
	if err != nil {
		return err
	}
	here := func(args ...string) func() (string, error) {
		return func() (string, error) {
			_, out, err := timed(dir, nil, args...)
			return out, err
		}
	}
	tools := []struct {
		name, pong string
		ping       func() (string, error)
	}{
		{"bridge call", `"answer": true`, here(bridge, "--config", "bridge.yaml", "call", "--json", "all", "test.ping")},
		{"salt-ssh", "True", here(lab.Tools+"/salt/bin/salt-ssh", "--config-dir", dir+"/master", "*", "test.ping")},
		{"salt", "True", func() (string, error) { return server.Run(lab.Tools + "/salt/bin/salt --timeout=60 '*' test.ping") }},
	}
	samples := make([][]sample, len(tools))
	for range 1 + max(rounds, 1) { // the first fills each tool's caches
		before := labCPU()
		time.Sleep(2 * settle)
		idle := (labCPU() - before).Seconds() / (2 * settle).Seconds()
		for i, tool := range tools {
			before, start := labCPU(), time.Now()
			out, err := tool.ping()
			if err != nil || strings.Count(out, tool.pong) != hosts {
				return fmt.Errorf("not every host answered %s: %w\n%s", tool.name, err, out)
			}
			wall := time.Since(start)
			time.Sleep(settle)
			samples[i] = append(samples[i], sample{wall, labCPU() - before - time.Duration(idle*float64(wall+settle))})
		}
	}
	table.Heading(fmt.Sprintf("test.ping on %d hosts", hosts), "Time", "CPU, with the hosts'")
	var costs []sample
	for i, tool := range tools {
		costs = append(costs, median(samples[i][1:]))
		fmt.Printf("| `%s` | %.2f s | %.2f s |\n", tool.name, costs[i].wall.Seconds(), costs[i].cpu.Seconds())
	}
	table.Heading("bridge's time", "Measured", "At most", "Target")
	table.Target("Over salt-ssh's", costs[0].wall.Seconds()/costs[1].wall.Seconds(), 0.5)
	table.Target("Over the master's", costs[0].wall.Seconds()/costs[2].wall.Seconds(), 2)
	fmt.Println()
	return nil
}

// startMaster adds a master to a fleet, with the other hosts as its minions.
func startMaster(fleet *lab.Fleet) (*master.Salt, error) {
	minions := slices.Clone(fleet.Hosts())
	h, err := fleet.Add("salt.example.org")
	if err != nil {
		return nil, err
	}
	if err := h.Write("/srv/pillar", map[string]string{"top.sls": "base: {'*': [app]}\n", "app.sls": pillar}); err != nil {
		return nil, err
	}
	server, err := master.StartSalt(h, nil)
	for _, minion := range minions {
		if err == nil {
			err = server.Enrol(minion, nil)
		}
	}
	return server, err
}

// labCPU returns the CPU time of the lab's processes, and of those that they have waited for.
func labCPU() (total time.Duration) {
	const tick = 10 * time.Millisecond
	files, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			continue // it has ended
		}
		fields := strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:]))
		for _, field := range fields[11:15] { // utime, stime, cutime and cstime
			ticks, _ := strconv.Atoi(field)
			total += time.Duration(ticks) * tick
		}
	}
	return total
}
