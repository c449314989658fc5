package deploy

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"bridge/internal/plain"
	"bridge/internal/record"
	"bridge/internal/report"
	"bridge/inventory"
	"bridge/logrotate"
	"bridge/runner"
)

// Limits on the free text of a record. The log has all of it.
const (
	maxReason  = 2000
	maxMessage = 500
)

// A journal keeps a run's record and logs, and tells the observers. All free
// text passes through the mask here, and nowhere else.
type journal struct {
	observers
	site   *Site
	req    Request
	folder *logrotate.Run
	log    *logFile

	mu      sync.Mutex
	record  record.Run
	outputs map[string]string // for KeepOutput, by host, until it ends
}

// A place is where in a run an outcome belongs.
type place struct{ playbook, play, action string }

func begin(site *Site, req Request) (*journal, error) {
	now := time.Now().UTC()
	folder, err := logrotate.Begin(site.LogDir, now)
	if err != nil {
		return nil, fmt.Errorf("cannot start the run's log: %w; free some space, run bridge as root, or set log_dir", err)
	}
	j := &journal{site: site, req: req, folder: folder, outputs: map[string]string{}, record: record.Run{
		ID: folder.ID, Command: req.Command, Status: record.Running, Noop: req.Noop, Limit: req.Limit,
		Started: now, Regions: site.Fleet.Regions(), Hosts: []record.Host{},
	}}
	for i, region := range j.record.Regions {
		j.record.Regions[i].Reason = j.text(region.Reason, maxReason)
	}
	if j.log, err = j.openLog("run.log"); err == nil {
		err = j.record.Save(folder.Dir)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start the run's log: %w; free some space in log_dir", errors.Join(err, folder.End()))
	}
	j.observers = append(observers{report.NewLog(j.log)}, req.Observers...)
	if err := markAbandoned(site.LogDir); err != nil {
		site.Warn(err.Error())
	}
	return j, nil
}

// markAbandoned closes the records of runs whose process was killed.
func markAbandoned(logDir string) error {
	folders, problem := logrotate.Abandoned(logDir)
	for _, folder := range folders {
		rec, err := record.Load(folder.Dir)
		if err == nil && rec.Status == record.Running {
			rec.Status, rec.Groups = record.Interrupted, rec.Grouped()
			rec.Errors = append(rec.Errors, "bridge died during this run; hosts that had started finished by themselves")
			err = rec.Save(folder.Dir)
		}
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		problem = errors.Join(problem, err, folder.End())
	}
	return problem
}

// text masks and then shortens free text.
func (j *journal) text(s string, limit int) string { return plain.Clip(j.site.Mask.String(s), limit) }

// fail records, once, an error that is no one host's.
func (j *journal) fail(err error) {
	text := j.text(err.Error(), maxReason)
	j.mu.Lock()
	defer j.mu.Unlock()
	if !slices.Contains(j.record.Errors, text) {
		j.record.Errors = append(j.record.Errors, text)
	}
}

func (j *journal) ended(where place, o runner.Outcome) {
	h := record.Host{
		Host: o.Host.ID, Playbook: where.playbook, Play: where.play, Action: where.action, Result: o.Result,
		Started: o.Started.UTC(), Seconds: math.Round(o.Duration.Seconds()*1000) / 1000,
	}
	h.Reason = j.text(h.Reason, maxReason)
	for i, r := range h.Resources {
		h.Resources[i].Name, h.Resources[i].Message = j.text(r.Name, maxMessage), j.text(r.Message, maxMessage)
	}
	if !o.Started.IsZero() {
		name := logrotate.HostLog(h.Host)
		if log, err := j.openLog(name); err == nil {
			h.Log = filepath.Join(j.folder.Dir, name)
			fmt.Fprintln(log, "==", report.Outcome(h))
			log.Close()
		}
	}
	j.mu.Lock()
	h.Output = j.outputs[h.Host]
	delete(j.outputs, h.Host)
	j.record.Hosts = append(j.record.Hosts, h)
	j.mu.Unlock()
	j.HostEnded(h)
}

// hosts returns the number of entries so far.
func (j *journal) hosts() int { return len(j.record.Hosts) }

// order puts a play's entries, which begin at first, in the order of its hosts
// rather than the order in which they ended.
func (j *journal) order(first int, hosts []*inventory.Host) {
	rank := make(map[string]int, len(hosts))
	for i, h := range hosts {
		rank[h.ID] = i
	}
	slices.SortFunc(j.record.Hosts[first:], func(a, b record.Host) int { return rank[a.Host] - rank[b.Host] })
}

// save stores the record as it stands. It is called between plays.
func (j *journal) save() {
	j.record.Warnings = j.site.Warnings()
	if err := j.record.Save(j.folder.Dir); err != nil {
		j.fail(fmt.Errorf("cannot store the record: %w", err))
	}
}

func (j *journal) finish(interrupted bool) *record.Run {
	rec := &j.record
	rec.Finished, rec.Groups = time.Now().UTC(), rec.Grouped()
	settle := func() {
		switch {
		case interrupted:
			rec.Status = record.Interrupted
		case rec.Good():
			rec.Status = record.OK
		default:
			rec.Status = record.Failed
		}
	}
	settle()
	for _, warning := range j.site.Warnings() {
		fmt.Fprintln(j.log, "warning:", plain.Line(warning))
	}
	report.Recap(j.log, rec, report.Style{})
	j.log.Close()
	settle() // a log or a record that cannot be written fails the run
	j.save()
	settle()
	if err := j.folder.End(); err != nil {
		j.site.Warn(err.Error())
	}
	return rec
}

// observers is all of its members as one.
type observers []record.Observer

func (all observers) PlaybookStarted(playbook string) {
	for _, o := range all {
		o.PlaybookStarted(playbook)
	}
}

func (all observers) PlayStarted(playbook, play string, hosts int) {
	for _, o := range all {
		o.PlayStarted(playbook, play, hosts)
	}
}

func (all observers) HostStarted(host string) {
	for _, o := range all {
		o.HostStarted(host)
	}
}

func (all observers) HostEnded(h record.Host) {
	for _, o := range all {
		o.HostEnded(h)
	}
}

func (all observers) PlaybookEnded(playbook string, ok bool) {
	for _, o := range all {
		o.PlaybookEnded(playbook, ok)
	}
}
