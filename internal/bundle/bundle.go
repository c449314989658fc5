// Package bundle takes snapshots of code, and gives the difference between a
// snapshot and whichever earlier one a host has.
//
// A snapshot is a manifest, named by the hash of the tree, and a pack. Only
// files whose stat changed are read again, and archives are ranges of the
// pack, so nothing is compressed twice and memory does not grow with the tree.
package bundle

import (
	"cmp"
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
	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"

	"bridge/internal/store"
)

const (
	keptManifests = 20 // a host with an older tree than these gets the whole of it
	attempts      = 5
	// A file changed this shortly before a scan may change again without its
	// timestamp moving, so the next scan reads it again.
	clockTick = time.Second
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

	dir     string
	entries []entry
	pack    *os.File

	mu     sync.Mutex
	deltas map[string]*Delta
}

type manifest struct {
	store.Versioned
	Taken   time.Time `json:"taken"`
	Hash    string    `json:"hash"`
	Pack    string    `json:"pack"`
	Entries []entry   `json:"entries"`
}

// Take snapshots a tree. Later changes to the sources do not reach it.
func Take(opts Options) (*Snapshot, error) {
	dir := filepath.Join(opts.Cache, opts.Name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()
	checkedOut := make(chan string, 1)
	go func() { checkedOut <- commit(opts.Sources[0].Dir) }()
	for attempt := 1; ; attempt++ {
		m, err := refresh(dir, opts)
		if (errors.Is(err, errChanging) || errors.Is(err, fs.ErrNotExist)) && attempt < attempts {
			time.Sleep(time.Duration(attempt) * 100 * time.Millisecond)
			continue
		} else if err != nil {
			return nil, err
		}
		pack, err := os.Open(filepath.Join(dir, m.Pack))
		if err != nil {
			return nil, err
		}
		return &Snapshot{Name: opts.Name, Hash: m.Hash, Revision: <-checkedOut + m.Hash[:8], dir: dir, entries: m.Entries, pack: pack, deltas: map[string]*Delta{}}, nil
	}
}

func commit(dir string) string {
	id, err := exec.Command("git", "-C", dir, "rev-parse", "--short=10", "HEAD").Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(id)) + "/"
}

// Close releases the snapshot.
func (s *Snapshot) Close() error { return s.pack.Close() }

// refresh returns the manifest of the sources as they are, packing them if the
// latest manifest no longer describes them.
func refresh(dir string, opts Options) (*manifest, error) {
	m := &manifest{Taken: time.Now()}
	var scanning errgroup.Group
	scanning.Go(func() (err error) {
		m.Entries, err = scan(opts.Sources, opts.Private)
		return err
	})
	old, oldPack, err := latest(dir)
	defer oldPack.Close()
	if err := cmp.Or(scanning.Wait(), err); err != nil {
		return nil, err
	}
	settled := old.Taken.Add(-clockTick).UnixNano()
	unchanged := func(was, is entry) bool { return sameStat(was, is) && was.Stat.Changed < settled }
	if oldPack != nil && slices.EqualFunc(old.Entries, m.Entries, unchanged) {
		return old, nil
	}

	m.Pack = fmt.Sprintf("%d.pack", m.Taken.UnixNano())
	file, err := renameio.NewPendingFile(filepath.Join(dir, m.Pack), renameio.WithTempDir(dir))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Cleanup() }()
	p, previous, sum := newPacker(file), byPath(old.Entries), sha256.New()
	for i := range m.Entries {
		e := &m.Entries[i]
		if was := previous[e.Path]; unchanged(was, *e) {
			err = p.reuse(e, was, oldPack)
		} else {
			err = p.add(e)
		}
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(sum, "%s\x00%d %s\x00", e.Path, e.Mode, e.Sum)
	}
	m.Hash = fmt.Sprintf("%x", sum.Sum(nil)[:16])
	if again, err := scan(opts.Sources, opts.Private); err != nil {
		return nil, err
	} else if !slices.EqualFunc(m.Entries, again, sameStat) {
		return nil, errChanging
	}
	if err := p.out.Flush(); err != nil {
		return nil, err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return nil, err
	}
	return m, save(dir, m)
}

func sameStat(a, b entry) bool { return a.Path == b.Path && a.Mode == b.Mode && a.Stat == b.Stat }

func byPath(entries []entry) map[string]entry {
	index := make(map[string]entry, len(entries))
	for _, e := range entries {
		index[e.Path] = e
	}
	return index
}

// latest returns the newest manifest and its pack. This is only a cache, so if
// either is missing or damaged the manifest is empty.
func latest(dir string) (*manifest, *os.File, error) {
	var m manifest
	err := store.Read(filepath.Join(dir, "latest"), &m)
	if _, newer := errors.AsType[*store.NewerError](err); newer {
		return nil, nil, err
	}
	if err == nil {
		if pack, err := os.Open(filepath.Join(dir, m.Pack)); err == nil {
			return &m, pack, nil
		}
	}
	return &manifest{}, nil, nil
}

// save makes m the latest manifest, and removes older packs and all but the
// recent manifests. A run that still uses an older pack has it open.
func save(dir string, m *manifest) error {
	if err := store.Write(filepath.Join(dir, m.Hash+".json"), m); err != nil {
		return err
	}
	if err := renameio.Symlink(m.Hash+".json", filepath.Join(dir, "latest")); err != nil {
		return err
	}
	files, err := os.ReadDir(dir)
	var manifests []fs.FileInfo
	for _, file := range files {
		name := file.Name()
		if info, statErr := file.Info(); statErr == nil && filepath.Ext(name) == ".json" {
			manifests = append(manifests, info)
		} else if name != m.Pack && name != "lock" && name != "latest" {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
		}
	}
	slices.SortFunc(manifests, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range manifests[min(keptManifests, len(manifests)):] {
		err = errors.Join(err, os.Remove(filepath.Join(dir, info.Name())))
	}
	return err
}
