package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"bridge/lab"
	"bridge/lab/bench/table"
)

const (
	roundTrip = 50 * time.Millisecond
	files     = 5000
	// instantPuppet ends at once, with the least report that counts as a success.
	instantPuppet = `#!/bin/sh
for arg; do case $arg in --lastrunreport=*) echo 'status: unchanged' >"${arg#*=}" ;; esac; done
`
	apply        = "puppet apply --color=false /opt/code/manifests/site.pp"
	bridgeConfig = `inventory: {sources: [hosts], emergency: emergency}
ssh: {identity_file: lab/key, known_hosts: lab/known_hosts}
secrets: {dir: secrets}
puppet: {code: code}
state_dir: state
log_dir: logs
`
	ansiblePlay = `- hosts: all
  gather_facts: false
  tasks:
    - file: {path: "/run/secrets/{{ item }}", state: directory, mode: "0700"}
      loop: [host_vars, group_vars]
    - copy: {src: "secrets/{{ item }}", dest: "/run/secrets/{{ item }}", mode: "0600"}
      loop: ["host_vars/{{ inventory_hostname }}.yaml", group_vars/all.yaml]
    - ansible.posix.synchronize: {src: code/, dest: /opt/code, delete: true, use_ssh_args: true}
    - command: ` + apply + "\n"
)

// A bench is a fleet and a site for every tool.
type bench struct {
	*lab.Fleet
	dir   string
	edits int
	runs  int
}

// A tool is one of the programs that are compared. It runs in at most so many rounds,
// and has no folder on hosts if it ships no code.
type tool struct {
	name, folder string
	rounds       int
	run          func() sample
}

// newFleet starts hosts, and writes a site for them that has no code yet.
func newFleet(dir string, hosts int) *bench {
	var names []string
	for i := range hosts {
		names = append(names, fmt.Sprintf("host%02d", i))
	}
	b := &bench{Fleet: must(lab.Up(filepath.Join(dir, "lab"), roundTrip, names...)), dir: dir}
	inventory := ""
	for _, h := range b.Hosts() {
		inventory += fmt.Sprintf("%s ansible_host=%s\n", h.Name, h.Address)
	}
	write(dir, "hosts", inventory)
	writeSite(dir, names)
	return b
}

func newBench(dir string, hosts int) *bench {
	b := newFleet(dir, hosts)
	writeCode(dir)
	write(dir, "play.yaml", ansiblePlay)
	return b
}

// writeCode writes about 20 MB of seeded text that compresses as source code does.
func writeCode(dir string) {
	random := rand.New(rand.NewPCG(1, 2))
	words := rand.NewZipf(random, 1.2, 2, 20000)
	for i := range files - 1 {
		var text strings.Builder
		for size := 200 + random.IntN(7600); text.Len() < size; {
			fmt.Fprintf(&text, "  key_%x => 'value/%x',\n", words.Uint64()*7919, words.Uint64()*104729)
		}
		write(dir, codeFile(i), text.String())
	}
	write(dir, "code/manifests/site.pp", "file { '/etc/motd': content => 'hello' }\n")
	time.Sleep(1500 * time.Millisecond) // bridge reads a file again if it was written just before a run
}

func codeFile(i int) string { return fmt.Sprintf("code/modules/m%d/files/d%d/f%d", i%100, i/100%5, i) }

func writeSite(dir string, names []string) {
	random := rand.New(rand.NewPCG(1, 2))
	write(dir, "secrets/group_vars/all.yaml", "shared_password: example-shared-password\n")
	for _, name := range names {
		write(dir, "secrets/host_vars/"+name+".yaml", fmt.Sprintf("password: %x\n", random.Uint64()))
	}
	write(dir, "emergency", "[disabled]\n")
	write(dir, "bridge.yaml", bridgeConfig)
}

func (b *bench) addresses() (addresses []string) {
	for _, h := range b.Hosts() {
		addresses = append(addresses, h.Address)
	}
	return addresses
}

func (b *bench) floor(command string) sample {
	return measure(b.dir, nil, append([]string{*bin + "/floor", b.Key, b.KnownHosts, command}, b.addresses()...)...)
}

func (b *bench) tools() []tool {
	ssh := fmt.Sprintf("-F /dev/null -i %s -o UserKnownHostsFile=%s -o BatchMode=yes", b.Key, b.KnownHosts)
	play := func(strategy string) func() sample {
		return func() sample {
			b.runs++ // as under a timer, no connection is left from the run before
			plugins := must(filepath.Glob(lab.Tools + "/mitogen/lib/*/site-packages/ansible_mitogen/plugins/strategy"))
			return measure(b.dir, []string{
				"ANSIBLE_STRATEGY=" + strategy, "ANSIBLE_STRATEGY_PLUGINS=" + strings.Join(plugins, ":"), "ANSIBLE_PIPELINING=1",
				"ANSIBLE_PYTHON_INTERPRETER=/usr/bin/python3",
				fmt.Sprintf("ANSIBLE_SSH_ARGS=%s -o ControlMaster=auto -o ControlPersist=60s -o ControlPath=%s/%d-%%h", ssh, b.dir, b.runs),
			}, "ansible-playbook", "-i", "hosts", "-f", "50", "-u", "root", "play.yaml")
		}
	}
	tools := []tool{
		{"bridge", "/var/cache/bridge", *rounds, func() sample { return measure(b.dir, nil, *bin+"/bridge", "--config", "bridge.yaml", "run-all") }},
		{"Ansible", "/opt/code", 1, play("free")},
		{"Ansible with Mitogen", "/opt/code", 1, play("mitogen_free")},
		{"pdsh", "", *rounds, func() sample {
			return measure(b.dir, []string{"PDSH_SSH_ARGS_APPEND=" + ssh}, "pdsh", "-S", "-R", "ssh", "-l", "root", "-f", "50", "-w", strings.Join(b.addresses(), ","), apply)
		}},
		{"floor", "", *rounds, func() sample { return b.floor(apply) }},
	}
	if !*ansible {
		return append(tools[:1], tools[3:]...)
	}
	return tools
}

