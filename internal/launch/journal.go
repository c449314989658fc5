package launch

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"bridge/internal/config"
	"bridge/internal/deploy"
	"bridge/internal/mask"
	"bridge/internal/plain"
	"bridge/internal/record"
	"bridge/internal/report"
	"bridge/inventory"
	"bridge/logrotate"
)

const (
	cloudsCommand = "launch-clouds"
	runLog        = "run.log"
)

// A journal keeps the record and the logs of launch-clouds.
type journal struct {
	CloudsOptions
	mask   mask.Masker
	folder *logrotate.Run

	mu     sync.Mutex
	record record.Run
	broken error // the first log or record that could not be written
}

func (j *journal) begin(logDir string) (err error) {
	now := time.Now().UTC()
	if j.folder, err = logrotate.Begin(logDir, now); err != nil {
		return fmt.Errorf("cannot start the run's log: %w; free some space, run bridge as root, or set log_dir", err)
	}
	j.record = record.Run{
		ID: j.folder.ID, Command: cloudsCommand, Status: record.Running, Noop: j.Noop, Started: now,
		Regions: []inventory.Region{}, Hosts: []record.Host{}, Warnings: j.record.Warnings,
	}
	if err := j.record.Save(j.folder.Dir); err != nil {
		return fmt.Errorf("cannot start the run's log: %w; free some space in log_dir", errors.Join(err, j.folder.End()))
	}
	return nil
}

// warn passes a warning on, once.
func (j *journal) warn(text string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if text = j.text(text); !slices.Contains(j.record.Warnings, text) {
		j.record.Warnings = append(j.record.Warnings, text)
		j.Warn(text)
	}
}

// log adds a line to a cloud's log and, if it is news, to the run's.
func (j *journal) log(cloud, line string, news bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.write(logrotate.HostLog(cloud), plain.Line(line)+"\n")
	if line = plain.Line(j.mask.String(cloud) + ": " + line); news {
		j.write(runLog, time.Now().UTC().Format(time.RFC3339)+" "+line+"\n")
		j.Progress(line)
	}
}

func (j *journal) write(name, text string) {
	file, err := j.folder.Append(name)
	if err == nil {
		_, err = file.WriteString(text)
		err = errors.Join(err, file.Close())
	}
	if j.broken == nil {
		j.broken = err
	}
}

func (j *journal) ended(h *record.Host) {
	h.Log = filepath.Join(j.folder.Dir, logrotate.HostLog(h.Host))
	j.log(h.Host, report.Outcome(*h), h.Status.OK())
}

// Brief returns a record without its resources, for a recap that follows the
// lines which have named each of them.
func Brief(rec *record.Run) *record.Run {
	brief := *rec
	brief.Hosts = slices.Clone(rec.Hosts)
	for i := range brief.Hosts {
		brief.Hosts[i].Resources = nil
	}
	return &brief
}

// finish stores the record, and rotates the logs.
func (j *journal) finish(cfg *config.Config, entries []record.Host) *record.Run {
	rec := &j.record
	rec.Hosts, rec.Finished = entries, time.Now().UTC()
	settle := func() {
		if j.broken != nil {
			rec.Errors = []string{fmt.Sprintf("the logs in %s are incomplete: %v", j.folder.Dir, j.broken)}
		}
		switch {
		case closed(j.Stop):
			rec.Status = record.Interrupted
		case rec.Good():
			rec.Status = record.OK
		default:
			rec.Status = record.Failed
		}
	}
	settle()
	var recap strings.Builder
	report.Recap(&recap, Brief(rec), report.Style{})
	j.write(runLog, recap.String())
	settle()
	j.broken = errors.Join(j.broken, rec.Save(j.folder.Dir))
	settle()
	if err := errors.Join(j.folder.End(), deploy.RotateLogs(cfg)); err != nil {
		j.Warn(err.Error())
	}
	return rec
}
