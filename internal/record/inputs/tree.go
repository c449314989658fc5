package inputs

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"bridge/internal/code/bundle"
)

// The kinds of entry in a host's trace, which is a list of "KIND NAME", each
// ending in a NUL. A path starts at the top of the shipped tree.
const (
	readFile    = "file"    // its content, its mode, or that it is not there
	readExists  = "exists"  // only whether it is there, its type and its mode
	readList    = "list"    // the names in a folder
	readNames   = "names"   // the names, at any depth, of all that starts with this text
	readPlugins = "plugins" // the names in a module's lib, apart from functions, whose lookups are traced one by one
	readAll     = "all"     // everything in a folder, at any depth
	readData    = "data"    // a file of which only the values of the keys were used
	readKey     = "key"     // not a path: a key that was looked up
)

// If the host does the job's Work, these start the entries for what that read and for its result.
const (
	ofWork     = "work "
	workResult = "result "
)

const (
	absent    = "-" // the digest of what is not there
	wholeTree = "."
	// maxSearched is the size of the largest file that is searched for PathWords, which
	// takes all of it into memory. A larger one counts as holding them.
	maxSearched = 32 << 20
)

// A tree gives the digests of one snapshot. Hosts share most of their reads, so
// each is worked out once.
type tree struct {
	code         *bundle.Snapshot
	digests      memo[read, string]
	widened      memo[read, read]
	pathWordHits memo[read, func() bool]
	values       memo[string, map[string]string]
	folders      memo[string, string]
}

func (s *Store) tree(code *bundle.Snapshot) *tree {
	return s.trees.get(code, func() *tree { return &tree{code: code} })
}

// A memo keeps the results of a function. Two callers may both work one out, and
// then the first result stands.
type memo[K comparable, V any] struct {
	mu      sync.RWMutex
	results map[K]V
}

func (m *memo[K, V]) get(key K, work func() V) V {
	m.mu.RLock()
	result, known := m.results[key]
	m.mu.RUnlock()
	if known {
		return result
	}
	result = work()
	m.mu.Lock()
	defer m.mu.Unlock()
	if first, known := m.results[key]; known {
		return first
	}
	if m.results == nil {
		m.results = map[K]V{}
	}
	m.results[key] = result
	return result
}

// digest returns a text that changes when the result of a read does.
func (t *tree) digest(kind, name string) string {
	return t.digests.get(read{kind, name}, func() string {
		if kind == readAll && name == wholeTree {
			return t.whole()
		}
		var seen bytes.Buffer
		t.describe(&seen, kind, name)
		if seen.Len() == 0 {
			return absent
		}
		return shortSum(seen.Bytes())
	})
}

// r10k rewrites this file at every deploy, with new times, even if the code is the same.
const deployStamp = "code/.r10k-deploy.json"

var deployTimes = regexp.MustCompile(`"(started|finished)_at":\s*"[^"]*"`)

// whole returns the digest of all of the code, apart from the times of its deploy.
func (t *tree) whole() string {
	stamp, err := t.code.ReadFile(deployStamp)
	if err != nil {
		return t.code.Hash
	}
	var seen bytes.Buffer
	t.describe(&seen, readAll, wholeTree)
	rest := bytes.Replace(seen.Bytes(), []byte(t.code.Follow(deployStamp).Sum), deployTimes.ReplaceAll(stamp, nil), 1)
	return shortSum(rest)
}

func (t *tree) describe(seen *bytes.Buffer, kind, name string) {
	switch kind {
	case readFile, readExists:
		t.describeOne(seen, name, kind == readFile)
	case readList:
		t.describeFolder(seen, name, "", false, nil)
	case readNames:
		folder, start := path.Split(name)
		t.describeFolder(seen, path.Clean(folder), start, false, []string{})
	case readPlugins:
		t.describePlugins(seen, path.Clean(name), "puppet", "parser")
	default:
		t.describeOne(seen, name, true)
		t.describeFolder(seen, name, "", true, []string{})
	}
}

