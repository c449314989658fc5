// Package secrets reads and decrypts the secrets folder, in memory, and decides
// which of its files each host receives. No error from it holds a secret.
package secrets

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sourcegraph/conc/iter"

	"bridge/internal/secrets/mask"
	"bridge/internal/system/filestamp"
	"bridge/internal/system/recall"
	"bridge/internal/yaml11"
	"bridge/inventory"
)

// Options are the secrets section of bridge.yaml.
type Options struct {
	Dir               string // none if empty
	AgeIdentity       string
	EyamlKey          string
	VaultPasswordFile string
	PublicKeys        []string      // keys whose values need no masking
	Mask              *mask.Masker  // learns every secret value
	Recall            *recall.Cache // caches the keys of vault and eyaml values; may be nil
	// Trusted returns a host with only the groups that may pick secrets. If it is
	// nil, all of them may.
	Trusted func(*inventory.Host) *inventory.Host
}

// A File is one YAML file of secrets, decrypted.
type File struct {
	Name   string       // under the secrets folder, such as group_vars/web.yaml.age
	OnHost string       // what Hiera knows it by, such as group_vars/web.yaml
	Data   []byte       // plain YAML
	Root   *yaml11.Node // a mapping, or Null if the file is empty

	clear map[*yaml11.Node]bool // the values of a sops file that are not secret
}

// variables holds a File, or the reason that it cannot be decrypted.
type variables struct {
	File
	err error
}

// A Store is the secrets folder, read once. It is safe for concurrent use.
type Store struct {
	opts Options
	*contents

	mu      sync.Mutex
	sources map[string]Source
}

// contents is the part of a Store that does not change once Open has returned.
type contents struct {
	files    filestamp.Set
	keys     keys
	owned    map[string][]*variables // each owner's files, from the highest precedence to the lowest
	unowned  []string                // files that look like secrets, and belong to no owner
	unmasked []string                // secret files that are masked only when a play names them
	paths    []string
	listed   map[string]fs.FileInfo // each name as it was when the folder was read
	failed   []error
}

// Open reads the secrets folder. A malformed plain file is an error. A file that cannot be
// decrypted is not: For and Source report it, so that only the hosts that need it fail.
func Open(opts Options) (*Store, error) {
	opts.Mask = cmp.Or(opts.Mask, &mask.Masker{})
	s := &Store{opts: opts, sources: map[string]Source{}, contents: &contents{keys: newKeys(opts), owned: map[string][]*variables{}, listed: map[string]fs.FileInfo{}}}
	if opts.Dir == "" {
		return s, nil
	}
	names, err := s.list()
	if err != nil {
		return nil, err
	}
	// Ansible reads NAME.sops.yaml after its own files, so that it wins.
	isSops := func(name string) bool { return sopsSuffix.MatchString(name) }
	names = slices.Concat(slices.DeleteFunc(slices.Clone(names), isSops), slices.DeleteFunc(names, func(name string) bool { return !isSops(name) }))
	var files []*variables
	taken := map[string]string{}
	for _, name := range names {
		owner, onHost := classify(name)
		if owner == "" {
			s.noteOtherFile(name)
			continue
		}
		if other, ok := taken[onHost]; ok {
			return nil, fmt.Errorf("%s and %s are for the same hosts; merge them, or remove one", s.path(name), other)
		}
		taken[onHost] = name
		f := &variables{File: File{Name: name, OnHost: onHost}}
		files = append(files, f)
		s.owned[owner] = slices.Insert(s.owned[owner], 0, f) // as in Ansible, the last file wins
	}
	s.maskOthers()
	// The files are loaded in parallel, since each eyaml value costs an RSA operation.
	for i, err := range iter.Map(files, func(f **variables) error { return s.load(*f) }) {
		if err != nil {
			return nil, err
		} else if files[i].err != nil {
			s.failed = append(s.failed, files[i].err)
		}
	}
	return s, nil
}

func (s *Store) path(name string) string { return filepath.Join(s.opts.Dir, name) }

// Paths returns the folder and all that is in it or linked from it, so that
// none of it is shipped as code.
func (s *Store) Paths() []string { return s.paths }

// For returns a host's files, from the highest precedence to the lowest: its own, its groups', and
// everyone's. They are chosen by the inventory alone. It fails if one of them cannot be decrypted.
func (s *Store) For(h *inventory.Host) ([]File, error) {
	var files []File
	for _, f := range s.chosen(h) {
		if f.err != nil {
			return nil, f.err
		}
		files = append(files, f.File)
	}
	return files, nil
}

// NamesFor returns the names of a host's files, in the order of For, whether
// or not they decrypt.
func (s *Store) NamesFor(h *inventory.Host) []string {
	var names []string
	for _, f := range s.chosen(h) {
		names = append(names, f.Name)
	}
	return names
}

func (s *Store) chosen(h *inventory.Host) []*variables {
	if s.opts.Trusted != nil {
		h = s.opts.Trusted(h)
	}
	var owners []string
	for _, name := range []string{h.ID, h.Name, strings.ToLower(h.Name)} {
		owners = append(owners, "host_vars/"+name, "fqdn/"+name)
	}
	for _, group := range slices.Backward(h.Groups) {
		owners = append(owners, "group_vars/"+group, "group/"+group)
	}
	var files []*variables
	for _, owner := range append(owners, everyone) {
		own := s.owned[owner]
		if len(own) > 0 && !slices.Contains(files, own[0]) {
			files = append(files, own...)
		}
	}
	return files
}

// Unreceived returns the files that look like YAML secrets and that none of
// the hosts receives: misspelt, misplaced, or left by an editor.
func (s *Store) Unreceived(hosts []*inventory.Host) []string {
	left := map[string]bool{}
	for _, files := range s.owned {
		for _, f := range files {
			left[f.Name] = true
		}
	}
	for _, h := range hosts {
		for _, f := range s.chosen(h) {
			delete(left, f.Name)
		}
	}
	names := slices.AppendSeq(slices.Clone(s.unowned), maps.Keys(left))
	slices.Sort(names)
	return names
}

// Problems returns an error for each file that will not decrypt.
func (s *Store) Problems() []error { return s.failed }

// Names returns the names of files.
func Names(files []File) []string {
	var names []string
	for _, f := range files {
		names = append(names, f.Name)
	}
	return names
}
