// Command query measures bridge query over the stored catalogs of a made-up
// fleet, and prints a Markdown table.
package main

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"bridge/lab/bench/table"
)

var (
	binary = flag.String("bridge", "bin/bridge", "the binary to measure")
	hosts  = flag.Int("hosts", 5000, "the size of the fleet, a multiple of 10")
	rounds = flag.Int("rounds", 3, "runs of each query, of which that with the median time counts")
	keep   = flag.String("keep", "", "make the site in this folder unless it is there, and leave it")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if *hosts < roles || *hosts%roles != 0 || *rounds < 1 {
		log.Fatal("-hosts must be a multiple of 10, and -rounds at least 1")
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	dir := *keep
	if dir == "" {
		if dir, err = os.MkdirTemp("", "bench-query-"); err != nil {
			return err
		}
		defer os.RemoveAll(dir)
	}
	if _, err := os.Stat(filepath.Join(dir, "bridge.yaml")); err != nil {
		if err := writeSite(dir); err != nil {
			return err
		}
	}
	table.Heading(fmt.Sprintf("%d hosts of %d resources", *hosts, resources), "Rows", "Time", "CPU", "Memory", "Target")
	for _, q := range []struct {
		text string
		rows int
	}{
		{`nodes[certname] { resources { type = "Class" and title = "Role::R3" } }`, *hosts / roles},
		{`inventory[certname, facts.networking.ip] { facts.os.release.major = "12" }`, *hosts / 2},
		{`resources { type = "Sshkey" and exported = true }`, *hosts},
		{`resources[certname, title] { tag = "role::r3" and parameters.port = 8080 }`, *hosts / roles},
		{`resources[certname] { parameters.owner = "backup" }`, *hosts},
		{`resources[certname, file] { title ~ "part7/.*8[.]conf$" }`, *hosts},
		{`resources[type, count()] { group by type }`, 5},
		{`resources[certname, title] { order by title desc limit 10 }`, 10},
		{`fact_contents[certname, value] { path ~> ["networking", "ip.*"] }`, *hosts},
		{`inventory {}`, *hosts},
	} {
		if err := measure(dir, q.text, q.rows); err != nil {
			return err
		}
	}
	return nil
}

// measure prints the row of a query whose answer must have some number of rows.
func measure(dir, query string, want int) error {
	var costs []table.Cost
	for range *rounds {
		cost, err := table.Bridge(*binary, dir, "query", query)
		if err != nil {
			return err
		}
		var rows []struct{}
		if err := json.Unmarshal(cost.Output, &rows); err != nil || len(rows) != want {
			return cmp.Or(err, fmt.Errorf("%s gave %d rows, not %d", query, len(rows), want))
		}
		cost.Output = nil
		costs = append(costs, cost)
	}
	slices.SortFunc(costs, func(a, b table.Cost) int { return cmp.Compare(a.Time, b.Time) })
	median := costs[len(costs)/2]
	fmt.Printf("| `%s` | %d | %s | %s |\n", query, want, median, table.Verdict(median.Time <= time.Second && median.Megabytes <= 300))
	return nil
}
