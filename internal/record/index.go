package record

import (
	"errors"
	"io/fs"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"time"

	"github.com/sourcegraph/conc/iter"

	"bridge/internal/system/store"
	"bridge/logrotate"
	"bridge/runner"
)

const indexName = ".index.json"

// A Listing is a run with its hosts counted.
type Listing struct {
	ID       string                `json:"id"`
	Command  string                `json:"command"`
	Event    string                `json:"event,omitempty"`
	User     string                `json:"user,omitempty"`
	Status   Status                `json:"status"`
	Noop     bool                  `json:"noop"`
	Limit    string                `json:"limit,omitempty"`
	Started  time.Time             `json:"started"`
	Finished time.Time             `json:"finished,omitzero"`
	Counts   map[runner.Status]int `json:"counts"` // of the record's entries
}

func (r *Run) listing() Listing {
	return Listing{r.ID, r.Command, r.Event, r.User, r.Status, r.Noop, r.Limit, r.Started, r.Finished, r.Counts()}
}

// An index saves reading every record to list the runs or to find a host's log.
// It is only a copy: whoever reads it first checks it against the runs on disk,
// and one that is missing or damaged is made again.
type index struct {
	store.Versioned
	Runs  []indexedRun        `json:"runs"` // oldest first
	Hosts map[string]lastRuns `json:"hosts"`

	unread []error
}

type indexedRun struct {
	Listing
	Folder string `json:"folder"` // its ID on disk
	Stamp  string `json:"stamp"`  // of its record when that was read; empty for a live run
}

// lastRuns are the newest runs that have an entry, and a log, of a host.
type lastRuns struct {
	Entry string `json:"entry"`
	Log   string `json:"log,omitempty"`
}

// List returns the runs under logDir, newest first: all of them, or else the
// last few. The error names the runs that cannot be read.
func List(logDir string, last int) ([]Listing, error) {
	runs := []Listing{}
	if last > 0 && last <= recentRuns {
		var unread error
		for r, err := range History(logDir) {
			if err != nil {
				unread = errors.Join(unread, err)
				continue
			}
			runs = append(runs, r.listing())
			if len(runs) == last {
				break
			}
		}
		return runs, unread
	}
	ix, err := readIndex(logDir, math.MaxInt, Read)
	if err != nil {
		return runs, err
	}
	for _, r := range slices.Backward(ix.Runs) {
		if last == 0 || len(runs) < last {
			runs = append(runs, r.Listing)
		}
	}
	return runs, errors.Join(ix.unread...)
}

// maxIndexedByRun is how many records a run reads for the index. Without a limit,
// the first run after an upgrade would be held up by every run that is kept.
const maxIndexedByRun = 200

// A reader does what Read does.
type reader func(logDir, id string) (*Run, error)

// UpdateIndex adds new runs to the index of logDir, and to its cache of changes. stored, if it
// is not nil, is a finished run as it has just been saved, which then need not be read again.
func UpdateIndex(logDir string, stored *Run) {
	read := func(logDir, id string) (*Run, error) {
		if stored != nil && id == stored.ID {
			return stored, nil
		}
		return Read(logDir, id)
	}
	_, _ = readIndex(logDir, maxIndexedByRun, read)
	updateChanges(logDir, maxIndexedByRun, read)
}

