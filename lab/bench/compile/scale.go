package main

import (
	"encoding/json"
	"fmt"
	"log"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"bridge/lab"
	"bridge/lab/bench/simulated"
	"bridge/lab/bench/table"
)

// unshared spares a first run the round in which every host reports its exports, so each compiles once, as in any later run.
const unshared = "compile: bastion, exports: ignore"

// keeping is a script that wraps Puppet, and keeps what the job gives back.
const keeping = `#!/bin/sh
/usr/bin/puppet "$@"
status=$?
cp "$BRIDGE_JOB/report" "$BRIDGE_JOB/inputs" /tmp
exit $status
`

// A model is what one real host sent, which every simulated host repeats under its own name.
type model struct {
	name, question, report, inputs string
	compiled, resources            atomic.Int64
}

func newModel(dir string) *model {
	m := &model{name: "model00"}
	fleet := must(lab.Up(filepath.Join(dir, "lab"), 0, m.name))
	defer fleet.Down()
	h := fleet.Host(m.name)
	var facts struct{ Values json.RawMessage }
	check(json.Unmarshal([]byte(factsOf(h)), &facts))
	m.question = string(must(json.Marshal(map[string]any{"facts": facts.Values, "noop": false, "digest": "sha256"})))

	s := labSite(dir, fleet, fleet.Hosts(), unshared, *simulatedApps)
	s.runAll(never, 1, "changed")
	check(h.Write("/usr/local/bin", map[string]string{"puppet": keeping}))
	s.runAll(never, 1, "unchanged")
	m.report, m.inputs = must(h.Run("cat /tmp/report")), must(h.Run("cat /tmp/inputs"))
	return m
}

// job asks for a catalog, and counts it if it is the host's own.
func (m *model) job(host int, ask func(string) string) (report, inputs string) {
	name := simulated.Name(host)
	var answer struct{ Catalog string }
	text, ok := strings.CutPrefix(ask(strings.ReplaceAll(m.question, m.name, name)), "0\n")
	if ok && json.Unmarshal([]byte(text), &answer) == nil && strings.Contains(answer.Catalog, name+" belongs to") {
		if m.compiled.Add(1) == 1 {
			m.resources.Store(int64(resources([]byte(answer.Catalog))))
		}
	}
	return strings.ReplaceAll(m.report, m.name, name), m.inputs
}

// scale compiles for simulated hosts, and for a tenth as many.
func scale(dir string) {
	m := newModel(filepath.Join(dir, "model"))
	server := must(simulated.Start(m.job))
	defer server.Close()

	var costs []sample
	sizes := []int{*simulatedHosts / 10, *simulatedHosts / 10 * 10}
	for _, hosts := range sizes {
		s := newSite(filepath.Join(dir, strconv.Itoa(hosts)), "lab/key", "lab/known_hosts", unshared, *simulatedApps)
		names := must(server.WriteSite(string(s), hosts))
		s.runAll(never, 1, "unchanged", "--limit", names[0]) // the snapshot is made once, whatever the size of the fleet
		m.compiled.Store(0)
		costs = append(costs, s.runAll(time.Second, hosts, "unchanged"))
		if got := m.compiled.Load(); got != int64(hosts) {
			log.Panicf("%d of %d hosts got their own catalog", got, hosts)
		}
	}
	table.Heading(fmt.Sprintf("Simulated hosts with catalogs of %d resources", m.resources.Load()), "Time", "Bastion CPU for each host", "Cores in use", "Peak memory")
	for i, c := range costs {
		fmt.Printf("| %d | %.1f s | %.0f ms | %.2f of %d | %.0f MB |\n", sizes[i], c.wall, 1000*c.cpu/float64(sizes[i]), c.cpu/c.wall, runtime.NumCPU(), c.memory)
	}
	small, large := costs[0], costs[1]
	table.Heading(fmt.Sprintf("bridge, on %d simulated hosts", sizes[1]), "Measured", "At most", "Target")
	table.Target(fmt.Sprint("Time over that of ", sizes[0]), large.wall/small.wall, 12)
	table.Target(fmt.Sprint("CPU over that of ", sizes[0]), large.cpu/small.cpu, 12)
	table.Target("Share of the cores that it left unused", 1-large.cpu/large.wall/float64(runtime.NumCPU()), 0.15)
}
