// Command compile measures what compiling on the bastion costs: the bastion beside
// Puppet Server and PuppetDB, a host beside its other ways to get a catalog, a large fleet
// beside a small one, and an offline plan beside octocatalog-diff. It prints tables of docs/performance.md.
package main

import (
	"flag"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"bridge/lab"
)

var (
	bin    = flag.String("bin", "bin", "the folder that holds bridge")
	parts  = flag.String("parts", "bastion,host,scale,offline", "which benchmarks to run")
	hosts  = flag.Int("hosts", 20, "the size of the fleet for the parts bastion and offline")
	rounds = flag.Int("rounds", 2, "runs of each tool for those parts, of which the median counts")
	apps   = flag.Int("apps", 21, "the size of a real host's catalog, in applications of 18 resources")
	warm   = flag.Duration("warm", 4*time.Minute, "the longest that Puppet Server is warmed")

	hostRounds     = flag.Int("host-rounds", 5, "the same as -rounds, for the part host")
	simulatedHosts = flag.Int("simulated", 2000, "the size of the larger fleet for the part scale")
	simulatedApps  = flag.Int("simulated-apps", 1, "the size of a simulated host's catalog, as for -apps")
)

func main() {
	flag.Parse()
	log.SetFlags(log.Ltime)
	chosen := map[string]bool{}
	for part := range strings.SplitSeq(*parts, ",") {
		if chosen[part] = true; !slices.Contains([]string{"bastion", "host", "scale", "offline"}, part) {
			log.Fatalf("there is no part %q; choose among bastion, host, scale and offline", part)
		}
	}
	if min(*hosts, *rounds, *hostRounds, *apps, *simulatedApps, *simulatedHosts/10) < 1 {
		log.Fatal("every number must be at least 1, and -simulated at least 10")
	}
	check(lab.Enter())
	*bin = must(filepath.Abs(*bin))
	dir := must(os.MkdirTemp("/tmp", "bridge-bench-"))
	defer os.RemoveAll(dir)
	defer openGroups()()

	if chosen["bastion"] || chosen["host"] {
		if !chosen["bastion"] {
			*hosts = 1
		}
		f := newFleet(filepath.Join(dir, "fleet"))
		if chosen["bastion"] {
			f.compareBastions()
		}
		if chosen["host"] {
			f.compareHosts()
		}
		f.Down()
	}
	if chosen["scale"] {
		scale(filepath.Join(dir, "scale"))
	}
	if chosen["offline"] {
		offline(filepath.Join(dir, "offline"))
	}
}

// check panics, so that main still removes its groups and its folder.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
