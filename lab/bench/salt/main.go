// Command salt measures what a highstate costs the bastion, with bridge and with
// salt-ssh, on one lab fleet and the same states and pillar. It then measures
// test.ping beside a master too, and the rendering of a larger fleet's pillar.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"bridge/lab"
)

const (
	target = 0.1 // bridge's CPU over salt-ssh's
	states = `{% for n in range(20) %}
/etc/bench/{{ n }}.conf:
  file.managed:
    - source: salt://app/app.conf
    - template: jinja
    - makedirs: true
    - context: {n: {{ n }}}
{% endfor %}
`
	pillar = `app:
  name: {{ grains.id }}
  family: {{ grains.os_family }}
  ports:
{% for n in range(20) %}
    - {{ 8000 + n }}
{% endfor %}
`
	bridgeConfig = `inventory: {sources: [hosts]}
ssh: {identity_file: lab/key, known_hosts: lab/known_hosts}
salt: {file_roots: [salt], pillar_roots: [pillar]}
state_dir: state
log_dir: logs
`
	// The id spares salt-ssh a lookup of this machine's name.
	masterConfig = `id: bastion
root_dir: DIR/root
file_roots: {base: [DIR/salt]}
pillar_roots: {base: [DIR/pillar]}
ssh_priv: DIR/lab/key
ssh_options: [UserKnownHostsFile=DIR/lab/known_hosts]
ssh_minion_opts: {enable_fqdns_grains: false, metadata_server_grains: false}
`
)

func main() {
	bin := flag.String("bin", "bin", "the folder that holds bridge")
	hosts := flag.Int("hosts", 10, "the size of the fleet; 0 leaves out the highstates")
	rounds := flag.Int("rounds", 3, "runs of each tool with nothing to change, of which the median counts")
	pillars := flag.Int("pillars", 500, "the number of hosts whose pillar is rendered; 0 leaves that out")
	pinged := flag.Int("pinged", 3, "the number of hosts that answer test.ping; 0 leaves that out")
	flag.Parse()
	log.SetFlags(0)
	if err := run(*bin, *hosts, *pinged, *pillars, *rounds); err != nil {
		log.Fatal(err)
	}
}

// A sample is the cost of one run. CPU includes the children that the tool waits
// for: bridge's renderer, and salt-ssh's workers and their ssh.
type sample struct{ wall, cpu time.Duration }

func run(bin string, hosts, pinged, pillars, rounds int) error {
	if err := lab.Enter(); err != nil {
		return err
	}
	bridge, err := filepath.Abs(filepath.Join(bin, "bridge"))
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("/tmp", "bridge-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if hosts > 0 {
		if err := highstates(dir, bridge, hosts, rounds); err != nil {
			return err
		}
	}
	if pinged > 0 {
		if err := pings(filepath.Join(dir, "pings"), bridge, pinged, rounds); err != nil {
			return err
		}
	}
	if pillars == 0 {
		return nil
	}
	return renderPillars(filepath.Join(dir, "pillars"), bridge, pillars, rounds)
}

func highstates(dir, bridge string, hosts, rounds int) error {
	fleet, err := startSite(dir, hosts)
	if err != nil {
		return err
	}
	defer fleet.Down()

	ourFirst, ours, err := measure(dir, fleet, rounds, bridge, "--config", "bridge.yaml", "run-all")
	if err != nil {
		return err
	}
	theirFirst, theirs, err := measure(dir, fleet, rounds, lab.Tools+"/salt/bin/salt-ssh", "--config-dir", dir+"/master", "*", "state.apply")
	if err != nil {
		return err
	}
	fmt.Printf("| Highstate on %d hosts | bridge | Its bastion CPU | salt-ssh | Its bastion CPU | CPU over salt-ssh's | At most | Target |\n", hosts)
	fmt.Println(strings.Repeat("|---", 8) + "|")
	row("First run", ourFirst, theirFirst)
	row("Nothing changed", ours, theirs)
	fmt.Println()
	return nil
}

func row(name string, ours, theirs sample) {
	ratio := ours.cpu.Seconds() / theirs.cpu.Seconds()
	fmt.Printf("| %s | %.1f s | %.2f s | %.1f s | %.2f s | %.3f | %g | %s |\n", name, ours.wall.Seconds(), ours.cpu.Seconds(),
		theirs.wall.Seconds(), theirs.cpu.Seconds(), ratio, target, map[bool]string{true: "met", false: "**missed**"}[ratio <= target])
}

// startSite starts a fleet, and writes a site for both bridge and salt-ssh.
func startSite(dir string, hosts int) (*lab.Fleet, error) {
	var names []string
	for i := range hosts {
		names = append(names, fmt.Sprintf("host%02d", i))
	}
	fleet, err := lab.Up(filepath.Join(dir, "lab"), 0, names...)
	if err != nil {
		return nil, err
	}
	if err := writeSite(dir, fleet); err != nil {
		fleet.Down()
		return nil, err
	}
	return fleet, nil
}

func writeSite(dir string, fleet *lab.Fleet) error {
	files := map[string]string{
		"bridge.yaml":       bridgeConfig,
		"master/master":     strings.ReplaceAll(masterConfig, "DIR", dir),
		"salt/top.sls":      "base: {'*': [app]}\n",
		"salt/app/init.sls": states,
		"salt/app/app.conf": "{{ pillar.app.name }} {{ pillar.app.ports[n] }}\n",
		"pillar/top.sls":    "base: {'*': [app]}\n",
		"pillar/app.sls":    pillar,
	}
	for _, h := range fleet.Hosts() {
		files["hosts"] += fmt.Sprintf("%s ansible_host=%s\n", h.Name, h.Address)
		files["master/roster"] += fmt.Sprintf("%s: {host: %s, user: root}\n", h.Name, h.Address)
	}
	return writeFiles(dir, files)
}

func writeFiles(dir string, files map[string]string) (err error) {
	for name, text := range files {
		file := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(text), 0o644))
	}
	return err
}

// measure returns the cost of a tool's first run, and the median of later ones.
// It checks that the tool did the work, and then undoes it for the next.
func measure(dir string, fleet *lab.Fleet, rounds int, args ...string) (first, later sample, err error) {
	var samples []sample
	for range 1 + max(rounds, 1) {
		cost, _, err := timed(dir, nil, args...)
		if err != nil {
			return first, later, err
		}
		samples = append(samples, cost)
	}
	for _, h := range fleet.Hosts() {
		out, _ := h.Command("cat /etc/bench/19.conf && rm -r /etc/bench").Output()
		if string(out) != h.Name+" 8019\n" {
			return first, later, fmt.Errorf("%s left %q on %s", args[0], out, h.Name)
		}
	}
	return samples[0], median(samples[1:]), nil
}

// timed runs a command, and returns its cost and its output.
func timed(dir string, env []string, args ...string) (sample, string, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, append([]string{"PATH=" + lab.Tools + "/salt/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" + dir, "LC_ALL=C.UTF-8"}, env...)
	start := time.Now()
	out, err := cmd.CombinedOutput()
	if err != nil {
		return sample{}, "", fmt.Errorf("%s: %w\n%s", args[0], err, out[max(0, len(out)-4000):])
	}
	return sample{time.Since(start), cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()}, string(out), nil
}

func median(samples []sample) sample {
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.cpu, b.cpu) })
	return samples[len(samples)/2]
}
