// Command record gives small sites to a real Puppet Server or salt-master, and
// writes what their hosts ended with into the file of cases.
//
//	record [-run REGEXP] puppet|salt CASES.jsonl
//
// A case is a JSON object on one line; puppetCase and saltCase list its keys. Only
// its expect is written: for each host, every file under /etc/out, or "fails".
// Why a host failed goes to standard error.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
	"strings"

	"bridge/lab"
)

// A recorder returns the outcome of a case on each of its hosts, in the case's order.
type recorder func(line []byte) ([]outcome, error)

func main() {
	only := flag.String("run", "", "record only the cases whose names match this regular expression")
	flag.Parse()
	log.SetFlags(0)
	if err := run(flag.Args(), *only); err != nil {
		log.Fatal(err)
	}
}

func run(args []string, only string) error {
	if len(args) != 2 || args[0] != "puppet" && args[0] != "salt" {
		return errors.New("usage: record [-run REGEXP] puppet|salt CASES.jsonl")
	}
	if err := lab.Enter(); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("/tmp", "bridge-record-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if args[0] == "salt" {
		return recordFile(args[1], only, func(line []byte) ([]outcome, error) { return recordSalt(dir, line) })
	}
	site := &puppetSite{dir: dir}
	defer site.close()
	return recordFile(args[1], only, site.record)
}

// recordFile writes the file after each case that changes, so that a later error loses nothing.
func recordFile(file, only string, record recorder) error {
	chosen, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	lines, recorded := slices.Collect(strings.Lines(string(data))), 0
	for i, line := range lines {
		var c struct{ Name string }
		if err := json.Unmarshal([]byte(line), &c); err != nil {
			return fmt.Errorf("%s:%d: %w", file, i+1, err)
		}
		if !chosen.MatchString(c.Name) {
			continue
		}
		outcomes, err := record([]byte(line))
		if err != nil {
			return fmt.Errorf("%s: %w", c.Name, err)
		}
		recorded++
		for _, o := range outcomes {
			if o.failure != "" {
				log.Printf("%s fails on %s:\n%s", c.Name, o.host, strings.TrimSpace(o.failure))
			}
		}
		if lines[i] = withKey(line, "expect", expectation(outcomes)); lines[i] == line {
			fmt.Println("same   ", c.Name)
			continue
		}
		fmt.Println("changed", c.Name)
		if err := os.WriteFile(file, []byte(strings.Join(lines, "")), 0o644); err != nil {
			return err
		}
	}
	if recorded == 0 {
		return fmt.Errorf("%s has no case that matches %q", file, only)
	}
	return nil
}
