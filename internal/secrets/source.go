package secrets

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"bridge/internal/text/textfile"
)

// maxMasked is the size of the largest Source whose content is masked.
const maxMasked = 1 << 20

// A Source is a file of any kind for a files play, decrypted.
type Source struct {
	Name string // under the secrets folder, with .age if it is encrypted
	Data []byte
}

// Locate returns the file that a play means by src: src itself, or src.age.
func (s *Store) Locate(src string) (string, error) {
	if s.opts.Dir == "" {
		return "", errors.New("there is no secrets folder to take files from; set secrets.dir in bridge.yaml")
	}
	if path.IsAbs(src) || slices.Contains(strings.Split(src, "/"), "..") {
		return "", fmt.Errorf("%s is outside the secrets folder; give a path within it that has no .. in it", src)
	}
	name := path.Clean(src)
	info, encrypted := s.listed[name], s.listed[name+ageSuffix] != nil
	switch {
	case info != nil && encrypted:
		return "", fmt.Errorf("%s is there both plain and as %s; remove one", s.path(name), ageSuffix)
	case encrypted:
		return name + ageSuffix, nil
	case info == nil:
		return "", fmt.Errorf("%s does not exist; add it, or correct src", s.path(name))
	case s.isKey(info):
		return "", fmt.Errorf("%s decrypts the other secrets, so it never leaves the bastion; correct src", s.path(name))
	}
	return name, nil
}

// Source returns the file that a play means by src, and has it masked. Every
// host of a run gets the same content.
func (s *Store) Source(src string) (Source, error) {
	name, err := s.Locate(src)
	if err != nil {
		return Source{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if source, ok := s.sources[name]; ok {
		return source, nil
	}
	data, err := s.read(name)
	if err == nil {
		data, err = s.decryptSource(name, data)
	}
	if err != nil {
		return Source{}, err
	}
	if len(data) <= maxMasked {
		s.opts.Mask.Add(string(data))
	}
	s.sources[name] = Source{name, data}
	return s.sources[name], nil
}

func (s *Store) isKey(file fs.FileInfo) bool {
	return slices.ContainsFunc([]string{s.opts.AgeIdentity, s.opts.EyamlKey, s.opts.VaultPasswordFile}, func(key string) bool {
		info, err := os.Stat(key)
		return err == nil && os.SameFile(info, file)
	})
}

// changed reports whether a file has been changed or replaced since Open listed it.
func (s *Store) changed(name string) bool {
	was := s.listed[name]
	now, err := os.Stat(s.path(name))
	return err != nil || !os.SameFile(was, now) || was.Size() != now.Size() || !was.ModTime().Equal(now.ModTime())
}

// read returns a file's bytes as they are stored.
func (s *Store) read(name string) ([]byte, error) {
	pos := textfile.Pos{File: s.path(name)}
	switch info, err := os.Stat(pos.File); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, pos.Errorf("a link to nothing; mend it or remove it")
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, pos.Errorf("not a regular file; put one in its place")
	case info.Size() > textfile.MaxSize:
		return nil, pos.Errorf("larger than the limit of %d MiB; keep it out of the secrets folder", textfile.MaxSize>>20)
	}
	data, err := os.ReadFile(pos.File)
	if s.changed(name) {
		return nil, pos.Errorf("it changed after the secrets folder was read, so it may not be meant for these hosts; run again")
	}
	return data, err
}
