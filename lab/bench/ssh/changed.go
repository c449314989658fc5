package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"bridge/lab"
	"bridge/lab/bench/table"
)

// roles are five classes, each with a few dozen resources from Debian's modules.
var roles = []string{
	`range(1, 20).each |$n| { file { "/etc/vhost${n}": content => epp('role/vhost.epp', {'n' => $n, 'owner' => lookup('owner')}) } }`,
	`concat { '/etc/users': } range(1, 20).each |$n| { concat::fragment { "user${n}": target => '/etc/users', content => "${n}\n" } }`,
	`file { '/etc/tuning': ensure => file } range(1, 20).each |$n| { file_line { "line${n}": path => '/etc/tuning', line => "option${n}=on" } }`,
	`file { '/etc/copied': source => 'puppet:///modules/role/conf.d', recurse => true, ensure => directory }`,
	`range(1, 20).each |$n| { sshkey { "peer${n}": type => 'ssh-ed25519', key => "AAAA${n}" } }`,
}

func writeRoles(b *bench) {
	for _, module := range []string{"stdlib", "concat", "ntp", "haproxy", "sshkeys-core"} {
		from := os.DirFS(lab.Modules + "/puppetlabs-" + module)
		check(os.CopyFS(filepath.Join(b.dir, "code/modules", strings.ReplaceAll(module, "-", "_")), from))
	}
	site := "include ntp\nfile { '/etc/motd': content => lookup('owner') }\n"
	for i, body := range roles {
		write(b.dir, fmt.Sprintf("code/modules/role/manifests/r%d.pp", i), fmt.Sprintf("class role::r%d { %s }\n", i, body))
	}
	for i, h := range b.Hosts() {
		site += fmt.Sprintf("node '%s' { include role::r%d }\n", h.Name, i%len(roles))
	}
	for i := range 20 {
		write(b.dir, fmt.Sprint("code/modules/role/files/conf.d/", i), fmt.Sprintln("setting", i))
	}
	write(b.dir, "code/manifests/site.pp", site)
	write(b.dir, "code/modules/role/templates/vhost.epp", "site <%= $n %> of <%= $owner %>\n")
	write(b.dir, "code/hiera.yaml", `{version: 5, hierarchy: [{name: all, paths: ["nodes/%{trusted.certname}.yaml", common.yaml]}]}`)
	write(b.dir, "code/data/common.yaml", "owner: ops\nntp::package_manage: false\nntp::service_manage: false\n")
	time.Sleep(1500 * time.Millisecond) // as in writeCode
}

// run runs bridge, and checks that its output has a text.
func (b *bench) run(want string, args ...string) sample {
	s := measure(b.dir, []string{"PATH=" + lab.Tools + "/salt/bin:/usr/bin:/bin"}, append([]string{*bin + "/bridge", "--config", "bridge.yaml"}, args...)...)
	if !strings.Contains(s.output, want) {
		check(fmt.Errorf("no %q in:\n%s", want, s.output))
	}
	return s
}

func (b *bench) logins() (count int) {
	for _, h := range b.Hosts() {
		count += h.Connections()
	}
	return count
}

