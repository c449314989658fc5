package puppet

import (
	"crypto/sha256"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/sourcegraph/conc/iter"

	"bridge/internal/secrets"
	"bridge/internal/yaml11"
)

// hieraData is what the bastion has found in some of an environment's Hiera data.
type hieraData struct {
	levels []dataLevel
	files  map[string]*dataFile // by their paths in the shipped tree
}

// A dataLevel is a level, with a sorted list of the files in which something was found.
type dataLevel struct {
	level
	chosen []string
}

// A dataFile is a file that some level can read.
type dataFile struct {
	name        string         // on the bastion
	err         error          // why it cannot be decrypted
	secrets     []yaml11.Pair  // the keys that hold encrypted values, with those decrypted
	overlapping []*yaml11.Node // the keys that the secrets folder has too
}

// levels returns the hierarchy of the environment, and then those of its modules.
func (e *environment) levels(withModules bool) []level {
	roots := []string{"code"}
	if withModules {
		roots = append(roots, e.modules()...)
	}
	var levels []level
	for _, root := range roots {
		file := path.Join(root, "hiera.yaml")
		text, _ := fs.ReadFile(e.tree, file) // most modules have none
		levels = append(levels, readHierarchy(e.onBastion(file), text, root)...)
	}
	return levels
}

// search reads each file of some levels once, on every core. look reports whether it has found anything.
func (e *environment) search(levels []level, look func(f *dataFile, text []byte) bool) *hieraData {
	d := &hieraData{files: map[string]*dataFile{}}
	for _, l := range levels {
		files := l.files(e.tree)
		for _, file := range files {
			d.files[file] = &dataFile{name: e.onBastion(file)}
		}
		d.levels = append(d.levels, dataLevel{l, files})
	}
	names := slices.Collect(maps.Keys(d.files))
	for i, found := range iter.Map(names, func(name *string) bool {
		text, _ := fs.ReadFile(e.tree, *name) // Puppet reports what is wrong with it
		return look(d.files[*name], text)
	}) {
		if !found {
			delete(d.files, names[i])
		}
	}
	for i, l := range d.levels {
		d.levels[i].chosen = slices.DeleteFunc(l.chosen, func(file string) bool { return d.files[file] == nil })
	}
	return d
}

// withoutOverlaps remembers, by their hashes, the texts that had none of a list of keys.
// Each playbook of a run has a generation of its own, which would otherwise parse all of the data again.
var withoutOverlaps sync.Map

// readOverlaps finds the files that hold a key that the secrets folder has too.
func (e *environment) readOverlaps(store *secrets.Store) *hieraData {
	keys := store.Keys()
	if len(keys) == 0 {
		return &hieraData{}
	}
	keysSum := sha256.Sum256([]byte(strings.Join(keys, "\x00")))
	return e.search(e.levels(false), func(f *dataFile, text []byte) bool {
		sums := [2][sha256.Size]byte{keysSum, sha256.Sum256(text)}
		if _, known := withoutOverlaps.Load(sums); known {
			return false
		}
		root, err := yaml11.Parse(f.name, text)
		if err != nil {
			return false
		}
		for _, p := range root.Pairs {
			// Hiera merges the lookup_options of all layers.
			_, found := slices.BinarySearch(keys, p.Key.Text)
			if found && p.Key.Text != "lookup_options" {
				f.overlapping = append(f.overlapping, p.Key)
			}
		}
		if len(f.overlapping) == 0 {
			withoutOverlaps.Store(sums, true)
		}
		return len(f.overlapping) > 0
	})
}
