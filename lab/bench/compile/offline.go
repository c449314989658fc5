package main

import (
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/record"
	"bridge/lab/bench/simulated"
	"bridge/lab/bench/table"
)

const roles = 5

// topic makes a branch that changes a template, a source file and a value for all roles, and the resources of two.
const topic = `git init -qb main; git add -A; git -c user.name=bench -c user.email=bench@example.org commit -qm main
cp -a . ../main; git checkout -qb topic
echo 'backlog = 128' >>modules/profile/templates/app.conf.epp
sed -i s/4096/8192/ modules/profile/files/limits.conf
sed -i 's/workers: 4/workers: 6/' data/common.yaml
sed -i 's/apps => 5 /apps => 6 /; s/apps => 9 /apps => 8 /' manifests/site.pp
git -c user.name=bench -c user.email=bench@example.org commit -qam topic
cp -a . ../topic; git checkout -q main`

// offline plans one branch with bridge and with octocatalog-diff, which must name the same resources.
func offline(dir string) {
	m := newModel(filepath.Join(dir, "model"))
	server := must(simulated.Start(m.job))
	defer server.Close()
	s := newSite(filepath.Join(dir, "site"), "lab/key", "lab/known_hosts", unshared, 1)
	names := must(server.WriteSite(string(s), *hosts))
	var manifest strings.Builder
	for i, name := range names {
		fmt.Fprintf(&manifest, "node '%s' { class { 'profile': apps => %d } }\n", name, 5+4*(i%roles))
	}
	check(os.WriteFile(filepath.Join(string(s), "code/manifests/site.pp"), []byte(manifest.String()), 0o644))
	must(s.command("sh", "-ec", "cd code\n"+topic).Output())
	s.runAll(never, len(names), "unchanged")

	var ours, theirs map[string]bool
	costs := alternate(*rounds,
		func() sample { return measure(func() { ours = s.plan() }) },
		func() sample { return measure(func() { theirs = s.octocatalog(m, names) }) })
	if !maps.Equal(ours, theirs) || len(ours) == 0 {
		log.Panicf("only bridge names %q, and only octocatalog-diff %q", without(ours, theirs), without(theirs, ours))
	}
	table.Heading(fmt.Sprintf("%d hosts in %d roles, with %d resources that differ", len(names), roles, len(ours)), "Time", "CPU")
	for i, name := range []string{"`bridge plan --offline`", "octocatalog-diff"} {
		fmt.Printf("| %s | %.1f s | %.1f s |\n", name, costs[i].wall, costs[i].cpu)
	}
	table.Heading("bridge, over octocatalog-diff", "Measured", "At most", "Target")
	table.Target("CPU", costs[0].cpu/costs[1].cpu, 1.0/10)
}

func measure(run func()) sample {
	g := newGroup()
	return g.measure(never, func() { g.adopt(run) })
}

func without(all, others map[string]bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return others[name] })
}

// plan returns "HOST RESOURCE" for each change.
func (s site) plan() map[string]bool {
	var run record.Run
	check(json.Unmarshal(must(s.command(*bin+"/bridge", "--config", "bridge.yaml", "plan", "--offline", "--ref", "topic", "--json").Output()), &run))
	named := map[string]bool{}
	for _, h := range run.Hosts {
		for _, r := range h.Resources {
			named[h.Host+" "+r.Name] = true
		}
	}
	return named
}

// octocatalog is like plan. It is given both trees ready, which spares it git.
func (s site) octocatalog(m *model, hosts []string) map[string]bool {
	named := map[string]bool{}
	for _, host := range hosts {
		var asked struct{ Facts map[string]any }
		check(json.Unmarshal([]byte(strings.ReplaceAll(m.question, m.name, host)), &asked))
		asked.Facts["clientcert"] = host
		facts := filepath.Join(string(s), "facts.json")
		check(os.WriteFile(facts, must(json.Marshal(asked.Facts)), 0o644))
		cmd := s.command("octocatalog-diff", "-n", host, "--fact-file", facts, "--puppet-binary", "/usr/bin/puppet", "--output-format", "json",
			"--bootstrapped-from-dir", string(s)+"/main", "--bootstrapped-to-dir", string(s)+"/topic", "--no-hiera-config", "--quiet")
		var said strings.Builder
		cmd.Stderr = &said
		text, err := cmd.Output() // it exits 2 if anything differs
		var found struct {
			Diff []struct{ Type, Title string }
		}
		if json.Unmarshal(text, &found) != nil {
			log.Panicf("octocatalog-diff: %v: %s", err, &said)
		}
		for _, d := range found.Diff {
			named[fmt.Sprintf("%s %s[%s]", host, d.Type, d.Title)] = true
		}
	}
	return named
}
