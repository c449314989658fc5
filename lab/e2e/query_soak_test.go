//go:build lab && soak

package e2e

import (
	"errors"
	"flag"
	"testing"

	"bridge/lab/master"
	"bridge/lab/queries"
)

var (
	soakQueries   = flag.Int("queries", 600, "the number of queries to compare with PuppetDB")
	recordQueries = flag.String("record-queries", "", "a file for the hosts, the queries and PuppetDB's answers")
)

// TestQueriesMatchPuppetDB asks bridge and a real PuppetDB the same generated queries about the same hosts.
// Bridge must give the same rows or refuse, and must refuse whatever PuppetDB does.
func TestQueriesMatchPuppetDB(t *testing.T) {
	s := newSite(t, "puppetdb.example.org")
	db, err := master.StartPuppetDB(s.Hosts()[0])
	must(t, err)
	generator := queries.New(*soakSeed)
	recording := queries.Recording{Hosts: generator.Hosts()}
	for name, catalog := range recording.Hosts {
		must(t, db.Store(name, catalog))
	}
	for range *soakQueries {
		c := generator.Query()
		if c.Answer, err = db.Query(c.Query); !errors.Is(err, master.ErrRefused) {
			must(t, err)
		}
		recording.Cases = append(recording.Cases, c)
	}
	tally, err := recording.Compare(s.dir)
	t.Log(tally)
	must(t, err)
	if tally.WithRows < *soakQueries/3 || tally.Refused > *soakQueries/10 {
		t.Error("too few queries were answered")
	}
	if *recordQueries != "" {
		must(t, recording.Write(*recordQueries))
	}
}
