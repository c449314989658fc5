package vars

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"bridge/internal/secrets/sops"
	"bridge/internal/secrets/vault"
	"bridge/internal/text/textfile"
	"bridge/internal/yaml11"
)

// MaxFolderDepth is how deep folders of sources or of variables may be nested.
const MaxFolderDepth = 20

// A Folder has group_vars and host_vars in it. Each file is read when it is first needed.
type Folder struct {
	Dir           string
	groups, hosts files
}

// files are the contents of one group_vars or host_vars. Each map is by group or host.
type files struct {
	paths  map[string][]string // in Ansible's order of preference; only the first is read
	sops   map[string][]string // NAME.sops.yaml and the like, which are all read after that
	read   map[string]map[string]any
	failed map[string]error
	reader *Reader
}

var extensions = []string{"", ".yml", ".yaml", ".json"}

// OpenFolder lists the group_vars and host_vars of a folder, which may lack either.
func (r *Reader) OpenFolder(dir string) (*Folder, error) {
	f := &Folder{Dir: dir}
	return f, cmp.Or(f.groups.list(filepath.Join(dir, "group_vars"), r), f.hosts.list(filepath.Join(dir, "host_vars"), r))
}

// IsEmpty reports whether the folder has no file of variables.
func (f *Folder) IsEmpty() bool { return len(f.groups.paths)+len(f.hosts.paths) == 0 }

// Origins returns, for each variable that the folder sets for a host, the file whose value wins.
func (f *Folder) Origins(h Host) (map[string]string, error) {
	origins := map[string]string{}
	add := func(from *files, owners []string) error {
		for _, owner := range owners {
			vars, err := from.get(owner)
			if err != nil {
				return err
			}
			for name := range vars {
				origins[name] = slices.Concat(from.paths[owner], from.sops[owner])[0]
			}
		}
		return nil
	}
	return origins, cmp.Or(add(&f.groups, h.Groups), add(&f.hosts, h.Names))
}

func (f *files) list(dir string, r *Reader) error {
	r.Stamps.Add(dir)
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
		return fmt.Errorf("cannot read variables: %w", err)
	}
	*f = files{paths: map[string][]string{}, sops: map[string][]string{}, read: map[string]map[string]any{}, failed: map[string]error{}, reader: r}
	for _, entry := range entries {
		if name := sopsSuffix.ReplaceAllString(entry.Name(), ""); name != entry.Name() {
			f.sops[name] = append(f.sops[name], filepath.Join(dir, entry.Name()))
		}
	}
	for _, ext := range extensions {
		for _, entry := range entries {
			if name, ok := strings.CutSuffix(entry.Name(), ext); ok {
				f.paths[name] = append(f.paths[name], filepath.Join(dir, entry.Name()))
			}
		}
	}
	return nil
}

// get returns the variables of one group or host.
func (f *files) get(name string) (map[string]any, error) {
	paths := f.paths[name]
	if len(paths)+len(f.sops[name]) == 0 || f.read[name] != nil {
		return f.read[name], f.failed[name]
	}
	first := min(1, len(paths))
	for _, shadowed := range paths[first:] {
		f.reader.opts.Warn(fmt.Sprintf("%s is not read, because %s comes first; merge the two", shadowed, filepath.Base(paths[0])))
	}
	f.read[name] = map[string]any{}
	for _, path := range slices.Concat(paths[:first], f.sops[name]) {
		if err := f.reader.Load(path, f.read[name]); err != nil {
			f.failed[name] = err
			return nil, err
		}
	}
	return f.read[name], nil
}

// Load lays the variables of a file, or of all the files in a folder, over into.
func (r *Reader) Load(path string, into map[string]any) error { return r.load(path, into, 0) }

func (r *Reader) load(path string, into map[string]any, depth int) error {
	r.Stamps.Add(path)
	entries, err := os.ReadDir(path)
	if err == nil && depth <= MaxFolderDepth {
		slices.SortStableFunc(entries, func(a, b fs.DirEntry) int { return sopsLast(a.Name(), b.Name()) })
		for _, entry := range entries {
			name := entry.Name()
			if name[0] != '.' && !strings.HasSuffix(name, "~") && slices.Contains(extensions, filepath.Ext(name)) {
				if err := r.load(filepath.Join(path, name), into, depth+1); err != nil {
					return err
				}
			}
		}
		return nil
	}
	root, err := r.parseFile(path)
	if root == nil || err != nil {
		return err
	}
	vars, err := r.FromYAML(root)
	r.Override(into, vars)
	return err
}

// parseFile parses a file of variables, and decrypts it if need be. It returns nil if there is no key for the file.
func (r *Reader) parseFile(path string) (*yaml11.Node, error) {
	text, err := textfile.Read(path)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read variables: %w", err)
	case sops.IsEncrypted(text):
		return r.decryptSops(path, text)
	case vault.IsEncrypted(text) && r.opts.Vault == nil:
		r.leaveOut(LockedFile{path, "ansible-vault", setPassword}, path+" is encrypted with ansible-vault, so its variables are left out; "+setPassword)
		return nil, nil
	case vault.IsEncrypted(text):
		text, err = r.DecryptFile(path, text)
		if err != nil {
			return nil, err
		}
	}
	return yaml11.Parse(path, yaml11.FromJSON(text))
}
