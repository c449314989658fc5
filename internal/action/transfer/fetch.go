package transfer

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"al.essio.dev/pkg/shellescape"

	"bridge/internal/action"
	"bridge/internal/remote"
	"bridge/internal/text/lines"
	"bridge/internal/text/plain"
	"bridge/runner"
)

//go:embed fetch.sh
var fetchScript string

// maxListing is the most bytes that a host's list of files may take.
const maxListing = 16 << 20

// Fetch is the engine of bridge fetch.
type Fetch struct {
	Src     string // a path or a glob on each host
	Dir     string // gets a folder for each host
	MaxSize int64  // of all that one host sends
}

// A hostFile is one entry of a host's listing. None of it is trusted.
type hostFile struct {
	name     string // absolute and clean
	kind     uint32 // as in st_mode
	size     int64
	modified time.Time
}

// Validate checks the arguments. It comes before the run.
func (f Fetch) Validate() error {
	info, err := os.Stat(f.Dir)
	if f.Dir == "" || err == nil && !info.IsDir() {
		return fmt.Errorf("DIR is %q, which is not a folder; name one, which need not exist", f.Dir)
	}
	return checkHostPath("SRC", f.Src)
}

// Check implements action.Engine. Validate has already checked everything.
func (Fetch) Check(context.Context, *action.BoundPlay, bool) error { return nil }

// Load implements action.Engine.
func (f Fetch) Load(_ context.Context, play *action.BoundPlay) (action.Steps, error) {
	step := play.Step(f)
	step.Unlocked = true
	return step.Only(), nil
}

// Apply fetches from one host.
func (f Fetch) Apply(ctx context.Context, s action.Session) (runner.Result, error) {
	found, err := f.list(ctx, s)
	if err != nil {
		return runner.Result{}, err
	}
	root, err := openHostFolder(f.Dir, s.Host().ID)
	if err != nil {
		return runner.Result{}, err
	}
	defer root.Close()
	var files []*download
	skipped := 0
	for _, l := range found {
		switch l.kind {
		case syscall.S_IFREG:
			files = append(files, &download{hostFile: l, root: root, log: s.Log()})
		case syscall.S_IFDIR:
			err = cmp.Or(err, root.MkdirAll("."+l.name, 0o700))
		default:
			skipped++
			fmt.Fprintln(s.Log(), plain.Line(l.name+": left out, since it is a symlink or a special file"))
		}
	}
	if skipped == len(found) {
		err = fmt.Errorf("%s is neither a file nor a folder; correct SRC", f.Src)
	}
	if err != nil {
		return runner.Result{}, err
	}
	resources, err := fetchFiles(ctx, s, files)
	result := resultOf(s, resources)
	if skipped > 0 && result.Reason == "" {
		result.Reason = fmt.Sprintf("left out %d symlinks or special files", skipped)
	}
	return result, err
}

func (f Fetch) list(ctx context.Context, s remote.Session) ([]hostFile, error) {
	token := rand.Text()[:12]
	var tail lines.Tail
	exit, err := s.Run(ctx, remote.Job{Output: &tail, Command: fmt.Sprintf("pattern=%s cap=%d token=%s\n%s\nlist_to_report",
		shellescape.Quote(path.Clean(f.Src)), maxListing, token, fetchScript)})
	if err != nil {
		return nil, err
	}
	rows := strings.Split("\n"+string(exit.Report), "\n"+token+" ")[1:]
	switch {
	case len(rows) > MaxFiles+1 || len(exit.Report) >= maxListing:
		return nil, fmt.Errorf("%s stands for more than the limit of %d files; narrow it, or fetch an archive", f.Src, MaxFiles)
	case len(rows) == 0 || rows[len(rows)-1] != "end 0\n":
		return nil, fmt.Errorf("cannot list all of %s (%s); narrow it, or run again", f.Src, tail.Last())
	case len(rows) == 1:
		return nil, fmt.Errorf("nothing on the host matches %s; correct SRC", f.Src)
	}
	return f.parseListing(rows[:len(rows)-1])
}

func (f Fetch) parseListing(rows []string) (found []hostFile, _ error) {
	seen, total := map[string]bool{}, int64(0)
	for _, row := range rows {
		fields := strings.SplitN(row, " ", 4)
		if len(fields) < 4 || !path.IsAbs(fields[3]) || slices.Contains(strings.Split(fields[3], "/"), "..") {
			return nil, fmt.Errorf("the host lists %q, which is not an absolute path without ..; nothing was fetched", plain.Clip(row, 200))
		}
		mode, modeErr := strconv.ParseUint(fields[0], 16, 32)
		bytes, sizeErr := strconv.ParseUint(fields[1], 10, 62)
		seconds, timeErr := strconv.ParseInt(fields[2], 10, 64)
		if cmp.Or(modeErr, sizeErr, timeErr) != nil {
			return nil, fmt.Errorf("the host lists %q, which stat does not print; nothing was fetched", plain.Clip(row, 200))
		}
		l := hostFile{path.Clean(fields[3]), uint32(mode) & syscall.S_IFMT, int64(bytes), time.Unix(seconds, 0)}
		if seen[l.name] {
			continue
		}
		if l.kind == syscall.S_IFREG {
			total = min(total+l.size, 1<<62)
		}
		seen[l.name], found = true, append(found, l)
	}
	if total > f.MaxSize {
		return nil, fmt.Errorf("%s takes %s, which is past the limit of %s; raise --max-size, or narrow it", f.Src, size(total), size(f.MaxSize))
	}
	return found, nil
}

// openHostFolder makes DIR/HOST, which only the operator can enter, and returns
// it as a root that no name and no symlink leads out of.
func openHostFolder(dir, host string) (*os.Root, error) {
	name := filepath.Join(dir, host)
	if filepath.Base(name) != host {
		return nil, errors.New("its name cannot be a folder's; rename the host")
	}
	if err := os.MkdirAll(name, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	opened, openedErr := root.Stat(".")
	named, namedErr := os.Lstat(name)
	if cmp.Or(openedErr, namedErr) != nil || !os.SameFile(opened, named) || !ownedByOperator(opened) {
		err = fmt.Errorf("%s is a symlink, or another user's; remove it, or choose another DIR", name)
	} else {
		err = root.Chmod(".", 0o700)
	}
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return root, nil
}

func ownedByOperator(info fs.FileInfo) bool {
	return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}
