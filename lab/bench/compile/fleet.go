package main

import (
	"fmt"
	"log"
	"path/filepath"
	"time"

	"github.com/sourcegraph/conc/iter"

	"bridge/lab"
	"bridge/lab/bench/table"
	"bridge/lab/master"
)

// A fleet is hosts that both bridge and a Puppet Server keep in the same state, from the same code.
type fleet struct {
	*lab.Fleet
	dir       string
	agents    []*lab.Host
	site      site
	server    *master.Puppet
	servers   group // Puppet Server, PuppetDB and PostgreSQL
	first     group // the first agent's host
	resources int
}

func newFleet(dir string) *fleet {
	f := &fleet{Fleet: must(lab.Up(filepath.Join(dir, "lab"), 0, "puppet.example.org")), dir: dir, servers: newGroup(), first: newGroup()}
	f.first.adopt(func() { f.agents = append(f.agents, f.add("host00")) })
	for i := 1; i < *hosts; i++ {
		f.agents = append(f.agents, f.add(fmt.Sprintf("host%02d", i)))
	}
	log.Print("installing Puppet Server")
	h := f.Hosts()[0]
	writeCode(h.Path(master.PuppetCode+"/environments/production"), *apps)
	// By default it would read and parse the code again for each catalog.
	f.servers.adopt(func() {
		f.server = must(master.StartPuppet(h, map[string]string{"environment_timeout": "unlimited"}))
	})
	iter.ForEach(f.agents, func(h **lab.Host) { check(f.server.Enrol(*h, "bench")) })

	log.Print("converging the hosts")
	f.site = labSite(filepath.Join(dir, "bastion"), f.Fleet, f.agents, "compile: bastion", *apps)
	f.site.runAll(often, len(f.agents), "changed")
	f.runAgents(f.agents) // they fetch the plugins
	f.resources = resources([]byte(must(f.agents[0].Run("cat /var/cache/puppet/client_data/catalog/*.json"))))
	return f
}

func (f *fleet) add(name string) *lab.Host {
	h := must(f.Add(name + ".example.org"))
	check(f.Trust(h))
	return h
}

// runAgents runs agents at once, as bridge does its hosts. It fails if one changes anything,
// which shows that the server's catalog agrees with bridge's.
func (f *fleet) runAgents(hosts []*lab.Host) {
	iter.Iterator[*lab.Host]{MaxGoroutines: len(hosts)}.ForEach(hosts, func(h **lab.Host) { must((*h).Run(agent)) })
	check(f.server.Settle())
}

const agent = "puppet agent --onetime --no-daemonize --no-splay --no-usecacheonfailure --detailed-exitcodes --logdest console --color=false"

// measureServers leaves out the time of Java's JIT compiler, which a server that has run for days no longer spends.
func (f *fleet) measureServers(run func()) sample {
	before := f.servers.jit()
	cost := f.servers.measure(time.Second, run) // their memory hardly moves
	jit := f.servers.jit() - before
	cost.cpu -= jit
	log.Printf("the servers: %.1f s, %.2f s of CPU and %.2f s more for the JIT, and %.0f MB", cost.wall, cost.cpu, jit, cost.memory)
	return cost
}

// compareBastions measures the bastion and the servers while no host has anything to change.
func (f *fleet) compareBastions() {
	warmed := f.warm()
	costs := alternate(*rounds,
		func() sample { return f.site.runAll(often, len(f.agents), "unchanged") },
		func() sample { return f.measureServers(func() { f.runAgents(f.agents) }) })
	table.Heading(fmt.Sprintf("%d hosts with catalogs of %d resources", len(f.agents), f.resources), "Time", "CPU for each host", "Peak memory")
	for i, name := range []string{"bridge and its compilers", "Puppet Server, PuppetDB and PostgreSQL, without Java's JIT"} {
		fmt.Printf("| %s | %.1f s | %.0f ms | %.0f MB |\n", name, costs[i].wall, 1000*costs[i].cpu/float64(len(f.agents)), costs[i].memory)
	}
	fmt.Printf("\n%s\n", warmed)
	table.Heading("The bastion, over the servers", "Measured", "At most", "Target")
	table.Target("CPU for each host", costs[0].cpu/costs[1].cpu, 1.0/2)
	table.Target("Peak memory", costs[0].memory/costs[1].memory, 1.0/5)
}

// compareHosts measures all that runs on one host, with its sshd.
func (f *fleet) compareHosts() {
	// A host keeps one tree of code, so one that changed between the places would fetch it each time.
	var twin *lab.Host
	twins := newGroup()
	twins.adopt(func() { twin = f.add("twin00") })
	onHost := labSite(filepath.Join(f.dir, "host"), f.Fleet, []*lab.Host{twin}, "compile: host", *apps)
	onHost.runAll(never, 1, "changed")

	h := f.agents[0]
	costs := alternate(*hostRounds,
		func() sample {
			return f.first.measure(never, func() { f.site.runAll(never, 1, "unchanged", "--limit", h.Name) })
		},
		func() sample { return twins.measure(never, func() { onHost.runAll(never, 1, "unchanged") }) },
		func() sample { return f.first.measure(never, func() { f.first.adopt(func() { must(h.Run(agent)) }) }) })
	table.Heading(fmt.Sprintf("One host with a catalog of %d resources", f.resources), "Time", "Its CPU")
	for i, name := range []string{"compile: bastion", "compile: host", "puppet agent --onetime"} {
		fmt.Printf("| `%s` | %.1f s | %.2f s |\n", name, costs[i].wall, costs[i].cpu)
	}
	table.Heading("A host's CPU with `compile: bastion`", "Measured", "Less than", "Target")
	table.Below("Over that with `compile: host`", costs[0].cpu/costs[1].cpu, 1)
	table.Below("Over that of `puppet agent --onetime`", costs[0].cpu/costs[2].cpu, 1)
}
