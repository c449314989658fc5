// Command shared measures what shared data costs the bastion, for a fleet of simulated
// hosts and for a tenth of it, when every host asks about all the others.
package main

import (
	_ "embed"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"bridge/lab"
	"bridge/lab/bench/simulated"
	"bridge/lab/bench/table"
)

var (
	binary = flag.String("bridge", "bin/bridge", "the binary to measure")
	hosts  = flag.Int("hosts", 2000, "the size of the larger fleet for Puppet; Salt's is three quarters of it")
	only   = flag.String("only", "", "a regexp that chooses among the rows")
	rounds = flag.Int("rounds", 5, "idle runs of each fleet, of which the median counts")

	//go:embed compiler.rb
	compiler string
)

const bridgeConfig = `inventory: {sources: [hosts]}
ssh: {identity_file: lab/key, known_hosts: lab/known_hosts}
state_dir: state
log_dir: logs
playbooks: [site.yaml]
`

func main() {
	flag.Parse()
	log.SetFlags(log.Ltime)
	if *hosts < 20 || *rounds < 1 {
		log.Fatal("-hosts must be at least 20, and -rounds at least 1")
	}
	check(lab.Enter())
	*binary = must(filepath.Abs(*binary))
	dir := must(os.MkdirTemp("/tmp", "bridge-bench-"))
	defer os.RemoveAll(dir)
	check(os.Chmod(dir, 0o755)) // the compiler runs as another user
	write(dir, map[string]string{"bin/compiler.rb": compiler, "bin/puppet": "#!/usr/bin/ruby " + dir + "/bin/compiler.rb\n"})

	var current atomic.Pointer[kind]
	server := must(simulated.Start(func(host int, ask func(string) string) (string, string) { return current.Load().job(host, ask) }))
	defer server.Close()

	table.Heading("What every host asks", "Hosts", "CPU of a run that applies all", "CPU of an idle `run-all --changed`", "Idle, over the smaller fleet's", "At most 12")
	for i, k := range kinds() {
		if !regexp.MustCompile(*only).MatchString(k.name) {
			continue
		}
		current.Store(&k)
		var all, idle [2]float64
		for j, size := range []int{k.hosts / 10, k.hosts / 10 * 10} {
			s := site{filepath.Join(dir, fmt.Sprint(i, "-", size)), dir + "/bin", size}
			must(server.WriteSite(s.dir, size))
			write(s.dir, k.files)
			all[j], idle[j] = s.measure()
		}
		fmt.Printf("| %s | %d and %d | %.2f and %.2f s | %.2f and %.2f s | %.1f | %s |\n", k.name, k.hosts/10, k.hosts/10*10, all[0], all[1], idle[0], idle[1],
			idle[1]/idle[0], table.Verdict(idle[1] <= 12*idle[0]))
	}
}

// A site has a folder, another that holds the stand-in for Puppet, and some hosts.
type site struct {
	dir, bin string
	hosts    int
}

// measure returns the CPU seconds of a run that applies every host, and of one that applies none.
func (s site) measure() (all, idle float64) {
	applying.Store(false)
	s.run("", "facts", "--refresh", "all", "role")
	applying.Store(true)
	all = s.run("unchanged", "run-all", "--forks", "20")
	var idles []float64
	for range *rounds {
		idles = append(idles, s.run("skipped", "run-all", "--changed"))
	}
	slices.Sort(idles)
	return all, idles[len(idles)/2]
}

// run returns the CPU seconds of a command. Unless status is "", every host must end with it.
func (s site) run(status string, args ...string) float64 {
	cmd := exec.Command(*binary, append([]string{"--config", "bridge.yaml"}, args...)...)
	cmd.Dir, cmd.Env = s.dir, []string{"PATH=" + s.bin + ":" + lab.Tools + "/salt/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" + s.dir, "LC_ALL=C.UTF-8"}
	output, err := cmd.CombinedOutput()
	if err != nil || status != "" && !strings.Contains(string(output), fmt.Sprintf(" %d %s", s.hosts, status)) {
		log.Panicf("bridge %s did not end with %d %s: %v\n%s", args, s.hosts, status, err, output[max(0, len(output)-4000):])
	}
	cpu := (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	log.Printf("%s, %d hosts: %.2f s of CPU", args, s.hosts, cpu)
	return cpu
}

func write(dir string, files map[string]string) {
	for name, text := range files {
		check(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		check(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755))
	}
}

// check panics, so that main still removes its folder.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
