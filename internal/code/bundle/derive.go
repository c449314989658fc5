package bundle

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"sync"
)

// linksOffset is where a derived snapshot's own symlinks follow the pack that it shares.
const linksOffset = 1 << 60

// Derive returns a part of the tree, which lasts as long as s does. The part has the names
// in keep, with all that they hold or link to. It also has a symlink at each path in links,
// unless that is a folder which is kept. Those paths must not pass through a symlink.
func (s *Snapshot) Derive(keep []string, links map[string]string) (*Snapshot, error) {
	x, err := s.index()
	if err != nil {
		return nil, err
	}
	kept := selection{Snapshot: s, index: x, paths: map[string]bool{}, whole: map[string]bool{}}
	for _, name := range keep {
		kept.addAll(name)
	}
	links = maps.Clone(links)
	maps.DeleteFunc(links, func(name, _ string) bool { return kept.paths[name] && x.byPath[name].Mode.IsDir() })
	for name := range links {
		if _, err := kept.addWay(path.Dir(name)); err != nil {
			return nil, err
		}
	}
	m := &manifest{}
	for _, e := range x.entries {
		if kept.paths[e.Path] && links[e.Path] == "" {
			m.Entries = append(m.Entries, e)
		}
	}
	firstLink := len(m.Entries)
	for _, name := range slices.Sorted(maps.Keys(links)) {
		sum := sha256.New()
		fmt.Fprint(sum, links[name])
		m.Entries = append(m.Entries, entry{Path: name, Mode: fs.ModeSymlink | fs.ModePerm, Sum: shortSum(sum), link: links[name]})
	}
	d := &Snapshot{
		Name: s.Name, Hash: hashOf(m.Entries), Revision: s.Revision, Preview: s.Preview,
		others: s.others, dir: s.dir, pack: s.pack, deltas: map[string]*Delta{},
	}
	d.index = sync.OnceValues(func() (*index, error) {
		var packed bytes.Buffer
		p := newPacker(nil)
		p.out, p.written = bufio.NewWriter(&packed), linksOffset
		for i := range m.Entries[firstLink:] {
			_ = p.add(&m.Entries[firstLink+i]) // it reads no file, and a buffer takes it all
		}
		_ = p.out.Flush()
		d.links, m.Hash = packed.Bytes(), d.Hash
		if d.Hash != s.Hash {
			_ = m.write(filepath.Join(d.dir, d.Hash+".json")) // without it, a host's next update is the whole tree
		}
		return newIndex(m.Entries), nil
	})
	return d, nil
}

// packed reads the pack of a snapshot, and the symlinks that follow it.
type packed struct{ *Snapshot }

func (p packed) ReadAt(data []byte, offset int64) (int, error) {
	if offset >= linksOffset {
		return bytes.NewReader(p.links).ReadAt(data, offset-linksOffset)
	}
	return p.pack.ReadAt(data, offset)
}

// A selection collects the entries that some names need.
type selection struct {
	*Snapshot
	index *index
	paths map[string]bool
	whole map[string]bool // the folders whose content has been added
}

// addWay adds the folders and symlinks that a name passes through, and returns where it leads.
func (s selection) addWay(name string) (entry, error) {
	return s.walk(name, func(e entry) { s.paths[e.Path] = true })
}

func (s selection) addAll(name string) {
	e, err := s.addWay(name)
	if err != nil || s.whole[e.Path] || !e.Mode.IsDir() {
		return
	}
	s.whole[e.Path] = true
	for _, child := range s.index.children[e.Path] {
		s.addAll(child.Path)
	}
}