// readIndex returns the index. It first adds the newest runs that the index lacks,
// no more than most of them, and stores the result if it can.
func readIndex(logDir string, most int, read reader) (*index, error) {
	ids, err := logrotate.List(logDir)
	if err != nil {
		return nil, err
	}
	file, ix := filepath.Join(logDir, indexName), &index{}
	readErr := store.Read(file, ix)
	if readErr != nil || ix.Hosts == nil {
		ix = &index{Hosts: map[string]lastRuns{}}
	}
	rank := make(map[string]int, len(ids))
	for i, id := range ids {
		rank[id] = i + 1
	}
	before := slices.Clone(ix.Runs)
	missing := ix.forgetChanged(logDir, ids, rank)
	ix.add(logDir, missing[max(0, len(missing)-most):], rank, read)
	if ix.needsRebuilding(before) {
		ix = &index{Hosts: map[string]lastRuns{}}
		ix.add(logDir, ids[max(0, len(ids)-most):], rank, read)
	}
	same := slices.EqualFunc(before, ix.Runs, func(a, b indexedRun) bool { return a.Folder == b.Folder && a.Stamp == b.Stamp })
	if !same && !errors.As(readErr, new(*store.NewerError)) {
		_ = store.Write(file, ix) // the reader may not be allowed to, and the disk may be full
	}
	return ix, nil
}

// forgetChanged drops the runs that have gone or changed, and returns those of
// ids that the index then lacks.
func (ix *index) forgetChanged(logDir string, ids []string, rank map[string]int) []string {
	current := map[string]bool{}
	ix.Runs = slices.DeleteFunc(ix.Runs, func(r indexedRun) bool {
		current[r.Folder] = rank[r.Folder] > 0 && r.Stamp != "" && r.Stamp == logrotate.Stamp(logDir, r.Folder, FileName)
		return !current[r.Folder]
	})
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return current[id] })
}

// add reads some runs, a few at once.
func (ix *index) add(logDir string, ids []string, rank map[string]int, read reader) {
	type reading struct {
		run   *Run
		stamp string
		err   error
	}
	for some := range slices.Chunk(ids, 16) {
		readings := iter.Map(some, func(id *string) reading {
			stamp := logrotate.Stamp(logDir, *id, FileName) // first, so that a later change shows
			run, err := read(logDir, *id)
			return reading{run, stamp, err}
		})
		for i, r := range readings {
			switch {
			case errors.Is(r.err, fs.ErrNotExist): // only just begun, or only just removed
			case r.err != nil:
				ix.unread = append(ix.unread, r.err)
			case r.run.Status == Running:
				ix.addRun(indexedRun{r.run.listing(), some[i], ""}, r.run.Hosts, rank)
			default:
				ix.addRun(indexedRun{r.run.listing(), some[i], r.stamp}, r.run.Hosts, rank)
			}
		}
	}
	slices.SortFunc(ix.Runs, func(a, b indexedRun) int { return rank[a.Folder] - rank[b.Folder] })
}

func (ix *index) addRun(r indexedRun, entries []Host, rank map[string]int) {
	ix.Runs = append(ix.Runs, r)
	for _, h := range entries {
		last := ix.Hosts[h.Host]
		if rank[r.Folder] > rank[last.Entry] {
			last.Entry = r.Folder
		}
		if h.Log != "" && rank[r.Folder] > rank[last.Log] {
			last.Log = r.Folder
		}
		ix.Hosts[h.Host] = last
	}
}

// needsRebuilding removes from Hosts the runs that have been deleted. It reports
// whether a host's last run was deleted while an older run was kept, since only a
// new index can tell whether the host is in that one. Rotation deletes the oldest
// runs first, so it never causes this.
func (ix *index) needsRebuilding(before []indexedRun) bool {
	kept := map[string]bool{"": true}
	for _, r := range ix.Runs {
		kept[r.Folder] = true
	}
	gaps, olderKept := map[string]bool{}, false
	for _, r := range before {
		gaps[r.Folder] = olderKept && !kept[r.Folder]
		olderKept = olderKept || kept[r.Folder]
	}
	for host, last := range ix.Hosts {
		if gaps[last.Entry] || gaps[last.Log] {
			return true
		}
		if !kept[last.Log] {
			ix.Hosts[host] = lastRuns{Entry: last.Entry}
		}
	}
	maps.DeleteFunc(ix.Hosts, func(_ string, last lastRuns) bool { return !kept[last.Entry] })
	return false
}
