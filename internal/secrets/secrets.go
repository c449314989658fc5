// Package secrets decides which files of the secrets folder each host receives.
package secrets

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"bridge/internal/mask"
	"bridge/internal/textfile"
	"bridge/internal/yaml11"
	"bridge/inventory"
)

// Options are the secrets section of bridge.yaml.
type Options struct {
	Dir              string // none if empty
	AgeIdentity      string
	EyamlKey         string
	PublicKeys       []string     // keys whose values need no masking
	TrustCloudGroups bool         // whether a server's metadata and tags can pick secrets
	Mask             *mask.Masker // learns every secret value
}

// A File is one YAML file of secrets.
type File struct {
	Name string       // under the secrets folder, such as group_vars/web.yaml
	Data []byte       // its plain text
	Root *yaml11.Node // a mapping, or Null if the file is empty
}

// A Store is the secrets folder, read once. It is safe for concurrent use.
type Store struct {
	opts  Options
	files map[string]*File // by name, without the extension
	paths []string
}

// Open reads and validates the secrets folder. No error holds a secret.
func Open(opts Options) (*Store, error) {
	s := &Store{opts: opts, files: map[string]*File{}}
	if opts.Dir == "" {
		return s, nil
	}
	for _, folder := range []string{".", "host_vars", "group_vars", "fqdn", "group"} {
		entries, err := os.ReadDir(filepath.Join(opts.Dir, folder))
		if err != nil && (folder == "." || !errors.Is(err, fs.ErrNotExist)) {
			return nil, fmt.Errorf("cannot read the secrets folder: %w; make it, or correct secrets.dir", err)
		}
		s.paths = append(s.paths, filepath.Join(opts.Dir, folder))
		for _, entry := range entries {
			if err := s.read(path.Join(folder, entry.Name())); err != nil {
				return nil, err
			}
		}
	}
	return s, nil
}

func (s *Store) read(name string) error {
	file, ext := filepath.Join(s.opts.Dir, name), path.Ext(name)
	s.paths = append(s.paths, file)
	key := strings.TrimSuffix(name, ext)
	if ext != ".yaml" && ext != ".yml" || path.Dir(name) == "." && key != "common" || path.Base(name)[0] == '.' {
		return nil
	}
	if other := s.files[key]; other != nil {
		return fmt.Errorf("%s and %s are for the same hosts; merge them", file, other.Name)
	}
	data, err := textfile.Read(file)
	if err != nil {
		return err
	}
	root, err := yaml11.Parse(file, data)
	if err != nil {
		return err
	}
	if root.Kind != yaml11.Map && root.Kind != yaml11.Null {
		return root.Errorf("a secrets file holds %s; write it as key: value lines", root.Kind)
	}
	s.learn(root)
	s.files[key] = &File{name, data, root}
	return nil
}

func (s *Store) learn(n *yaml11.Node) {
	s.opts.Mask.Add(n.Text)
	for _, item := range n.Items {
		s.learn(item)
	}
	for _, p := range n.Pairs {
		if !slices.Contains(s.opts.PublicKeys, p.Key.Text) {
			s.learn(p.Value)
		}
	}
}

// Paths returns the folder and what is in it, which may be links into the code.
func (s *Store) Paths() []string { return s.paths }

// For returns a host's files, the one that wins first: its own, its groups',
// and everyone's. They are chosen by the inventory alone.
func (s *Store) For(h *inventory.Host) ([]File, error) {
	var keys []string
	for _, name := range []string{h.ID, h.Name, strings.ToLower(h.Name)} {
		keys = append(keys, "host_vars/"+name, "fqdn/"+name)
	}
	for _, group := range slices.Backward(h.Groups) {
		if s.opts.TrustCloudGroups || !slices.Contains(h.CloudGroups, group) {
			keys = append(keys, "group_vars/"+group, "group/"+group)
		}
	}
	var files []File
	for _, key := range append(keys, "common") {
		if f := s.files[key]; f != nil && !slices.ContainsFunc(files, func(seen File) bool { return seen.Name == f.Name }) {
			files = append(files, *f)
		}
	}
	return files, nil
}

// Names returns the names of files.
func Names(files []File) []string {
	var names []string
	for _, f := range files {
		names = append(names, f.Name)
	}
	return names
}
