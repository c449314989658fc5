package journal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"bridge/internal/record"
	"bridge/internal/text/lines"
	"bridge/internal/text/plain"
	"bridge/logrotate"
)

// A logFile never returns an error from Write, so that no host loses its result to
// a full disk on the bastion. The error fails the run as a whole instead.
type logFile struct {
	file    *os.File
	journal *Journal
}

func (j *Journal) openLog(name string) (*logFile, error) {
	file, err := j.folder.Append(name)
	return &logFile{file, j}, err
}

func (l *logFile) Write(p []byte) (int, error) {
	_, err := l.file.Write(p)
	l.note(err)
	return len(p), nil
}

func (l *logFile) Close() { l.note(l.file.Close()) }

func (l *logFile) note(err error) {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		l.journal.Fail(fmt.Errorf("the logs in %s are incomplete: %w", l.journal.folder.Dir, e.Err))
	}
}

// A HostLog takes a host's raw output, and stores each line once it is whole,
// with secrets masked and control characters escaped. Several goroutines may
// write to it at once.
type HostLog struct {
	file *logFile
	host string

	mu    sync.Mutex
	mask  io.WriteCloser // writes to lines
	lines *lines.Writer  // calls store
	kept  lines.Tail
}

// OpenHostLog begins a turn in a host's log. The caller closes it.
func (j *Journal) OpenHostLog(where Place, host string) (*HostLog, error) {
	file, err := j.openLog(logrotate.HostLog(host))
	if err != nil {
		return nil, err
	}
	fmt.Fprintln(file, "==", time.Now().UTC().Format(time.RFC3339), plain.Line(where.Playbook+": "+where.Play))
	entry := where.entry(host)
	entry.Started, entry.Log = time.Now().UTC(), file.file.Name()
	if !where.AfterPause { // a second check changes nothing, and has no entry if it passes
		j.noteProgress(record.TurnStarted, entry)
	}
	l := &HostLog{file: file, host: host}
	l.lines = lines.NewBlockWriter(l.store)
	l.mask = j.opts.Mask.Writer(l.lines)
	return l, nil
}

func (l *HostLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.mask.Write(p)
}

// store takes many lines at once, since a write for each would let a chatty job
// take all of the bastion's CPU.
func (l *HostLog) store(raw []byte) {
	text := make([]byte, 0, len(raw)+1)
	for line := range strings.Lines(string(raw)) {
		if line != "\n" {
			text = append(text, plain.Line(strings.TrimRight(line, "\r\n"))...)
		}
		text = append(text, '\n')
	}
	_, _ = l.file.Write(text)
	opts := &l.file.journal.opts
	if opts.Output != nil {
		opts.Output(l.host, string(text[:len(text)-1]))
	}
	if opts.KeepOutput {
		_, _ = l.kept.Write(text)
	}
}

// Close stores what is held back.
func (l *HostLog) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.mask.Close()
	l.lines.Flush()
	l.file.Close()
	j := l.file.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	j.outputs[l.host] = l.kept.String()
}
