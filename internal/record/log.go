package record

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"time"

	"bridge/internal/suggest"
	"bridge/logrotate"
)

// followEvery is how often a live run's log is looked at.
const followEvery = 200 * time.Millisecond

// A Log is one host's output in one run.
type Log struct {
	io.ReadCloser
	Run string

	logDir string
}

// OpenLog opens a host's log in a run, or if id is empty in the newest run
// that has one. Runs that cannot be read are passed to warn.
func OpenLog(logDir, id, host string, warn func(string)) (*Log, error) {
	if id != "" {
		r, err := Read(logDir, id)
		if err != nil {
			return nil, err
		}
		log, err := openLog(logDir, r.ID, host)
		if errors.Is(err, fs.ErrNotExist) {
			err = r.whyNoLog(host)
		}
		return log, err
	}
	known := map[string]bool{}
	var why error
	for r, err := range History(logDir) {
		if errors.Is(err, fs.ErrPermission) {
			return nil, err
		} else if err != nil {
			warn(err.Error())
			continue
		}
		started := r.Finished.IsZero() // an unfinished record lacks its last play
		for _, h := range r.Hosts {
			known[h.Host], started = true, started || h.Host == host && h.Log != ""
		}
		if started {
			if log, err := openLog(logDir, r.ID, host); !errors.Is(err, fs.ErrNotExist) {
				return log, err
			}
		}
		if why == nil && known[host] {
			why = r.whyNoLog(host)
		}
	}
	if why != nil {
		return nil, why
	}
	return nil, fmt.Errorf("no run in %s has a log of %q; %s", logDir, host, suggest.Or(host, slices.Sorted(maps.Keys(known)), "bridge hosts lists the names"))
}

func openLog(logDir, id, host string) (*Log, error) {
	file, err := logrotate.Open(logDir, id, logrotate.HostLog(host))
	if err != nil {
		return nil, err
	}
	return &Log{file, id, logDir}, nil
}

func (r *Run) whyNoLog(host string) error {
	var names []string
	for _, h := range r.Hosts {
		if h.Host == host {
			return fmt.Errorf("run %s has no log of %s, which was %s: %s", r.ID, host, h.Status, h.Reason)
		}
		names = append(names, h.Host)
	}
	return fmt.Errorf("run %s has no log of %q; %s", r.ID, host, suggest.Or(host, names, "leave out --run for the newest run that has one"))
}

// AwaitLog is OpenLog for a reader who wants to watch: while runs are live, it
// waits for one of them, or for the one that id names, to reach the host.
func AwaitLog(ctx context.Context, logDir, id, host string, warn func(string)) (*Log, error) {
	if id != "" {
		r, err := Read(logDir, id)
		if err != nil {
			return nil, err
		}
		id = r.ID
	}
	for waited := false; ; waited = true {
		ids, err := logrotate.List(logDir)
		if err != nil {
			return nil, err
		}
		live := slices.DeleteFunc(ids, func(run string) bool { return id != "" && run != id || !logrotate.Live(logDir, run) })
		if len(live) == 0 {
			return OpenLog(logDir, id, host, warn)
		}
		for _, run := range slices.Backward(live) {
			if log, err := openLog(logDir, run, host); !errors.Is(err, fs.ErrNotExist) {
				return log, err
			}
		}
		if !waited {
			warn(fmt.Sprintf("run %s has not reached %s; waiting", live[0], host))
		}
		if err := pause(ctx); err != nil {
			return nil, err
		}
	}
}

// Follow copies the log to w, and what is added to it, until its run ends.
func (l *Log) Follow(ctx context.Context, w io.Writer) error {
	for {
		live := logrotate.Live(l.logDir, l.Run)
		if _, err := io.Copy(w, l); err != nil || !live {
			return err
		}
		if err := pause(ctx); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(followEvery):
		return nil
	}
}
