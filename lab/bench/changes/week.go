package main

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/sourcegraph/conc/iter"

	"bridge/internal/record"
	"bridge/internal/system/store"
	"bridge/runner"
)

// interval is the timer's default.
const interval = 15 * time.Minute

// writeSite writes the runs as rotation leaves them, in archives, though without the hosts' logs.
func writeSite(dir string) error {
	if err := os.MkdirAll(filepath.Join(dir, "logs", "runs"), 0o750); err != nil {
		return err
	}
	first, problems := time.Now().UTC().Add(-time.Duration(*runs)*interval), make([]error, *runs)
	iter.ForEachIdx(problems, func(n int, problem *error) {
		*problem = writeRun(dir, madeUpRun(n, first.Add(time.Duration(n)*interval)))
	})
	return errors.Join(errors.Join(problems...),
		os.WriteFile(filepath.Join(dir, "hosts"), fmt.Appendf(nil, "web[001:%03d]\n", *hosts), 0o600),
		os.WriteFile(filepath.Join(dir, "bridge.yaml"), []byte("inventory: {sources: [hosts]}\nstate_dir: state\nlog_dir: logs\n"), 0o600))
}

// madeUpRun has the restless resources on every host. Once a day a commit changes
// sshd_config everywhere, and in every run it is put back on one host.
func madeUpRun(n int, started time.Time) *record.Run {
	const runsInADay = int(24 * time.Hour / interval)
	run := &record.Run{
		Versioned: store.Versioned{Format: store.Format}, ID: started.Format("20060102T150405Z") + "-0000",
		Command: "run-all", Status: record.OK, Started: started, Finished: started.Add(10 * time.Minute),
	}
	for i := range *hosts {
		h := record.Host{
			Host: fmt.Sprintf("web%03d", i+1), Playbook: "site.yaml", Play: "all", Action: "puppet",
			Started: started.Add(time.Duration(i) * time.Second), Seconds: 12.5,
		}
		h.Status, h.Revision = runner.Unchanged, fmt.Sprintf("%.5x/%.4x", sum(n/runsInADay), sum(n/runsInADay, "tree"))
		h.Log = "/var/log/bridge/runs/" + run.ID + "/hosts/" + h.Host + ".log"
		content := fmt.Sprintf("content changed '{sha256}%x' to '{sha256}%x'", sum(n-1, i), sum(n, i))
		for r := range *restless {
			if r == 0 {
				h.Add(runner.Resource{Name: "File[/etc/last-run]", Status: runner.Changed, Message: content})
			} else {
				h.Add(runner.Resource{Name: fmt.Sprintf("Exec[refresh %d]", r), Status: runner.Changed, Message: "executed successfully"})
			}
		}
		if intended := n%runsInADay == 0; intended || n%min(*hosts, 40) == i {
			h.Add(runner.Resource{Name: "File[sshd_config]", Target: "/etc/ssh/sshd_config", Status: runner.Changed, Message: content, Corrective: !intended})
		}
		if h.Changed > 0 {
			h.Status = runner.Changed
		}
		run.Hosts = append(run.Hosts, h)
	}
	run.Groups = run.Grouped()
	return run
}

func sum(values ...any) [sha256.Size]byte { return sha256.Sum256(fmt.Appendln(nil, values...)) }

func writeRun(dir string, run *record.Run) error {
	data, err := json.Marshal(run)
	if err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(dir, "logs", "runs", run.ID+".tar.gz"))
	if err != nil {
		return err
	}
	zipped, _ := gzip.NewWriterLevel(file, gzip.BestSpeed)
	archive := tar.NewWriter(zipped)
	headerErr := archive.WriteHeader(&tar.Header{Name: run.ID + "/" + record.FileName, Mode: 0o640, Size: int64(len(data))})
	_, err = archive.Write(data)
	return cmp.Or(headerErr, err, archive.Close(), zipped.Close(), file.Close())
}
