package record

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"bridge/internal/text/plain"
	"bridge/internal/text/suggest"
	"bridge/logrotate"
)

// followEvery is how often a live run's log is looked at.
const followEvery = 200 * time.Millisecond

// Looking through the newest few runs is quicker than reading the index. These
// are how many are searched for a log, and how many records are read for a list.
const (
	recentLogs = 5
	recentRuns = 20
)

// A Log is one host's output in one run.
type Log struct {
	io.ReadCloser
	Run, Host string

	logDir string
}

// OpenLog opens a host's log in a run, or if id is empty in the newest run
// that has one. The name may lack the host's domain. Runs that cannot be read
// are passed to warn.
func OpenLog(logDir, id, name string, warn func(string)) (*Log, error) {
	readOnce := newIndexReader(logDir)
	host, err := fullName(logDir, id, name, readOnce)
	if err != nil {
		return nil, err
	}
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
	if log, err := recentLog(logDir, host); !errors.Is(err, fs.ErrNotExist) {
		return log, err
	}
	ix, err := readOnce()
	if err != nil {
		return nil, err
	}
	for _, err := range ix.unread {
		if errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		warn(err.Error())
	}
	last, known := ix.Hosts[host]
	for _, r := range slices.Backward(ix.Runs) {
		if r.Folder == last.Log || r.Finished.IsZero() { // an unfinished record may lack its last play
			if log, err := openLog(logDir, r.Folder, host); !errors.Is(err, fs.ErrNotExist) {
				return log, err
			}
		}
	}
	if known {
		r, err := Read(logDir, last.Entry)
		if err != nil {
			return nil, err
		}
		return nil, r.whyNoLog(host)
	}
	return nil, fmt.Errorf("no run in %s has a log of %q; %s", logDir, host, suggest.Or(host, slices.Sorted(maps.Keys(ix.Hosts)), "bridge hosts lists the names"))
}

// An indexReader reads the whole index when it is first called.
type indexReader func() (*index, error)

func newIndexReader(logDir string) indexReader {
	return sync.OnceValues(func() (*index, error) { return readIndex(logDir, math.MaxInt, Read) })
}

// recentLog looks for a host's log in the last few runs, which needs no index.
func recentLog(logDir, host string) (*Log, error) {
	ids, err := logrotate.List(logDir)
	if err != nil {
		return nil, err
	}
	for _, id := range slices.Backward(ids[max(0, len(ids)-recentLogs):]) {
		log, err := openLog(logDir, id, host)
		if err == nil || errors.Is(err, fs.ErrPermission) {
			return log, err
		}
	}
	return nil, fs.ErrNotExist
}

// fullName returns the recorded host that a name stands for, in any letter case
// and with or without its domain, or else the name. If id is not empty, only
// that run's hosts count. Otherwise those of the last few runs come first.
func fullName(logDir, id, name string, readOnce indexReader) (string, error) {
	found, err := hostsCalled(logDir, id, name, readOnce)
	switch {
	case err != nil:
		return "", err
	case len(found) == 0 || slices.Contains(found, name):
		return name, nil
	case len(found) > 1:
		return "", fmt.Errorf("%s stands for %d hosts; name one of %s", name, len(found), plain.Clip(strings.Join(found, ", "), 400))
	}
	return found[0], nil
}

func hostsCalled(logDir, id, name string, readOnce indexReader) ([]string, error) {
	if id != "" {
		r, err := Read(logDir, id)
		if err != nil {
			return nil, err
		}
		return MatchingName(name, r.hostNames()), nil
	}
	if log, err := recentLog(logDir, name); err == nil {
		return nil, log.Close()
	}
	var recent []string
	read := 0
	for r, err := range History(logDir) {
		if err == nil { // OpenLog reports the others
			recent = append(recent, r.hostNames()...)
		}
		read++
		if read == recentLogs {
			break
		}
	}
	if found := MatchingName(name, recent); len(found) > 0 {
		return found, nil
	}
	ix, err := readOnce()
	if err != nil {
		return nil, err
	}
	return MatchingName(name, slices.Collect(maps.Keys(ix.Hosts))), nil
}

// MatchingName returns the hosts that have a name, in any letter case and with or
// without their domain. They are sorted, and take the place of hosts.
func MatchingName(name string, hosts []string) []string {
	hosts = slices.DeleteFunc(hosts, func(host string) bool {
		short, _, _ := strings.Cut(host, ".")
		return !strings.EqualFold(host, name) && (!strings.EqualFold(short, name) || net.ParseIP(host) != nil)
	})
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func (r *Run) hostNames() []string {
	names := make([]string, len(r.Hosts))
	for i, h := range r.Hosts {
		names[i] = h.Host
	}
	return names
}

func openLog(logDir, id, host string) (*Log, error) {
	file, err := logrotate.Open(logDir, id, logrotate.HostLog(host))
	if err != nil {
		return nil, err
	}
	return &Log{file, id, host, logDir}, nil
}

func (r *Run) whyNoLog(host string) error {
	for _, h := range r.Hosts {
		if h.Host == host {
			return fmt.Errorf("run %s has no log of %s, which was %s: %s", r.ID, host, h.Status, h.Reason)
		}
	}
	return fmt.Errorf("run %s has no log of %q; %s", r.ID, host, suggest.Or(host, r.hostNames(), "leave out --run for the newest run that has one"))
}

// AwaitLog is OpenLog for a reader who wants to watch: while runs are live, it
// waits for one of them, or for the one that id names, to reach the host.
func AwaitLog(ctx context.Context, logDir, id, name string, warn func(string)) (*Log, error) {
	host, err := fullName(logDir, id, name, newIndexReader(logDir))
	if err != nil {
		return nil, err
	}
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
		_, err := io.Copy(w, l)
		if err != nil || !live {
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
