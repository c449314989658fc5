package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"bridge/groups"
	"bridge/internal/expr"
	"bridge/internal/textfile"
	"bridge/internal/yaml11"
)

// A varsFolder is a folder with group_vars and host_vars in it. A file is read
// when it is first wanted.
type varsFolder struct {
	dir           string
	groups, hosts varsFiles
}

type varsFiles struct {
	paths map[string][]string // by group or host, in Ansible's order of preference
	read  map[string]map[string]any
	from  *sources
}

var varsExtensions = []string{"", ".yml", ".yaml", ".json"}

func (s *sources) openVarsFolder(dir string) (*varsFolder, error) {
	f := &varsFolder{dir: dir}
	return f, cmp.Or(f.groups.list(filepath.Join(dir, "group_vars"), s), f.hosts.list(filepath.Join(dir, "host_vars"), s))
}

func (f *varsFiles) list(dir string, from *sources) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return fmt.Errorf("cannot read variables: %w", err)
	}
	*f = varsFiles{map[string][]string{}, map[string]map[string]any{}, from}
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
	if len(paths) == 0 || f.read[name] != nil {
		return f.read[name], nil
	}
	for _, shadowed := range paths[1:] {
		f.from.opts.Warn(fmt.Sprintf("%s is not read, because %s comes first; merge the two", shadowed, filepath.Base(paths[0])))
	}
	f.read[name] = map[string]any{}
	return f.read[name], f.load(paths[0], f.read[name], 0)
}

func (f *varsFiles) load(path string, into map[string]any, depth int) error {
	if entries, err := os.ReadDir(path); err == nil && depth <= maxFolderDepth {
		for _, entry := range entries {
			if name := entry.Name(); name[0] != '.' && !strings.HasSuffix(name, "~") && slices.Contains(varsExtensions, filepath.Ext(name)) {
				if err := f.load(filepath.Join(path, name), into, depth+1); err != nil {
					return err
				}
			}
		}
		return nil
	}
	text, err := textfile.Read(path)
	if err != nil {
		return fmt.Errorf("cannot read variables: %w", err)
	}
	if isVault(text) {
		if f.from.opts.Vault == nil {
			f.from.leaveOut(path, " is encrypted with ansible-vault, so its variables are left out; ")
			return nil
		}
		f.from.encrypted[path] = text
		if text, err = f.from.decrypt(textfile.Pos{File: path}, text); err != nil {
			return err
		}
	}
	root, err := yaml11.Parse(path, text)
	if err != nil {
		return err
	}
	vars, err := f.from.variables(root)
	maps.Copy(into, vars)
	return err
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
				maps.Copy(vars, more)
			}
		}
	}
	groupFiles := func(f *varsFolder) *varsFiles { return &f.groups }
	for _, group := range in {
		maps.Copy(vars, b.groupVars[group])
	}
	fromFiles(groupFiles, in[0])
	fromFiles(groupFiles, in[1:]...)
	for _, own := range b.hostVars[h.ID] {
		maps.Copy(vars, own)
	}
	names := []string{h.Name, h.ID}
	if h.Server != nil && isHostName(h.Server.ID) {
		names = append(names, h.Server.ID)
	}
	fromFiles(func(f *varsFolder) *varsFiles { return &f.hosts }, slices.Compact(names)...)
	return vars, err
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
		if err = cmp.Or(err, h.setVars(vars)); err != nil {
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

var placeholder = regexp.MustCompile(`\{\{(.*?)\}\}`)

// fillIn evaluates a parent_group such as "{{ region }}".
func (b *builder) fillIn(h *Host, template string) string {
	return placeholder.ReplaceAllStringFunc(template, func(match string) string {
		var value any
		x, err := expr.ParseValue(match[2 : len(match)-2])
		if err == nil {
			value, err = x.Value(withMagic(maps.Clone(h.Vars), h, h.Groups))
		}
		if err != nil {
			b.warn(fmt.Sprintf("the parent_group of %s cannot be worked out: %v", h.ID, err))
			return match
		}
		return expr.Text(value)
	})
}

// withMagic adds the variables that Ansible defines for every host.
func withMagic(vars map[string]any, h *Host, in []string) map[string]any {
	names := []any{}
	for _, group := range slices.Sorted(slices.Values(in)) {
		if group != groups.All && group != groups.Ungrouped {
			names = append(names, group)
		}
	}
	short, _, _ := strings.Cut(h.Name, ".")
	vars["inventory_hostname"], vars["inventory_hostname_short"], vars["group_names"] = h.Name, short, names
	return vars
}
