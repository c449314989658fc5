// Package journal is the one writer of a run's logs and its record. All free
// text that they hold passes through the mask here.
package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"bridge/internal/record"
	"bridge/internal/record/report"
	"bridge/internal/secrets/mask"
	"bridge/internal/site"
	"bridge/internal/site/config"
	"bridge/internal/text/plain"
	"bridge/inventory"
	"bridge/logrotate"
	"bridge/runner"
)

// Options describe a run that is about to begin.
type Options struct {
	Run        record.Run   // what is known of it already, such as its command
	Mask       *mask.Memory // the mask of the messages, with the secrets of earlier runs
	Act        *record.Act  // who asked for the run; nil for the user who started this process
	Observers  []record.Observer
	Output     func(host, lines string) // receives hosts' output, masked, without its last newline; may be nil
	KeepOutput bool                     // put the end of each host's output in the record
}

// A Journal keeps a run's record and logs, and tells the observers.
type Journal struct {
	observers
	cfg      *config.Config
	messages *site.Messages
	opts     Options
	folder   *logrotate.Run
	log      *logFile
	progress *logFile
	saved    struct{ entries, errors int } // what the stored record has
	ordered  int                           // how many entries Order has seen

	mu      sync.Mutex
	record  record.Run
	entries map[entryKey]int  // where in the record each host's latest entry of a place is
	outputs map[string]string // for KeepOutput, by host, until it ends
}

// A Place is where in a run an outcome belongs.
type Place struct {
	Playbook, Play, Action string
	Gathering, AfterPause  bool
}

func (p Place) entry(host string) record.Host {
	return record.Host{Host: host, Playbook: p.Playbook, Play: p.Play, Action: p.Action, Gathering: p.Gathering, AfterPause: p.AfterPause}
}

// An entryKey stands for a host's entries of one step, the second check's included.
type entryKey struct {
	playbook, play, action, host string
	gathering                    bool
}

func keyOf(h record.Host) entryKey {
	return entryKey{h.Playbook, h.Play, h.Action, h.Host, h.Gathering}
}

// Begin makes the run's folder, with its log and its record.
func Begin(cfg *config.Config, messages *site.Messages, opts Options) (*Journal, error) {
	opts.Act = cmp.Or(opts.Act, new(record.OwnAct()))
	opts.Run.User = opts.Act.User
	j := &Journal{cfg: cfg, messages: messages, opts: opts, entries: map[entryKey]int{}, outputs: map[string]string{}, record: opts.Run}
	j.SetRegions(opts.Run.Regions)
	j.removeExpired()
	err := j.start()
	if err != nil {
		j.makeRoom()
		err = j.start()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start the run's log: %w; free some space, run bridge as root, or set log_dir", err)
	}
	j.observers = append(observers{report.NewLog(j.log)}, opts.Observers...)
	if err := markAbandoned(cfg.LogDir); err != nil {
		messages.Warn(err.Error())
	}
	return j, nil
}

// start makes the folder and its first files, or else leaves nothing.
func (j *Journal) start() (err error) {
	now := time.Now().UTC()
	if j.folder, err = logrotate.Begin(j.cfg.LogDir, now); err != nil {
		return err
	}
	j.record.ID, j.record.Status, j.record.Started, j.record.Hosts = j.folder.ID, record.Running, now, []record.Host{}
	var logErr, progressErr error
	j.log, logErr = j.openLog("run.log")
	j.progress, progressErr = j.openLog(record.ProgressName)
	if err := cmp.Or(logErr, progressErr, j.record.Save(j.folder.Dir)); err != nil {
		j.log.file.Close()
		j.progress.file.Close()
		return errors.Join(err, j.folder.Discard())
	}
	return nil
}

// ID returns the run's ID.
func (j *Journal) ID() string { return j.folder.ID }

// SetRegions records the state of each region's listing.
func (j *Journal) SetRegions(regions []inventory.Region) {
	j.record.Regions = append([]inventory.Region{}, regions...)
	for i, region := range regions {
		j.record.Regions[i].Reason = j.text(region.Reason, maxReason)
	}
}

// SetTurnover records which hosts have left or joined the fleet.
func (j *Journal) SetTurnover(t record.Turnover) {
	j.record.Left, j.record.Joined = t.Left, t.Joined
	for _, loss := range t.Losses {
		j.messages.Warn("the fleet has shrunk: " + loss)
	}
}

// Note adds a line to the run's own log.
func (j *Journal) Note(line string) {
	fmt.Fprintln(j.log, time.Now().UTC().Format(time.RFC3339), plain.Line(j.opts.Mask.String(line)))
}

// markAbandoned closes the records of runs whose process was killed.
func markAbandoned(logDir string) error {
	folders, problem := logrotate.Abandoned(logDir)
	for _, folder := range folders {
		err := record.CloseAbandoned(folder.Dir)
		if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		problem = errors.Join(problem, err, folder.End())
	}
	return problem
}