// changed times --changed beside a full run and the floor, all with real Puppet.
func changed(dir string) {
	b := newFleet(dir, 20)
	defer b.Down()
	writeRoles(b)
	b.run("20 changed", "run-all")
	for _, h := range b.Hosts() {
		check(os.CopyFS(h.Path("/opt/production"), os.DirFS(filepath.Join(dir, "code"))))
	}

	var logins int // of the runs in which nothing changed
	tools := []tool{
		{name: "floor: a bare login that runs Puppet on each host", rounds: 3, run: func() sample {
			return b.floor("puppet apply --color=false --environmentpath=/opt --certname=$(hostname) /opt/production/manifests/site.pp")
		}},
		{name: "`run-all`", rounds: 3, run: func() sample { return b.run("20 unchanged", "run-all") }},
		{name: "`run-all --changed`, one host's data changed", rounds: 5, run: func() sample {
			b.edits++
			for _, code := range []string{filepath.Join(dir, "code"), b.Hosts()[0].Path("/opt/production")} { // or the floor would undo the edit
				write(code, "data/nodes/host00.yaml", fmt.Sprintln("owner: team", b.edits))
			}
			return b.run("1 changed, 19 skipped", "run-all", "--changed")
		}},
		{name: "`run-all --changed`, nothing changed", rounds: *rounds, run: func() sample {
			time.Sleep(1500 * time.Millisecond)         // as in writeCode
			b.run("20 skipped", "run-all", "--changed") // this run packs the last edit for good
			before := b.logins()
			s := b.run("20 skipped", "run-all", "--changed")
			logins += b.logins() - before
			return s
		}},
	}
	costs := alternate(*rounds, tools, b.time)
	table.Heading("Real Puppet, 20 hosts in 5 roles", "Time", "Bastion CPU")
	for _, t := range tools {
		fmt.Printf("| %s | %.2f s | %.2f s |\n", t.name, costs[t.name].wall, costs[t.name].cpu)
	}
	floor, full, one, none := costs[tools[0].name], costs[tools[1].name], costs[tools[2].name], costs[tools[3].name]

	table.Heading("bridge, with real Puppet on 20 hosts", "Measured", "At most", "Target")
	table.Target("A full run, time over the floor's", full.wall/floor.wall, 1.1)
	table.Target("One host's data changed, time over the full run's", one.wall/full.wall, 1.0/8)
	table.Target("One host's data changed, time over the floor's", one.wall/floor.wall, 1)
	table.Target("Nothing changed, time over the full run's", none.wall/full.wall, 1.0/100)
	table.Target("Nothing changed, logins", float64(logins), 0)
}

// counting is a script that wraps an engine, and writes down its CPU time.
// While /tmp/untraced exists, it first runs a command that turns the recording of inputs off.
const counting = `#!/bin/bash
[ -e /tmp/untraced ] && %s
TIMEFORMAT='%%3U %%3S'
{ time %s "$@" 2>&3; } 3>&2 2>/tmp/cpu
`

// recording compares each engine's CPU time with and without its inputs recorded.
func recording(dir string) {
	b := newFleet(dir, 1)
	defer b.Down()
	writeRoles(b)
	write(dir, "salt/top.sls", "base: {'*': [site]}")
	write(dir, "salt/site.sls", "{% for n in range(20) %}\n/etc/salted{{ n }}: {file.managed: [{source: 'salt://t{{ n }}'}, {template: jinja}]}\n{% endfor %}")
	for n := range 20 {
		write(dir, fmt.Sprint("salt/t", n), "{{ grains.id }}\n")
	}
	programs := b.Hosts()[0].Path("/usr/local/bin")
	check(os.RemoveAll(filepath.Join(programs, "salt-call")))
	write(programs, "puppet", fmt.Sprintf(counting, `echo "def (Bridge::Watch).start; end" >>"$BRIDGE_JOB/lib/bridge/watch.rb"`, "/usr/bin/puppet"))
	write(programs, "salt-call", fmt.Sprintf(counting, ": >/run/bridge/secrets/salt/host/grains/bridge_inputs.py", lab.Tools+"/salt/bin/salt-call"))

	table.Heading("The engine's CPU time with its inputs recorded, over that without", "Measured", "At most", "Target")
	for _, engine := range [][2]string{{"Puppet", "puppet: {code: code}"}, {"Salt", "salt: {file_roots: [salt]}"}} {
		write(dir, "bridge.yaml", strings.Replace(bridgeConfig, "puppet: {code: code}", engine[1], 1))
		b.run("1 changed", "run-all")
		cpu := func(prepare string) float64 {
			b.onHosts(prepare + " /tmp/untraced")
			b.run("1 unchanged", "run-all")
			var user, system float64
			must(fmt.Sscan(string(must(os.ReadFile(b.Hosts()[0].Path("/tmp/cpu")))), &user, &system))
			return user + system
		}
		var ratios []float64
		for range *rounds {
			ratios = append(ratios, cpu("rm -f")/cpu("touch"))
		}
		slices.Sort(ratios)
		table.Target(engine[0], ratios[len(ratios)/2], 1.05)
	}
}
