package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"bridge/internal/ansible/expr"
	"bridge/internal/ansible/template"
	"bridge/internal/secrets/sops"
	"bridge/internal/secrets/vault"
	"bridge/internal/text/textfile"
	"bridge/internal/text/yaml11"
)

// A varsFolder is a folder with group_vars and host_vars in it. A file is read
// when it is first wanted.
type varsFolder struct {
	dir           string
	groups, hosts varsFiles
}

type varsFiles struct {
	paths map[string][]string // by group or host, in Ansible's order of preference
	sops  map[string][]string // NAME.sops.yaml and the like, which are all read after those
	read  map[string]map[string]any
	from  *sources
}

var varsExtensions = []string{"", ".yml", ".yaml", ".json"}

func (s *sources) openVarsFolder(dir string) (*varsFolder, error) {
	f := &varsFolder{dir: dir}
	return f, cmp.Or(f.groups.list(filepath.Join(dir, "group_vars"), s), f.hosts.list(filepath.Join(dir, "host_vars"), s))
}

func (f *varsFiles) list(dir string, from *sources) error {
	from.stamps.Add(dir)
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return fmt.Errorf("cannot read variables: %w", err)
	}
	*f = varsFiles{paths: map[string][]string{}, sops: map[string][]string{}, read: map[string]map[string]any{}, from: from}
	for _, entry := range entries {
		if name := sopsSuffix.ReplaceAllString(entry.Name(), ""); name != entry.Name() {
			f.sops[name] = append(f.sops[name], filepath.Join(dir, entry.Name()))
		}
	}
	for _, ext := range varsExtensions {
		for _, entry := range entries {
			if name, ok := strings.CutSuffix(entry.Name(), ext); ok {
				f.paths[name] = append(f.paths[name], filepath.Join(dir, entry.Name()))
			}
		}
	}
	return nil
}

func (f *varsFiles) get(name string) (map[string]any, error) {
	paths := f.paths[name]
	if len(paths)+len(f.sops[name]) == 0 || f.read[name] != nil {
		return f.read[name], nil
	}
	first := min(1, len(paths))
	for _, shadowed := range paths[first:] {
		f.from.opts.Warn(fmt.Sprintf("%s is not read, because %s comes first; merge the two", shadowed, filepath.Base(paths[0])))
	}
	f.read[name] = map[string]any{}
	for _, path := range slices.Concat(paths[:first], f.sops[name]) {
		if err := f.load(path, f.read[name], 0); err != nil {
			return nil, err
		}
	}
	return f.read[name], nil
}

func (f *varsFiles) load(path string, into map[string]any, depth int) error {
	f.from.stamps.Add(path)
	entries, err := os.ReadDir(path)
	if err == nil && depth <= maxFolderDepth {
		slices.SortStableFunc(entries, func(a, b fs.DirEntry) int { return sopsLast(a.Name(), b.Name()) })
		for _, entry := range entries {
			name := entry.Name()
			if name[0] != '.' && !strings.HasSuffix(name, "~") && slices.Contains(varsExtensions, filepath.Ext(name)) {
				if err := f.load(filepath.Join(path, name), into, depth+1); err != nil {
					return err
				}
			}
		}
		return nil
	}
	root, err := f.from.parseVarsFile(path)
	if root == nil || err != nil {
		return err
	}
	vars, err := f.from.variables(root)
	f.from.override(into, vars)
	return err
}

// parseVarsFile decrypts a file if need be. It returns nil for one that has to be left out.
func (s *sources) parseVarsFile(path string) (*yaml11.Node, error) {
	text, err := textfile.Read(path)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read variables: %w", err)
	case sops.IsEncrypted(text):
		return s.decryptSops(path, text)
	case vault.IsEncrypted(text) && s.opts.Vault == nil:
		s.leaveOut(lockedFile{path, "ansible-vault", setPassword}, path+" is encrypted with ansible-vault, so its variables are left out; "+setPassword)
		return nil, nil
	case vault.IsEncrypted(text):
		s.encrypted[path] = text
		text, err = s.decrypt(textfile.Pos{File: path}, text)
		if err != nil {
			return nil, err
		}
	}
	return yaml11.Parse(path, yaml11.FromJSON(text))
}

