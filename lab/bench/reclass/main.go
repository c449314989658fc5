// Command reclass times bridge's reclass beside Python's on one generated model,
// checks that they agree on every node, and prints a table for docs/performance.md.
package main

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"syscall"
	"time"

	"bridge/internal/site/reclass"
)

const target = 20 // times as fast as Python

var (
	nodes  = flag.Int("nodes", 500, "nodes in the model")
	rounds = flag.Int("rounds", 3, "runs of each, of which the median counts")
	python = flag.String("python", "/opt/bridge-lab/reclass/bin/python", "a Python that has reclass 1.7.0")

	//go:embed peer.py
	peer string
)

// A sample is one run, from opening the model to holding every node resolved.
// Neither side is timed while it starts, or while it writes the result as JSON.
type sample struct {
	Wall, CPU float64         // seconds
	Nodes     json.RawMessage // kept as text, so that one run's result is not the next one's garbage to scan
}

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	dir, err := os.MkdirTemp("", "bridge-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := writeModel(dir, *nodes); err != nil {
		return err
	}
	ours, err := median(dir, runBridge)
	if err != nil {
		return err
	}
	theirs, err := median(dir, runPython)
	if err != nil {
		return err
	}
	var got, want map[string]map[string]any
	if err := errors.Join(json.Unmarshal(ours.Nodes, &got), json.Unmarshal(theirs.Nodes, &want)); err != nil {
		return err
	}
	for _, pillar := range got {
		delete(pillar, "__reclass__")
	}
	if len(got) != *nodes || !reflect.DeepEqual(got, want) {
		return errors.New("bridge and Python reclass disagree")
	}
	ratio, verdict := theirs.Wall/ours.Wall, "met"
	if ratio < target {
		verdict = "missed"
	}
	fmt.Printf("| %d nodes of %d parameters, one after another | Seconds | CPU seconds |\n|---|---|---|\n", *nodes, classesPerNode*keysPerClass)
	fmt.Printf("| Python reclass 1.7.0 | %.2f | %.2f |\n| bridge | %.3f | %.3f |\n\n", theirs.Wall, theirs.CPU, ours.Wall, ours.CPU)
	fmt.Printf("The results are equal, and bridge is %.0f times as fast. Target: %d times, %s.\n", ratio, target, verdict)
	return nil
}

func median(dir string, measure func(dir string) (sample, error)) (_ sample, err error) {
	samples := make([]sample, max(*rounds, 1))
	for i := range samples {
		if samples[i], err = measure(dir); err != nil {
			return sample{}, err
		}
	}
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.Wall, b.Wall) })
	return samples[len(samples)/2], nil
}

func runPython(dir string) (s sample, err error) {
	cmd := exec.Command(*python, "-W", "ignore", "-c", peer, dir)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, &s)
	}
	return s, err
}

func runBridge(dir string) (sample, error) {
	runtime.GC()
	start, cpu := time.Now(), cpuSeconds()
	inv, err := reclass.Open(reclass.Options{NodesDir: filepath.Join(dir, "nodes"), ClassesDir: filepath.Join(dir, "classes")})
	if err != nil {
		return sample{}, err
	}
	resolved := make([]*reclass.Node, *nodes)
	for i := range resolved {
		if resolved[i], err = inv.Node(nodeName(i), nil); err != nil {
			return sample{}, err
		}
	}
	s, pillars := sample{Wall: time.Since(start).Seconds(), CPU: cpuSeconds() - cpu}, map[string]json.RawMessage{}
	for _, node := range resolved {
		pillars[node.Name] = node.PillarJSON()
	}
	s.Nodes, err = json.Marshal(pillars)
	return s, err
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}
