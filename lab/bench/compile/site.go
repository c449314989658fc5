package main

import (
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"bridge/lab"
)

//go:embed code
var code embed.FS

const bridgeConfig = `inventory: {sources: [hosts]}
ssh: {identity_file: %s, known_hosts: %s}
puppet: {code: code, %s}
state_dir: state
log_dir: logs
`

// A site is the folder of a bridge.yaml.
type site string

// writeCode writes an environment in which each host has some applications.
func writeCode(dir string, apps int) {
	check(os.CopyFS(dir, must(fs.Sub(code, "code"))))
	for _, module := range []string{"concat", "haproxy", "ntp", "sshkeys-core", "stdlib"} {
		module = "puppetlabs-" + module
		check(os.CopyFS(filepath.Join(dir, "modules", lab.ModuleName(module)), os.DirFS(lab.Modules+"/"+module)))
	}
	check(os.WriteFile(filepath.Join(dir, "data/size.yaml"), fmt.Appendln(nil, "profile::apps:", apps), 0o644))
}

// newSite writes all of a site but its inventory. The settings go under puppet.
func newSite(dir, key, knownHosts, settings string, apps int) site {
	writeCode(filepath.Join(dir, "code"), apps)
	check(os.WriteFile(filepath.Join(dir, "bridge.yaml"), fmt.Appendf(nil, bridgeConfig, key, knownHosts, settings), 0o644))
	time.Sleep(1500 * time.Millisecond) // bridge reads a file again if it was written just before a run
	return site(dir)
}

func labSite(dir string, fleet *lab.Fleet, hosts []*lab.Host, settings string, apps int) site {
	s, inventory := newSite(dir, fleet.Key, fleet.KnownHosts, settings, apps), ""
	for _, h := range hosts {
		inventory += fmt.Sprintf("%s ansible_host=%s\n", h.Name, h.Address)
	}
	check(os.WriteFile(filepath.Join(dir, "hosts"), []byte(inventory), 0o644))
	return s
}

func (s site) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = string(s), []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" + string(s), "LC_ALL=C.UTF-8"}
	return cmd
}

// runAll measures bridge with all that it starts, and checks that some hosts end with a status.
func (s site) runAll(interval time.Duration, count int, status string, args ...string) sample {
	var output strings.Builder
	cmd := s.command(*bin+"/bridge", append([]string{"--config", "bridge.yaml", "run-all"}, args...)...)
	cmd.Stdout, cmd.Stderr = &output, &output
	var err error
	g := newGroup()
	cost := g.measure(interval, func() {
		g.adopt(func() { check(cmd.Start()) })
		err = cmd.Wait()
	})
	if want := fmt.Sprintf(" %d %s", count, status); err != nil || !strings.Contains(output.String(), want) {
		log.Panicf("bridge did not end with%s: %v\n%s", want, cmd.ProcessState, output.String()[max(0, output.Len()-4000):])
	}
	log.Printf("bridge, %d %s: %.1f s, %.2f s of CPU, of which it waited for %.2f s, and %.0f MB", count, status,
		cost.wall, cost.cpu, (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), cost.memory)
	return cost
}

// resources counts those of a catalog, with its classes and defined types.
func resources(catalog []byte) int {
	var c struct{ Resources []struct{} }
	check(json.Unmarshal(catalog, &c))
	return len(c.Resources)
}

// factsOf returns a host's facts as its agent sends them: a name, and the values.
func factsOf(h *lab.Host) string { return must(h.Run("puppet facts find --render-as json")) }
