package bundle

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"bridge/internal/store"
)

const (
	keptManifests = 20 // a host with an older tree than these gets the whole of it
	// A file changed this shortly before a scan may change again without its
	// timestamp moving, so the next scan reads it again.
	clockTick = time.Second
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

// packName names the pack of a tree after the stat of its files, so that the
// usual run, in which nothing changed, finds it without parsing a manifest.
func packName(entries []entry, hash string) string {
	sum := sha256.New()
	var row []byte
	for _, e := range entries {
		row = append(append(row[:0], e.Path...), 0)
		for _, n := range []uint64{uint64(e.Mode), e.Stat.Inode, uint64(e.Stat.Size), uint64(e.Stat.Changed)} {
			row = binary.LittleEndian.AppendUint64(row, n)
		}
		sum.Write(row)
	}
	return fmt.Sprintf("%s-%x.pack", hash, sum.Sum(nil)[:16])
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
func save(dir string, m *manifest, pack *os.File) error {
	// The pack comes last, so that one which exists has its manifest.
	if err := store.Write(filepath.Join(dir, m.Hash+".json"), m); err != nil {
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