// describePlugins describes the names in a module's lib folder, at any depth. It leaves out puppet/functions
// and puppet/parser/functions. way holds the rest of the path to puppet/parser.
func (t *tree) describePlugins(seen *bytes.Buffer, name string, way ...string) {
	folder := t.code.Follow(name)
	seen.WriteString(folder.Links)
	entries, _ := fs.ReadDir(t.code, folder.Path)
	for _, entry := range entries {
		switch {
		case len(way) > 0 && entry.Name() == way[0]:
			t.describePlugins(seen, path.Join(name, way[0]), way[1:]...)
		case len(way) == 2 || entry.Name() != "functions":
			fmt.Fprint(seen, len(way))
			t.describeFolder(seen, name, entry.Name(), false, []string{})
		}
	}
}

func (t *tree) describeOne(seen *bytes.Buffer, name string, withContent bool) {
	found := t.code.Follow(name)
	if found.Path != "" {
		fmt.Fprint(seen, found.Mode)
	}
	if withContent {
		seen.WriteString(found.Sum)
	}
	seen.WriteString(found.Links)
}

// describeFolder describes the entries whose names begin with start. If above is not
// nil, it descends into folders. above then lists the folders that it is already in,
// since a link can lead back to one of them.
func (t *tree) describeFolder(seen *bytes.Buffer, name, start string, withContent bool, above []string) {
	folder := t.code.Follow(name)
	seen.WriteString(folder.Links)
	if !folder.Mode.IsDir() || slices.Contains(above, folder.Path) {
		return
	}
	entries, _ := fs.ReadDir(t.code, folder.Path)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), start) {
			continue
		}
		child := path.Join(folder.Path, entry.Name())
		found := t.code.Follow(child)
		fmt.Fprintf(seen, "%s\x00%v%s\x00", entry.Name(), found.Mode.Type(), found.Links)
		if withContent {
			t.describeOne(seen, child, true)
		}
		if above != nil && found.Mode.IsDir() {
			t.describeFolder(seen, child, "", withContent, append(above, folder.Path))
			seen.WriteString("/")
		}
	}
}

// keys returns the digests of a data file's values, or nil if it must be taken whole.
func (t *tree) keys(s *Store, d *Declaration, name string) map[string]string {
	return t.values.get(name, func() map[string]string {
		if d.Keys == nil {
			return nil
		}
		values := d.Keys(t.code, name)
		for key, value := range values {
			values[key] = s.digest([]byte(value))
		}
		return values
	})
}

// hasPathWord reports whether a file that some reads cover may hold one of a declaration's PathWords.
func (t *tree) hasPathWord(d *Declaration, reads []read) bool {
	return slices.ContainsFunc(reads, func(r read) bool {
		if r.kind != readFile && r.kind != readAll {
			return false
		}
		// Hosts that end together share one search, since each would hold the file in memory.
		return t.pathWordHits.get(r, func() func() bool { return t.search(d.PathWords, r) })()
	})
}

// search returns a function that calls mentions once.
func (t *tree) search(words []string, r read) func() bool {
	return sync.OnceValue(func() bool { return t.mentions(words, r, nil) })
}

// mentions searches a file, or all that a folder holds, for some words. above is as for describeFolder.
func (t *tree) mentions(words []string, r read, above []string) bool {
	found := t.code.Follow(r.name)
	if found.Mode.IsDir() {
		if r.kind != readAll || slices.Contains(above, found.Path) {
			return false
		}
		entries, _ := fs.ReadDir(t.code, found.Path)
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
			return t.mentions(words, read{readAll, path.Join(found.Path, entry.Name())}, append(above, found.Path))
		})
	}
	info, err := t.code.Stat(r.name)
	if err != nil || len(words) == 0 {
		return false
	} else if info.Size() > maxSearched {
		return true
	}
	text, err := t.code.ReadFile(r.name)
	return err != nil || slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(text, []byte(word)) })
}
