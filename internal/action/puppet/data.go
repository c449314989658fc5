package puppet

import (
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/sourcegraph/conc/iter"

	"bridge/internal/secrets"
	"bridge/internal/yaml11"
)

// hieraData is what the bastion knows of an environment's Hiera data.
type hieraData struct {
	levels []dataLevel
	files  map[string]*dataFile // by their paths in the shipped tree
}

// A dataLevel is a level, with sorted lists of the files that the bastion has to look at.
type dataLevel struct {
	level
	encrypted   []string // they hold encrypted values
	overlapping []string // they hold a key that the secrets folder has too
}

// A dataFile is a file that some level can read.
type dataFile struct {
	name        string // on the bastion
	encrypted   bool
	err         error             // why it cannot be decrypted
	values      map[string][]byte // its encrypted values, by digest
	secrets     []yaml11.Pair     // the keys that hold them, with their decrypted values
	overlapping []*yaml11.Node    // the keys that the secrets folder has too
}

// levels returns the hierarchy of the environment, and then those of its modules.
func (e *environment) levels(withModules bool) []level {
	roots, seen := []string{"code"}, map[string]bool{}
	for _, dir := range e.moduleFolders {
		modules, _ := fs.ReadDir(e.tree, dir)
		for _, module := range modules {
			if withModules && !seen[module.Name()] { // the first of a name hides the others
				seen[module.Name()] = true
				roots = append(roots, path.Join(dir, module.Name()))
			}
		}
	}
	var levels []level
	for _, root := range roots {
		file := path.Join(root, "hiera.yaml")
		text, _ := fs.ReadFile(e.tree, file) // most modules have none
		levels = append(levels, readHierarchy(e.onBastion(file), text, root)...)
	}
	return levels
}

// readData decrypts all of the environment's values, so that the mask knows them
// whichever hosts a run is for.
func (e *environment) readData(store *secrets.Store, hasKey bool) *hieraData {
	d := &hieraData{files: map[string]*dataFile{}}
	secretKeys := store.Keys()
	if !hasKey && len(secretKeys) == 0 {
		return d
	}
	decrypts := map[string]bool{}
	for _, l := range e.levels(hasKey) {
		l.eyaml = l.eyaml && hasKey
		var files []string
		if l.eyaml || l.root == "code" && len(secretKeys) > 0 {
			files = l.files(e.tree)
		}
		for _, file := range files {
			d.files[file] = &dataFile{name: e.onBastion(file)}
			decrypts[file] = decrypts[file] || l.eyaml
		}
		d.levels = append(d.levels, dataLevel{l, files, slices.Clone(files)})
	}
	// Each encrypted value costs an RSA operation, so every core helps.
	iter.ForEach(slices.Collect(maps.Keys(d.files)), func(name *string) {
		f := d.files[*name]
		text, err := fs.ReadFile(e.tree, *name)
		f.err = err
		f.encrypted = decrypts[*name] && (err != nil || secrets.HasEyaml(text))
		if f.encrypted && err == nil {
			f.err = f.decrypt(store, text)
		}
		f.overlapping = keysAmong(f.name, text, secretKeys)
	})
	for i := range d.levels {
		l := &d.levels[i]
		l.encrypted = slices.DeleteFunc(l.encrypted, func(file string) bool { return !l.eyaml || !d.files[file].encrypted })
		l.overlapping = slices.DeleteFunc(l.overlapping, func(file string) bool { return l.root != "code" || len(d.files[file].overlapping) == 0 })
	}
	return d
}

// keysAmong returns the keys of a data file that are among some sorted names.
func keysAmong(file string, text []byte, names []string) []*yaml11.Node {
	if len(names) == 0 {
		return nil
	}
	root, err := yaml11.Parse(file, text)
	if err != nil {
		return nil // Puppet reports it
	}
	var keys []*yaml11.Node
	for _, p := range root.Pairs {
		// Hiera merges the lookup_options of all layers.
		_, found := slices.BinarySearch(names, p.Key.Text)
		if found && p.Key.Text != "lookup_options" {
			keys = append(keys, p.Key)
		}
	}
	return keys
}

// usesEyaml reports whether some level decrypts with the bastion's key.
func (d *hieraData) usesEyaml() bool {
	return slices.ContainsFunc(d.levels, func(l dataLevel) bool { return l.eyaml })
}
