package vars

import (
	"fmt"
	"maps"
	"slices"
)

// Layers are all the places that hosts get variables from.
type Layers struct {
	Groups  map[string]map[string]any   // what the sources set for each group
	Hosts   map[string][]map[string]any // by ID, what they set at each mention of a host, in order
	Folders []*Folder                   // in rising order of precedence
}

// A Host says which layers apply to a host. Its lists are in rising order of precedence.
type Host struct {
	ID     string
	Names  []string // the names that it has in host_vars
	Groups []string // the first is all
}

// With returns the same layers with one more folder on top.
func (l Layers) With(folder *Folder) Layers {
	l.Folders = append(slices.Clip(l.Folders), folder)
	return l
}

// Merge returns a host's variables, merged in Ansible's order. It calls override,
// which is maps.Copy or Reader.Override, for each layer.
func (l Layers) Merge(h Host, override func(vars, higher map[string]any)) (vars map[string]any, err error) {
	vars = map[string]any{}
	fromFolders := func(kind func(*Folder) *files, names ...string) {
		for _, folder := range l.Folders {
			for i := 0; i < len(names) && err == nil; i++ {
				var more map[string]any
				more, err = kind(folder).get(names[i])
				override(vars, more)
			}
		}
	}
	groupFiles := func(f *Folder) *files { return &f.groups }
	for _, group := range h.Groups {
		override(vars, l.Groups[group])
	}
	fromFolders(groupFiles, h.Groups[0]) // every folder's all comes before any folder's other groups
	fromFolders(groupFiles, h.Groups[1:]...)
	for _, own := range l.Hosts[h.ID] {
		override(vars, own)
	}
	fromFolders(func(f *Folder) *files { return &f.hosts }, h.Names...)
	return vars, err
}

// Override copies variables over those of a lower precedence. If the site's Ansible
// merges mappings, it warns wherever replacing one loses keys.
func (r *Reader) Override(vars, higher map[string]any) {
	if r.opts.MergingConfig != "" {
		for name, value := range higher {
			if !r.unmerged[name] && losesKeys(vars[name], value) {
				r.unmerged[name] = true
				r.opts.Warn(fmt.Sprintf("%s has hash_behaviour = merge, but bridge replaces the mapping %s where it is set twice; write all of its keys in the place that wins", r.opts.MergingConfig, name))
			}
		}
	}
	maps.Copy(vars, higher)
}

// losesKeys reports whether both values are mappings, and lower has a key at any depth that higher lacks.
func losesKeys(lower, higher any) bool {
	old, _ := lower.(map[string]any)
	replacement, isMapping := higher.(map[string]any)
	for key, value := range old {
		kept, has := replacement[key]
		if isMapping && (!has || losesKeys(value, kept)) {
			return true
		}
	}
	return false
}
