package bundle

import (
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"

	"bridge/internal/system/store"
)

const (
	keptManifests = 20 // a host with an older tree than these gets the whole of it
	// clockTick allows for coarse timestamps. A file that changed this shortly before a scan may
	// change again and keep its timestamp, so the next scan reads it again.
	clockTick   = time.Second
	summaryFile = "summary"
)

// A manifest is stored as HASH.json, and the link called latest leads to the newest.
type manifest struct {
	store.Versioned
	Taken   time.Time `json:"taken"`
	Hash    string    `json:"hash"`
	Pack    string    `json:"pack"`
	Entries []entry   `json:"entries"`
}

// settled reports whether any later change to an entry would show in its stat.
func (m *manifest) settled(e entry) bool { return e.Stat.Changed < m.Taken.Add(-clockTick).UnixNano() }

// lostInJSON reports whether a path may not survive JSON, which replaces bytes that are not UTF-8.
// Such a path is stored as RawPath too.
func lostInJSON(path string) bool { return strings.ContainsRune(path, utf8.RuneError) }

// exact reports whether every path was stored intact. A difference from a manifest that is not
// exact could leave a removed file on a host, so such a manifest is not used.
func (m *manifest) exact() bool {
	return !slices.ContainsFunc(m.Entries, func(e entry) bool { return e.RawPath == nil && lostInJSON(e.Path) })
}

func (m *manifest) write(file string) error {
	for i, e := range m.Entries {
		if lostInJSON(e.Path) {
			m.Entries[i].RawPath = []byte(e.Path)
		}
	}
	return store.Write(file, m)
}

func (m *manifest) read(file string) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return m.decode(file, data)
}

func (m *manifest) decode(file string, data []byte) error {
	err := store.Decode(file, data, m)
	for i, e := range m.Entries {
		if e.RawPath != nil {
			m.Entries[i].Path = string(e.RawPath)
		}
	}
	return err
}

// A summary describes the newest snapshot. It is all that the usual run reads,
// in which nothing has changed.
type summary struct {
	store.Versioned
	Scan string `json:"scan"` // the fingerprint of the sources
	Head string `json:"head"` // what git had checked out

	Hash     string   `json:"hash"`
	Commit   string   `json:"commit"`
	Dirty    bool     `json:"dirty"`
	Warnings []string `json:"warnings"`

	Pack     string   `json:"pack"`
	Checksum uint32   `json:"checksum"` // of the pack
	Stamps   [2]stamp `json:"stamps"`   // of the manifest and the pack, as they were written
}

func (s *summary) stamps(dir string) (stamps [2]stamp) {
	for i, name := range []string{s.Hash + ".json", s.Pack} {
		var st unix.Stat_t
		if unix.Stat(filepath.Join(dir, name), &st) == nil {
			stamps[i] = stampOf(&st)
		}
	}
	return stamps
}

// readSummary returns an empty summary if it is missing or damaged, or if
// anything has touched its manifest or its pack.
func readSummary(dir string) (*summary, error) {
	var s summary
	err := store.Read(filepath.Join(dir, summaryFile), &s)
	if store.IsNewer(err) {
		return nil, err
	}
	if err != nil || s.stamps(dir) != s.Stamps {
		return &summary{}, nil
	}
	return &s, nil
}

// checksum returns the CRC of as much of a pack as can be read.
func checksum(pack *os.File) uint32 {
	sum := crc32.NewIEEE()
	_, _ = io.Copy(sum, io.NewSectionReader(pack, 0, math.MaxInt64))
	return sum.Sum32()
}

// latest returns the newest manifest and its pack. This is only a cache, so the
// manifest is empty unless the summary's pack name and checksum both match.
func latest(dir string, last *summary) (*manifest, *os.File, error) {
	var m manifest
	err := m.read(filepath.Join(dir, "latest"))
	if store.IsNewer(err) {
		return nil, nil, err
	}
	if err != nil || m.Pack != last.Pack {
		return &manifest{}, nil, nil
	}
	pack, err := os.Open(filepath.Join(dir, m.Pack))
	if err != nil || checksum(pack) != last.Checksum {
		return &manifest{}, pack, nil
	}
	return &m, pack, nil
}

// save makes m the latest manifest, and completes and writes its summary.
func save(dir string, m *manifest, pack *os.File, s *summary) error {
	if err := m.write(filepath.Join(dir, m.Hash+".json")); err != nil {
		return err
	}
	if err := renameio.Symlink(m.Hash+".json", filepath.Join(dir, "latest")); err != nil {
		return err
	}
	if err := pack.Sync(); err != nil {
		return err
	}
	if err := os.Rename(pack.Name(), filepath.Join(dir, m.Pack)); err != nil {
		return err
	}
	s.Hash, s.Pack, s.Checksum = m.Hash, m.Pack, checksum(pack)
	s.Stamps = s.stamps(dir)
	if err := store.Write(filepath.Join(dir, summaryFile), s); err != nil {
		return err
	}
	return prune(dir, m)
}

// prune removes older packs and all but the recent manifests. A run that still
// uses an older pack has it open.
func prune(dir string, m *manifest) error {
	files, err := os.ReadDir(dir)
	var older []fs.FileInfo
	for _, file := range files {
		name := file.Name()
		if slices.Contains([]string{m.Hash + ".json", m.Pack, "lock", "latest", summaryFile}, name) {
			continue
		}
		info, statErr := file.Info()
		if statErr == nil && filepath.Ext(name) == ".json" {
			older = append(older, info)
		} else {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
		}
	}
	slices.SortFunc(older, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range older[min(keptManifests-1, len(older)):] {
		err = errors.Join(err, os.Remove(filepath.Join(dir, info.Name())))
	}
	return err
}
