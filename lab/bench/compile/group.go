package main

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A group is the folder of a cgroup. It counts the CPU time of every process that was
// ever in it, whatever its namespaces, however it ended, and whether or not it was waited for.
type group string

// home is the cgroup that this process is in, and top the one under it that holds the groups.
var home, top group

// openGroups makes top, and returns the function that ends its processes and removes it.
func openGroups() (remove func()) {
	const mount = "/sys/fs/cgroup"
	if _, err := os.Stat(mount + "/cgroup.procs"); err != nil {
		check(syscall.Mount("lab", mount, "cgroup2", 0, "")) // only the lab sees it
	}
	_, own, _ := strings.Cut("\n"+string(must(os.ReadFile("/proc/self/cgroup"))), "\n0::")
	home = group(filepath.Join(mount, strings.TrimSpace(own)))
	top = group(must(os.MkdirTemp(string(home), "bridge-bench-")))
	return func() {
		top.write("cgroup.kill", "1")
		for i := 0; i < 100 && top.figure("cgroup.events", "populated") > 0; i++ {
			time.Sleep(100 * time.Millisecond)
		}
		for _, g := range append(must(filepath.Glob(string(top)+"/group-*")), string(top)) {
			if err := os.Remove(g); err != nil {
				log.Print(err)
			}
		}
	}
}

func newGroup() group { return group(must(os.MkdirTemp(string(top), "group-"))) }

func (g group) write(file, text string) {
	check(os.WriteFile(filepath.Join(string(g), file), []byte(text), 0))
}

func (g group) figure(file, name string) float64 {
	return figure(must(os.ReadFile(filepath.Join(string(g), file))), name)
}

// figure returns the number after a name at the start of a line, or 0.
func figure(text []byte, name string) (value float64) {
	if found := regexp.MustCompile(`(?m)^` + name + `\s*(\d+)`).FindSubmatch(text); found != nil {
		value = must(strconv.ParseFloat(string(found[1]), 64))
	}
	return value
}

// adopt puts the processes that a function starts into the group.
func (g group) adopt(start func()) {
	g.write("cgroup.procs", "0")
	defer home.write("cgroup.procs", "0")
	start()
}

// cpu returns the seconds used so far.
func (g group) cpu() float64 { return g.figure("cpu.stat", "usage_usec") / 1e6 }

// jit returns the part of cpu in which Java compiled its own code.
func (g group) jit() (seconds float64) {
	for thread := range strings.FieldsSeq(string(must(os.ReadFile(string(g) + "/cgroup.threads")))) {
		if name, _ := os.ReadFile("/proc/" + thread + "/comm"); strings.Contains(string(name), " CompilerThre") {
			seconds += figure(must(os.ReadFile("/proc/"+thread+"/schedstat")), "") / 1e9
		}
	}
	return seconds
}

// memory returns the sum of the proportional set sizes, in MB.
func (g group) memory() (sum float64) {
	for pid := range strings.FieldsSeq(string(must(os.ReadFile(string(g) + "/cgroup.procs")))) {
		if pid != strconv.Itoa(os.Getpid()) {
			text, _ := os.ReadFile(fmt.Sprintf("/proc/%s/smaps_rollup", pid)) // it may have ended
			sum += figure(text, "Pss:") * 1024 / 1e6
		}
	}
	return sum
}
