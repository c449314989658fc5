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
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	attempts = 5
	// lockWait is how long another run may take to pack the same code.
	lockWait = 5 * time.Minute
)

var errChanging = errors.New("the code keeps changing while bridge reads it; run again when the update is over")

// Options describe a tree.
type Options struct {
	Name    string   // the tree's folder on hosts, such as "puppet"
	Sources []Source // at least one
	// Private are the files and folders that never ship. Nor do the backups
	// beside them, or copies of the files.
	Private []string
	// Lent are symlinks that count as the files and folders that they lead to.
	Lent  []string
	Cache string // where snapshots are kept
	// OtherCaches are patterns for the other caches whose trees a host may have.
	OtherCaches []string
}

// A Snapshot is a tree at one moment. It is safe for concurrent use.
type Snapshot struct {
	Name string
	Hash string
	// Revision is for people: the start of Hash, after the commit and a slash if
	// the first source is in git. A Dirty commit ends in -dirty.
	Revision string
	// Commit is the whole ID of that commit, or empty.
	Commit string
	// Dirty is set if the tree has edits that the commit lacks.
	Dirty bool
	// Warnings name what was withheld, and what perhaps should have been.
	Warnings []string
	// Preview keeps the tree apart from the one that a host converges from, and
	// has it removed when the job ends.
	Preview bool

	others   []string // Options.OtherCaches
	dir      string
	pack     *os.File
	checksum uint32 // of the pack
	links    []byte // those that Derive adds, packed
	index    func() (*index, error)

	mu     sync.Mutex
	deltas map[string]*Delta
}

// Take snapshots a tree. Later changes to the sources do not reach it.
func Take(ctx context.Context, opts Options) (_ *Snapshot, err error) {
	s := &Snapshot{Name: opts.Name, dir: filepath.Join(opts.Cache, opts.Name), others: opts.OtherCaches, deltas: map[string]*Delta{}}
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

	last, err := refresh(ctx, s.dir, opts)
	for attempt := 1; attempt < attempts && (errors.Is(err, errChanging) || errors.Is(err, fs.ErrNotExist)); attempt++ {
		time.Sleep(time.Duration(attempt) * 100 * time.Millisecond)
		last, err = refresh(ctx, s.dir, opts)
	}
	if err != nil {
		return nil, err
	}
	s.Hash, s.Revision, s.Commit, s.Dirty, s.Warnings = last.Hash, last.revision(), last.Commit, last.Dirty, last.Warnings
	s.checksum, s.index = last.Checksum, sync.OnceValues(s.readIndex)
	s.pack, err = os.Open(filepath.Join(s.dir, last.Pack))
	return s, err
}

// Close releases the snapshot.
func (s *Snapshot) Close() error { return s.pack.Close() }

// refresh returns the summary of the sources as they are, and packs them unless
// they were packed already.
func refresh(ctx context.Context, dir string, opts Options) (*summary, error) {
	taken := time.Now()
	checkedOut := sync.OnceValues(func() (string, error) { return head(ctx, opts.Sources[0].Dir) })
	go checkedOut() //nolint:errcheck // its result is taken below
	found, err := scan(ctx, opts)
	if err != nil {
		return nil, err
	}
	next := &summary{Scan: found.fingerprint()}
	if next.Head, err = checkedOut(); err != nil {
		return nil, err
	}
	last, err := readSummary(dir)
	if err != nil || (last.Scan == next.Scan && last.Head == next.Head) {
		return last, err
	}

	file, err := os.CreateTemp(dir, "new")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	m := &manifest{Taken: taken, Pack: fmt.Sprintf("%d.pack", taken.UnixNano())}
	if err := m.fill(dir, last, found, newPacker(file)); err != nil {
		return nil, err
	}
	if err := next.askGit(ctx, found, opts.Sources, m.Entries); err != nil {
		return nil, err
	}
	// The pack and git's answers are of one tree only if nothing has moved since the scan.
	if again, err := scan(ctx, opts); err != nil {
		return nil, err
	} else if again.fingerprint() != next.Scan {
		return nil, errChanging
	}
	if slices.ContainsFunc(slices.Concat(found.entries, found.private.files), func(e entry) bool { return !m.settled(e) }) {
		next.Scan = "" // so that the next run looks again
	}
	next.Warnings = found.warnings()
	if err := appendEntries(file, m.Entries); err != nil {
		return nil, err
	}
	return next, save(dir, m, file, next)
}

// fill packs the entries that were found, from the last pack where it has them,
// and sets Hash. It leaves out copies of private files.
func (m *manifest) fill(dir string, last *summary, found *scanner, p *packer) error {
	old, oldPack, err := latest(dir, last)
	if err != nil {
		return err
	}
	defer oldPack.Close()
	previous := byPath(old.Entries)
	for _, e := range found.entries {
		was := previous[e.Path]
		if was != nil && e.link == "" && was.Mode == e.Mode && was.Stat == e.Stat && old.settled(*was) {
			err = p.reuse(&e, *was, oldPack)
		} else {
			err = p.add(&e)
		}
		if err != nil {
			return err
		}
		if original := found.private.originalOf(e); original != "" {
			found.withhold(e.source, "a copy of "+original)
			if err := p.takeBack(e); err != nil {
				return err
			}
			continue
		}
		m.Entries = append(m.Entries, e)
	}
	m.Hash = hashOf(m.Entries)
	return p.out.Flush()
}

func hashOf(entries []entry) string {
	sum := sha256.New()
	for _, e := range entries {
		fmt.Fprintf(sum, "%s\x00%d %s\x00", e.Path, e.Mode, e.Sum)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:16])
}

func byPath(entries []entry) map[string]*entry {
	index := make(map[string]*entry, len(entries))
	for i, e := range entries {
		index[e.Path] = &entries[i]
	}
	return index
}
