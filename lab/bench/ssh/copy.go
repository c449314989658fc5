package main

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"bridge/lab"
	"bridge/lab/bench/table"
)

var megabytes = flag.Int64("megabytes", 1000, "the size of the large file for the part copy")

// transfers times bridge copy and bridge fetch beside scp, on one host.
func transfers(dir string) {
	fleet := must(lab.Up(filepath.Join(dir, "lab"), roundTrip, "host"))
	defer fleet.Down()
	h := fleet.Host("host")
	write(dir, "hosts", "host ansible_host="+h.Address+"\n")
	write(dir, "bridge.yaml", "inventory: {sources: [hosts]}\nssh: {identity_file: lab/key, known_hosts: lab/known_hosts}\nstate_dir: state\nlog_dir: logs\n")
	noise := rand.NewChaCha8([32]byte{})
	fill := func(name string, size int64) {
		write(dir, name, "")
		file := must(os.Create(filepath.Join(dir, name)))
		must(io.CopyN(file, noise, size))
		check(file.Close())
	}
	fill("large/file", *megabytes*1e6)
	fill("small/file", 4000)
	for i := range 100 {
		fill(fmt.Sprint("many/file", i), 4000)
	}

	bridge := []string{*bin + "/bridge", "--config", "bridge.yaml"}
	scp := []string{"scp", "-r", "-F", "/dev/null", "-i", fleet.Key, "-o", "UserKnownHostsFile=" + fleet.KnownHosts, "-o", "BatchMode=yes"}
	// copier returns a tool that starts from nothing, and checks that arrived is then the same as folder.
	copier := func(folder, arrived string, program []string, args ...string) tool {
		return tool{name: filepath.Base(program[0]), rounds: 3, run: func() sample {
			check(os.RemoveAll(arrived))
			syscall.Sync()
			s := measure(dir, nil, slices.Concat(program, args)...)
			measure(dir, nil, "diff", "-r", folder, arrived)
			return s
		}}
	}
	row := func(what string, tools ...tool) {
		costs := alternate(*rounds, tools, func(t tool) sample { return t.run() })
		ours, theirs := costs["bridge"], costs["scp"]
		fmt.Printf("| %s | %.1f s | %.1f s | %.2f | %.0f MB |\n", what, ours.wall, theirs.wall, ours.wall/theirs.wall, ours.resident)
	}
	table.Heading("At a round trip of 50 ms", "bridge", "scp", "bridge over scp", "bridge's peak resident")
	for _, c := range [][2]string{{"large", fmt.Sprintf("one file of %d MB", *megabytes)}, {"many", "100 files of 4 kB"}, {"small", "one file of 4 kB"}} {
		folder, there, here := c[0], "/srv/"+c[0], filepath.Join(dir, "got")
		row("Copy "+c[1], copier(folder, h.Path(there), bridge, "copy", "host", folder, "/srv"), copier(folder, h.Path(there), scp, folder, "root@"+h.Address+":/srv"))
		row("Fetch "+c[1], copier(folder, here+"/host"+there, bridge, "fetch", "host", there, here, "--max-size", "1TB"), copier(folder, here, scp, "root@"+h.Address+":"+there, here))
		check(os.RemoveAll(here))
	}
}