// override copies variables over those of a lower precedence. It warns if that
// loses keys of a mapping which the site's Ansible would have kept.
func (s *sources) override(vars, higher map[string]any) {
	if s.opts.MergingConfig != "" {
		for name, value := range higher {
			if !s.unmerged[name] && losesKeys(vars[name], value) {
				s.unmerged[name] = true
				s.opts.Warn(fmt.Sprintf("%s has hash_behaviour = merge, but bridge replaces the mapping %s where it is set twice; write all of its keys in the place that wins", s.opts.MergingConfig, name))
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

// varsOf merges a host's variables in Ansible's order. Unless files is set,
// group_vars and host_vars are left out.
func (b *builder) varsOf(h *Host, in []string, files bool) (vars map[string]any, err error) {
	vars = map[string]any{}
	fromFiles := func(kind func(*varsFolder) *varsFiles, names ...string) {
		for _, folder := range b.vars {
			for i := 0; i < len(names) && files && err == nil; i++ {
				var more map[string]any
				more, err = kind(folder).get(names[i])
				b.override(vars, more)
			}
		}
	}
	groupFiles := func(f *varsFolder) *varsFiles { return &f.groups }
	for _, group := range in {
		b.override(vars, b.groupVars[group])
	}
	fromFiles(groupFiles, in[0])
	fromFiles(groupFiles, in[1:]...)
	for _, own := range b.hostVars[h.ID] {
		b.override(vars, own)
	}
	fromFiles(func(f *varsFolder) *varsFiles { return &f.hosts }, hostFileNames(h)...)
	return vars, err
}

// hostFileNames returns the names that a host has in host_vars, in rising order of precedence.
func hostFileNames(h *Host) []string {
	names := []string{h.Name, h.ID}
	if h.Server != nil && isHostName(h.Server.ID) {
		names = append(names, h.Server.ID)
	}
	return slices.Compact(names)
}

func (b *builder) groupsOf(id string) []string {
	memberships := b.graph.GroupsOf(id)
	names := make([]string, len(memberships))
	for i, m := range memberships {
		names[i] = m.Group
	}
	return names
}

// aliasVars are the variables that hold other names of a host.
var aliasVars = []string{"ansible_host", "ansible_ssh_host", "uuid", "id", "public_v4", "public_v6", "private_v4", "private_v6"}

// resolve gives hosts their groups, variables and addresses.
func (b *builder) resolve(ids []string) error {
	for _, id := range ids {
		h := b.hosts[id]
		h.Groups = b.groupsOf(id)
		vars, err := b.varsOf(h, h.Groups, true)
		err = cmp.Or(err, b.setVars(h, vars))
		if err != nil {
			return err
		}
	}
	for _, id := range ids { // an address may use the variables of any host
		h := b.hosts[id]
		h.Address = b.addressOf(h)
		b.graph.AddAlias(id, h.Address)
		for _, name := range aliasVars {
			if alias, ok := h.Vars[name].(string); ok {
				b.graph.AddAlias(id, alias)
			}
		}
	}
	return nil
}

func (b *builder) addressOf(h *Host) string {
	for _, name := range []string{"ansible_ssh_host", "ansible_host"} {
		address, err := h.Filled(name)
		if err != nil {
			b.warn(fmt.Sprintf("the address of %s: %v", h.ID, err))
			return h.Var(name)
		}
		if address != "" {
			return address
		}
	}
	if h.Server != nil {
		return ""
	}
	return h.Name
}

// parentGroup evaluates a parent_group such as "{{ region }}".
func (b *builder) parentGroup(h *Host, vars map[string]any, text string) string {
	value, err := template.Lenient(text, func(string, []string) (map[string]any, error) { return maps.Clone(vars), nil })
	if err != nil {
		b.warn(fmt.Sprintf("the parent_group of %s cannot be worked out: %v", h.ID, err))
		return text
	}
	return expr.Text(value)
}
