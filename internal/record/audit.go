package record

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"bridge/internal/secrets/mask"
	"bridge/internal/system/store"
)

// The audit trail is a file of JSON lines for each month, in a folder of log_dir that rotation leaves alone.
const (
	auditFolder = "audit"
	auditName   = "2006-01.jsonl"
	shortMonth  = 28 * 24 * time.Hour
)

// An Act is one thing that someone did. Its arguments are masked.
type Act struct {
	store.Versioned
	Time   time.Time `json:"time"`
	User   string    `json:"user"`
	From   string    `json:"from,omitempty"` // the address of the SSH client
	Args   []string  `json:"args"`           // bridge's own
	Hosts  []string  `json:"hosts,omitempty"`
	Run    string    `json:"run,omitempty"`
	Status Status    `json:"status,omitempty"` // of the run, once it has ended
}

// OwnAct returns what this process was asked to do, and by whom, not yet masked.
func OwnAct() Act {
	from, _, _ := strings.Cut(os.Getenv("SSH_CONNECTION"), " ")
	return Act{User: Operator(), From: from, Args: os.Args[1:]}
}

var assignment = regexp.MustCompile(`([\w.-]+)=('[^']*'|"[^"]*"|[^\s;&|]+)`)

// Masked hides the known secrets in the arguments, and each VALUE of a KEY=VALUE whose key names a secret.
func (a Act) Masked(hideKnown func(string) string) Act {
	a.Args = slices.Clone(a.Args)
	for i, arg := range a.Args {
		arg = hideKnown(arg)
		if key, _, found := strings.Cut(arg, "="); found && !strings.Contains(key, " ") && mask.NamesSecret(key) && !isShell(a.Args, i) {
			arg = key + "=" + mask.Hidden
		}
		a.Args[i] = assignment.ReplaceAllStringFunc(arg, func(pair string) string {
			if key, _, _ := strings.Cut(pair, "="); mask.NamesSecret(key) {
				return key + "=" + mask.Hidden
			}
			return pair
		})
	}
	return a
}

// isShell reports whether an argument is a whole command line, as the only one after -- is.
func isShell(args []string, i int) bool { return i > 0 && i == len(args)-1 && args[i-1] == "--" }

// A Trail is the audit trail of a log_dir.
type Trail struct {
	LogDir string
	Keep   time.Duration // no limit if zero
}

// Add writes an act down, and removes the months that are past Keep. A run is added
// as it begins, and again with its status.
func (t Trail) Add(a Act) error {
	a.Format, a.Time = store.Format, a.Time.UTC()
	if err := t.append(a); err != nil {
		return fmt.Errorf("cannot write to the audit trail: %w; free some space, or run bridge as root", err)
	}
	t.removeExpired(time.Now())
	return nil
}

func (t Trail) append(a Act) error {
	dir := filepath.Join(t.LogDir, auditFolder)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	f, err := os.OpenFile(filepath.Join(dir, a.Time.Format(auditName)), os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return err
	}
	var line bytes.Buffer
	if endsMidLine(f) {
		line.WriteByte('\n')
	}
	if err = appendLine(&line, a); err == nil {
		_, err = f.Write(line.Bytes())
	}
	return errors.Join(err, f.Sync(), f.Close())
}

// endsMidLine reports whether a full disk has cut the last line short.
func endsMidLine(f *os.File) bool {
	last := []byte{'\n'}
	if info, err := f.Stat(); err == nil && info.Size() > 0 {
		_, _ = f.ReadAt(last, info.Size()-1)
	}
	return last[0] != '\n'
}

type month struct {
	file string
	end  time.Time
}

// months returns the trail's files, oldest first.
func (t Trail) months() (months []month, _ error) {
	dir := filepath.Join(t.LogDir, auditFolder)
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if start, err := time.Parse(auditName, entry.Name()); err == nil {
			months = append(months, month{filepath.Join(dir, entry.Name()), start.AddDate(0, 1, 0)})
		}
	}
	return months, nil
}

// removeExpired always spares as many months as Keep spans, so that a wrong clock cannot erase the trail.
func (t Trail) removeExpired(now time.Time) {
	months, _ := t.months()
	for _, m := range months[:max(0, len(months)-1-int(t.Keep/shortMonth))] {
		if t.Keep > 0 && now.Sub(m.end) > t.Keep {
			_ = os.Remove(m.file) // the next act tries again
		}
	}
}

// Since returns the acts from a time on, oldest first.
func (t Trail) Since(since time.Time) ([]Act, error) {
	months, err := t.months()
	acts, runs := []Act{}, map[string]int{}
	for _, m := range months {
		if !m.end.After(since) {
			continue
		}
		data, readErr := os.ReadFile(m.file)
		err = errors.Join(err, readErr)
		for _, a := range readLines[Act](bytes.NewReader(data)) {
			if i, begun := runs[a.Run]; begun && a.Run != "" {
				acts[i].Status = a.Status
			} else if !a.Time.Before(since) {
				runs[a.Run], acts = len(acts), append(acts, a)
			}
		}
	}
	slices.SortStableFunc(acts, func(a, b Act) int { return a.Time.Compare(b.Time) })
	if err != nil {
		err = fmt.Errorf("cannot read the audit trail: %w", err)
	}
	return acts, err
}
