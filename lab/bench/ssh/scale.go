package main

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"bridge/lab/bench/simulated"
	"bridge/lab/bench/table"
)

// scale runs bridge against simulated hosts.
func scale(dir string) {
	server := must(simulated.Start(func(host int, _ func(string) string) (string, string) { return "status: unchanged\n", trace(host) }))
	defer server.Close()

	results, choosing := map[int]sample{}, map[int]sample{}
	table.Heading("Simulated hosts, 500 forks", "Time", "Bastion CPU a host", "Peak resident", "CPU to choose", "Its peak resident")
	for _, hosts := range []int{1000, 10000} {
		site := filepath.Join(dir, strconv.Itoa(hosts))
		names := must(server.WriteSite(site, hosts))
		writeSite(site, names)
		writeCode(site)
		run := func(args ...string) sample {
			return measure(site, nil, append([]string{*bin + "/bridge", "--config", "bridge.yaml", "run-all", "--forks", "500"}, args...)...)
		}
		run("--limit", names[0]) // the snapshot is made once, whatever the size of the fleet
		s := run()
		if !strings.Contains(s.output, fmt.Sprintf(" %d unchanged", hosts)) {
			check(fmt.Errorf("not every host converged:\n%s", s.output[max(0, len(s.output)-2000):]))
		}
		write(site, codeFile(0), "edited")
		c := measure(site, nil, *bin+"/bridge", "--config", "bridge.yaml", "plan", "--list")
		named := strings.Count(c.output, "/f0 changed\n")
		if named != hosts/simulatedRoles || named != strings.Count(c.output, "\n") {
			check(fmt.Errorf("not just the hosts of one role were chosen:\n%.2000s", c.output))
		}
		results[hosts], choosing[hosts] = s, c
		fmt.Printf("| %d | %.1f s | %.1f ms | %.0f MB | %.2f s | %.0f MB |\n", hosts, s.wall, 1000*s.cpu/float64(hosts), s.resident, c.cpu, c.resident)
	}
	table.Heading("bridge, on 10,000 simulated hosts", "Measured", "At most", "Target")
	table.Target("Bastion CPU a host, ms", results[10000].cpu/10, 10)
	table.Target("Peak resident, MB", results[10000].resident, 200)
	table.Target("Time over that of 1,000", results[10000].wall/results[1000].wall, 12)
	table.Target("CPU to choose, s", choosing[10000].cpu, 5)
	table.Target("Peak resident while choosing, MB", choosing[10000].resident, 300)
	table.Target("CPU to choose, over that of 1,000", choosing[10000].cpu/choosing[1000].cpu, 12)
}

const simulatedRoles = 50

// trace returns what a simulated host says that it read: the 50 files of its
// role, and 50 that it only looked for.
func trace(host int) string {
	role := host % simulatedRoles
	var entries strings.Builder
	for i := range 50 {
		fmt.Fprintf(&entries, "file %s\x00exists %[1]s.local\x00", codeFile(role+i*simulatedRoles))
	}
	return entries.String()
}
