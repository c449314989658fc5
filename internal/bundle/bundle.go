// Package bundle takes snapshots of code, and gives the difference between a
// snapshot and whichever earlier one a host has.
//
// A snapshot is a manifest, named by the hash of the tree, and a pack. Only
// files whose stat changed are read again, and archives are ranges of the
// pack, so nothing is compressed twice and memory does not grow with the tree.
package bundle

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	attempts = 5
	// lockWait is how long another run may take to pack the same code.
	lockWait = 5 * time.Minute
	gitWait  = 30 * time.Second
)

var errChanging = errors.New("the code keeps changing while bridge reads it; run again when the update is over")

// Options describe a tree.
type Options struct {
	Name    string   // the tree's folder on hosts, such as "puppet"
	Sources []Source // at least one
	Private []string // files and folders that never ship
	Cache   string   // where snapshots are kept
}

// A Snapshot is a tree at one moment. It is safe for concurrent use.
type Snapshot struct {
	Name string
	Hash string
	// Revision is for people: the start of Hash, after the commit and a slash if
	// the first source is a git checkout.
	Revision string
	// Commit is the whole ID of that commit, or empty.
	Commit string

	dir      string
	manifest []byte // parsed only if some host lacks the tree, or a file is read
	pack     *os.File

	index func() (*index, error)

	mu     sync.Mutex
	deltas map[string]*Delta
}

// Take snapshots a tree. Later changes to the sources do not reach it.
func Take(ctx context.Context, opts Options) (_ *Snapshot, err error) {
	s := &Snapshot{Name: opts.Name, dir: filepath.Join(opts.Cache, opts.Name), deltas: map[string]*Delta{}}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(s.dir, "lock"))
	waiting, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	if _, err := lock.TryLockContext(waiting, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("another process has held %s for %s; find it with fuser, and end it", lock.Path(), lockWait)
	} else if err != nil {
		return nil, err
	}
	defer lock.Close()
	checkedOut := sync.OnceValues(func() (string, error) { return commit(ctx, opts.Sources[0].Dir) })
	go checkedOut() //nolint:errcheck // its result is taken below

	m, err := refresh(s.dir, opts)
	for attempt := 1; attempt < attempts && (errors.Is(err, errChanging) || errors.Is(err, fs.ErrNotExist)); attempt++ {
		time.Sleep(time.Duration(attempt) * 100 * time.Millisecond)
		m, err = refresh(s.dir, opts)
	}
	if err != nil {
		return nil, err
	}
	id, err := checkedOut()
	if err != nil {
		return nil, err
	}
	s.Hash, s.Revision, s.Commit, s.index = m.Hash, m.Hash[:8], id, sync.OnceValues(s.readIndex)
	if id != "" {
		s.Revision = id[:10] + "/" + s.Revision
	}
	if s.manifest, err = os.ReadFile(filepath.Join(s.dir, m.Hash+".json")); err != nil {
		return nil, err
	}
	s.pack, err = os.Open(filepath.Join(s.dir, m.Pack))
	return s, err
}

// commit returns the commit of a git checkout, or "" for another folder.
func commit(ctx context.Context, dir string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, gitWait)
	defer cancel()
	git := exec.CommandContext(ctx, "git", "-C", dir, "rev-parse", "--verify", "HEAD")
	git.WaitDelay = time.Second
	id, err := git.Output()
	switch {
	case err == nil:
		return strings.TrimSpace(string(id)), nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "", fmt.Errorf("git rev-parse in %s did not answer within %s; see whether its filesystem hangs", dir, gitWait)
	}
	return "", ctx.Err()
}

// Close releases the snapshot.
func (s *Snapshot) Close() error { return s.pack.Close() }

// refresh returns the manifest of the sources as they are. If they were packed
// already, it has no Entries.
func refresh(dir string, opts Options) (*manifest, error) {
	taken := time.Now()
	entries, err := scan(opts.Sources, opts.Private)
	if err != nil {
		return nil, err
	}
	link, _ := os.Readlink(filepath.Join(dir, "latest"))
	m := &manifest{Taken: taken, Hash: strings.TrimSuffix(link, ".json")}
	m.Pack = packName(entries, m.Hash)
	if exists(filepath.Join(dir, m.Pack)) && exists(filepath.Join(dir, link)) {
		return m, nil
	}

	file, err := os.CreateTemp(dir, "new")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	m.Entries = entries
	if err := m.fill(dir, newPacker(file)); err != nil {
		return nil, err
	}
	if again, err := scan(opts.Sources, opts.Private); err != nil {
		return nil, err
	} else if !slices.EqualFunc(entries, again, sameStat) {
		return nil, errChanging
	}
	m.Pack = packName(entries, m.Hash)
	if slices.ContainsFunc(entries, func(e entry) bool { return !m.settled(e) }) {
		m.Pack = fmt.Sprintf("%d.pack", taken.UnixNano()) // so that the next run looks again
	}
	return m, save(dir, m, file)
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

// fill packs m's entries, from the latest pack where it has them, and sets Hash.
func (m *manifest) fill(dir string, p *packer) error {
	old, oldPack, err := latest(dir)
	if err != nil {
		return err
	}
	defer oldPack.Close()
	previous, sum := byPath(old.Entries), sha256.New()
	for i := range m.Entries {
		e := &m.Entries[i]
		if was := previous[e.Path]; sameStat(was, *e) && old.settled(was) {
			err = p.reuse(e, was, oldPack)
		} else {
			err = p.add(e)
		}
		if err != nil {
			return err
		}
		fmt.Fprintf(sum, "%s\x00%d %s\x00", e.Path, e.Mode, e.Sum)
	}
	m.Hash = fmt.Sprintf("%x", sum.Sum(nil)[:16])
	return p.out.Flush()
}

func sameStat(a, b entry) bool { return a.Path == b.Path && a.Mode == b.Mode && a.Stat == b.Stat }

func byPath(entries []entry) map[string]entry {
	index := make(map[string]entry, len(entries))
	for _, e := range entries {
		index[e.Path] = e
	}
	return index
}