// alternate gives each tool one run in each round, so that all meet the same changes in
// the machine's speed, and starts each round with another tool. It returns their median costs.
func alternate(rounds int, tools []tool, run func(tool) sample) map[string]sample {
	samples := map[string][]sample{}
	for round := range rounds {
		for i := range tools {
			if t := tools[(round+i)%len(tools)]; round < t.rounds {
				samples[t.name] = append(samples[t.name], run(t))
			}
		}
	}
	medians := map[string]sample{}
	for _, t := range tools {
		s := median(samples[t.name])
		log.Printf("%s: %.2f s, %.3f s of CPU", t.name, s.wall, s.cpu)
		medians[t.name] = s
	}
	return medians
}

// time runs a tool once, and counts what it sends.
func (b *bench) time(t tool) sample {
	syscall.Sync()
	before := b.Link.Sent.Load()
	s := t.run()
	s.sent = float64(b.Link.Sent.Load()-before) / 1000 / float64(len(b.Hosts()))
	return s
}

func (b *bench) onHosts(script string) {
	for _, h := range b.Hosts() {
		check(h.Command(script).Run())
	}
}

func (b *bench) edit() {
	b.edits++
	write(b.dir, "code/modules/m1/files/d0/f1", fmt.Sprintln("edit", b.edits))
}

func peers(dir string) {
	b := newBench(dir, 20)
	defer b.Down()
	for _, h := range b.Hosts() {
		write(h.Path("/usr/local/bin"), "puppet", instantPuppet)
	}
	tools := b.tools()
	shippers := slices.DeleteFunc(slices.Clone(tools), func(t tool) bool { return t.folder == "" })
	first := alternate(3, shippers, func(t tool) sample {
		b.onHosts("rm -rf " + t.folder)
		if t.name == "bridge" {
			check(os.RemoveAll(filepath.Join(dir, "state")))
		}
		return b.time(t)
	})
	same := alternate(*rounds, tools, b.time)
	floor := tools[len(tools)-1]
	edited := alternate(*rounds, append(shippers, floor), func(t tool) sample {
		if t.folder == "" {
			return b.time(t)
		}
		b.edit()
		s := b.time(t)
		// What was timed must have done the work.
		b.onHosts(fmt.Sprintf(`test "$(find %s -path '*/m1/files/d0/f1' -exec cat {} +)" = 'edit %d'`, t.folder, b.edits))
		return s
	})

	table.Heading("Tool", "Nothing changed", "Its bastion CPU", "Its bytes sent to a host", "One file changed", "First run")
	for _, t := range tools {
		s, shipping := same[t.name], "| | "
		if t.folder != "" {
			shipping = fmt.Sprintf("| %.2f s | %.1f s ", edited[t.name].wall, first[t.name].wall)
		}
		fmt.Printf("| %s | %.2f s | %.2f s | %.1f kB %s|\n", t.name, s.wall, s.cpu, s.sent, shipping)
	}
	table.Heading("bridge", "Measured", "At most", "Target")
	table.Target("Nothing changed, time over the floor's", same["bridge"].wall/same["floor"].wall, 1.5)
	table.Target("Nothing changed, bastion CPU over the floor's", same["bridge"].cpu/same["floor"].cpu, 2.5)
	table.Target("Nothing changed, time over pdsh's", same["bridge"].wall/same["pdsh"].wall, 1)
	table.Target("Nothing changed, kB sent to a host", same["bridge"].sent, 8)
	table.Target("One file changed, time over the floor's", edited["bridge"].wall/edited["floor"].wall, 3)
	if *ansible {
		table.Target("Nothing changed, CPU over Ansible's", same["bridge"].cpu/same["Ansible"].cpu, 0.01)
		table.Target("First run, time over Ansible's", first["bridge"].wall/first["Ansible"].wall, 0.2)
	}
}

func realPuppet(dir string) {
	b := newBench(dir, 4)
	defer b.Down()
	tools := b.tools()
	tools[0].run()
	b.onHosts("cp -a /var/cache/bridge/puppet/tree/code /opt/code")
	for _, t := range tools {
		if t.folder == "/opt/code" {
			t.run() // so that the timed run has nothing to change
		}
	}
	costs := alternate(min(*rounds, 5), tools, b.time)
	table.Heading("Tool, with real Puppet on 4 hosts", "Nothing changed", "Its bastion CPU")
	for _, t := range tools {
		fmt.Printf("| %s | %.1f s | %.2f s |\n", t.name, costs[t.name].wall, costs[t.name].cpu)
	}
	table.Heading("bridge, with real Puppet on 4 hosts", "Measured", "At most", "Target")
	table.Target("Time over the floor's", costs["bridge"].wall/costs["floor"].wall, 1.1)
}
