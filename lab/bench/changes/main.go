// Command changes measures bridge changes and bridge report over a made-up week
// of runs, and prints a Markdown table.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"bridge/lab/bench/table"
)

var (
	binary   = flag.String("bridge", "bin/bridge", "the binary to measure")
	hosts    = flag.Int("hosts", 500, "the size of the fleet")
	runs     = flag.Int("runs", 672, "how many runs are kept")
	restless = flag.Int("restless", 3, "how many resources change on every host in every run")
	keep     = flag.String("keep", "", "make the site in this folder, and leave it there")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	dir := *keep
	if dir == "" {
		if dir, err = os.MkdirTemp("", "bench-changes-"); err != nil {
			return err
		}
		defer os.RemoveAll(dir)
	}
	if err := writeSite(dir); err != nil {
		return err
	}
	const sshd, question = "File[sshd_config]", "changes web001 --resource /etc/ssh/sshd_config"
	table.Heading(fmt.Sprintf("%d runs of %d hosts, with %d restless resources", *runs, *hosts, *restless), "Time", "CPU", "Memory", "Output")
	err = errors.Join(
		measure(dir, ", with no cache", question, sshd),
		measure(dir, "", question, sshd),
		measure(dir, "", "changes web001 --json", sshd),
		measure(dir, "", "changes --resource *sshd* --json", sshd),
		measure(dir, "", "changes --corrective", sshd),
		measure(dir, "", "changes", "File["),
		measure(dir, "", "report -o -", sshd))
	fmt.Printf("\nThe cache takes %d MB.\n", size(filepath.Join(dir, "logs", ".changes"))/1e6)
	return err
}

// measure prints the row of a command whose output must hold a text.
func measure(dir, note, command, want string) error {
	cost, err := table.Bridge(*binary, dir, strings.Fields(command)...)
	if err != nil || !bytes.Contains(cost.Output, []byte(want)) {
		return errors.Join(fmt.Errorf("%s did not print %s", command, want), err)
	}
	fmt.Printf("| `%s`%s | %s | %d kB |\n", command, note, cost, len(cost.Output)/1000)
	return nil
}

func size(dir string) (total int64) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			total += info.Size()
		}
	}
	return total
}
