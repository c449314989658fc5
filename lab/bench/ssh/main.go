// Command ssh times bridge beside Ansible, pdsh and a bare SSH client on one lab
// fleet, and alone on simulated hosts. It prints the tables of docs/performance.md.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"bridge/lab"
	"bridge/lab/bench/table"
)

var (
	bin     = flag.String("bin", "bin", "the folder that holds bridge and floor")
	parts   = flag.String("parts", "changed,recording,peers,puppet,scale", "which benchmarks to run")
	ansible = flag.Bool("ansible", true, "run Ansible, which takes minutes")
	rounds  = flag.Int("rounds", 9, "runs of each fast tool, of which the median counts")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	check(lab.Enter())
	*bin = must(filepath.Abs(*bin))
	for part := range strings.SplitSeq(*parts, ",") {
		dir := must(os.MkdirTemp("/tmp", "bridge-bench-"))
		map[string]func(string){"changed": changed, "recording": recording, "peers": peers, "puppet": realPuppet, "scale": scale, "copy": transfers}[part](dir)
		check(os.RemoveAll(dir))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func write(dir, name, text string) {
	check(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
	check(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o755))
}

// A sample is the cost of one run.
type sample struct {
	wall, cpu float64 // seconds; CPU includes the children that the tool waits for
	resident  float64 // MB
	sent      float64 // kB a host
	output    string
}

func measure(dir string, env []string, args ...string) sample {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env = dir, append([]string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" + dir, "LC_ALL=C.UTF-8"}, env...)
	log := must(os.Create(filepath.Join(dir, "output")))
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	check(table.ResetPeak())
	start := time.Now()
	err := cmd.Run()
	wall, output := time.Since(start), string(must(os.ReadFile(log.Name())))
	if err != nil {
		check(fmt.Errorf("%s: %w\n%s", args[0], err, output[max(0, len(output)-4000):]))
	}
	state := cmd.ProcessState
	return sample{
		wall: wall.Seconds(), cpu: (state.UserTime() + state.SystemTime()).Seconds(),
		resident: float64(state.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6, output: output,
	}
}

// median returns the median of each figure.
func median(samples []sample) sample {
	of := func(figure func(sample) float64) float64 {
		var values []float64
		for _, s := range samples {
			values = append(values, figure(s))
		}
		slices.Sort(values)
		return values[len(values)/2]
	}
	return sample{
		wall: of(func(s sample) float64 { return s.wall }), cpu: of(func(s sample) float64 { return s.cpu }),
		sent: of(func(s sample) float64 { return s.sent }), resident: of(func(s sample) float64 { return s.resident }),
	}
}