// Fail records, once, an error that is no one host's.
func (j *Journal) Fail(err error) {
	text := j.text(err.Error(), maxReason)
	j.mu.Lock()
	defer j.mu.Unlock()
	if !slices.Contains(j.record.Errors, text) {
		j.record.Errors = append(j.record.Errors, text)
	}
}

// NotRun is Fail for a playbook that could not run.
func (j *Journal) NotRun(playbook string, err error) {
	j.Fail(fmt.Errorf("%s did not run: %w", playbook, err))
	j.mu.Lock()
	defer j.mu.Unlock()
	if !slices.Contains(j.record.NotRun, playbook) {
		j.record.NotRun = append(j.record.NotRun, playbook)
	}
}

// Ended records how a host's turn ended, and returns its entry.
func (j *Journal) Ended(where Place, o runner.Outcome, choice record.Choice) record.Host {
	h := where.entry(o.Host.ID)
	h.Choice = choice
	h.Because, h.PinEnded = j.text(h.Because, maxMessage), j.text(h.PinEnded, maxMessage)
	h.Result, h.Started, h.Seconds = o.Result, o.Started.UTC(), math.Round(o.Duration.Seconds()*1000)/1000
	h.Reason, h.LastLines = j.text(h.Reason, maxReason), j.lastLines(h.LastLines)
	h.Agent, h.OtherBastion = j.text(h.Agent, maxMessage), j.text(h.OtherBastion, maxMessage)
	for i, r := range h.Resources {
		h.Resources[i] = j.resource(r)
	}
	h.SkippedResources, h.Warnings, h.Unjudged = j.texts(h.SkippedResources), j.texts(h.Warnings), j.texts(h.Unjudged)
	for i, e := range h.Events {
		h.Events[i] = runner.Event{Tag: j.text(e.Tag, maxMessage), Data: j.text(e.Data, maxReason)}
	}
	h.PutBack, h.NotPutBack = j.texts(h.PutBack), j.texts(h.NotPutBack)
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
	j.entries[keyOf(h)] = len(j.record.Hosts)
	j.record.Hosts = append(j.record.Hosts, h)
	j.mu.Unlock()
	j.noteProgress(record.TurnEnded, h)
	j.HostEnded(h)
	return h
}

// Order sorts the entries that were recorded since the last call. They were added as their
// hosts ended, and are put in the order of outcomes.
func (j *Journal) Order(outcomes []runner.Outcome) {
	rank := make(map[string]int, len(outcomes))
	for i, o := range outcomes {
		rank[o.Host.ID] = i
	}
	first := j.ordered
	j.ordered = len(j.record.Hosts)
	latest := j.record.Hosts[first:]
	slices.SortStableFunc(latest, func(a, b record.Host) int { return rank[a.Host] - rank[b.Host] })
	for i, h := range latest {
		j.entries[keyOf(h)] = first + i
	}
}

// Supersede marks a host's latest entry of a place, if it has one, as no longer
// saying how the host stands. It is called before the next entry is recorded.
func (j *Journal) Supersede(where Place, host string) {
	j.noteProgress(record.TurnSuperseded, where.entry(host))
	j.mu.Lock()
	defer j.mu.Unlock()
	if i, ok := j.entries[keyOf(where.entry(host))]; ok {
		j.record.Hosts[i].Superseded = true
	}
}

func (j *Journal) noteProgress(event record.Event, entry record.Host) {
	_ = record.WriteProgress(j.progress, event, entry) // a logFile reports its own errors
}

// Save is called between plays. It stores the record if that has a new error or
// has grown by half, so that many small plays do not each pay for the whole of
// it. The progress file has the entries in between.
func (j *Journal) Save() {
	if len(j.record.Errors) > j.saved.errors || 2*len(j.record.Hosts) >= 3*j.saved.entries {
		j.store()
	}
}

func (j *Journal) store() (stored bool) {
	j.record.Warnings = j.messages.Warnings()
	j.saved.entries, j.saved.errors = len(j.record.Hosts), len(j.record.Errors)
	err := j.record.Save(j.folder.Dir)
	if err != nil {
		j.Fail(fmt.Errorf("cannot store the record: %w", err))
	}
	return err == nil
}

// Finish settles the status of the run, stores its record and returns it.
func (j *Journal) Finish(interrupted bool) *record.Run {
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
	j.addAct(rec.Status)
	settle()
	for _, warning := range j.messages.Warnings() {
		fmt.Fprintln(j.log, "warning:", plain.Line(warning))
	}
	report.Recap(j.log, rec, report.Style{})
	j.log.Close()
	j.progress.Close()
	settle() // a log or a record that cannot be written fails the run
	if j.store() {
		_ = os.Remove(j.progress.file.Name()) // if this fails, the finished record still takes precedence
	}
	settle()
	if err := j.folder.End(); err != nil {
		j.messages.Warn(err.Error())
	}
	return rec
}
