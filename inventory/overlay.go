package inventory

import (
	"maps"
	"os"
	"reflect"
	"slices"

	"bridge/internal/secrets/mask"
)

// An Overlay is a folder whose group_vars and host_vars the inventory does not
// read, and which Ansible would read after the sources' own, as it does a
// playbook's folder. It is not safe for concurrent use.
type Overlay struct {
	folder        *varsFolder
	without, with *builder
	inv           *Inventory
}

// A Setting is a variable as one file sets it. Its Value may be secret.
type Setting struct {
	File, Name string
	Value      any
}

// layers returns as much of a builder as varsOf needs, with some more folders. It warns of nothing.
func (b *builder) layers(more ...*varsFolder) *builder {
	return &builder{sources: &sources{vars: slices.Concat(b.vars, more)}, groupVars: b.groupVars, hostVars: b.hostVars}
}

// Overlay lists the group_vars and host_vars of a folder, which need have neither.
func (inv *Inventory) Overlay(dir string) (*Overlay, error) {
	if inv.layers == nil || inv.layers.readsLast(dir) {
		return &Overlay{folder: &varsFolder{}}, nil
	}
	folder, err := inv.laterSources().openVarsFolder(dir)
	return &Overlay{folder, inv.layers, inv.layers.layers(folder), inv}, err
}

// laterSources reads files of variables that are no part of the inventory, with its keys and its mask.
func (inv *Inventory) laterSources() *sources {
	s := &sources{opts: inv.opts, encrypted: map[string][]byte{}, unmerged: map[string]bool{}}
	if s.opts.Secret == nil {
		s.opts.Secret = func(...string) {}
	}
	return s
}

func (s *sources) readsLast(dir string) bool {
	if len(s.vars) == 0 {
		return false
	}
	last, _ := os.Stat(s.vars[len(s.vars)-1].dir)
	info, _ := os.Stat(dir)
	return os.SameFile(last, info)
}

// Changes returns the variables that the folder would add to a host, or give another value.
func (o *Overlay) Changes(h *Host) ([]Setting, error) {
	files := map[string]string{} // by variable, the last file that sets it
	for kind, owners := range [][]string{h.Groups, hostFileNames(h)} {
		from := []*varsFiles{&o.folder.groups, &o.folder.hosts}[kind]
		for _, owner := range owners {
			vars, err := from.get(owner)
			if err != nil {
				return nil, err
			}
			for name := range vars {
				files[name] = slices.Concat(from.paths[owner], from.sops[owner])[0]
			}
		}
	}
	if len(files) == 0 {
		return nil, nil
	}
	// Every file that these need has been read by now.
	before, _ := o.without.varsOf(h, h.Groups, true)
	after, _ := o.with.varsOf(h, h.Groups, true)
	locked := map[string]bool{} // only the folder has it, and its value is unknown
	for name := range files {
		locked[name] = lockedIn(after, []string{name}) != nil && lockedIn(before, []string{name}) == nil
	}
	before, after = unmarked(before), unmarked(after)
	var changes []Setting
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if locked[name] {
			changes = append(changes, Setting{files[name], name, mask.Hidden})
		} else if !reflect.DeepEqual(before[name], after[name]) {
			changes = append(changes, Setting{files[name], name, after[name]})
		}
	}
	return changes, nil
}
