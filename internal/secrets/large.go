package secrets

import (
	"fmt"
	"strings"
)

// largeSize is the size from which an unencrypted file is not read into memory.
const largeSize = 4 << 20

// Large returns the path of the file that a play means by src, if that is large
// and unencrypted, and otherwise "". Such a file has no limit on its size.
func (s *Store) Large(src string) (string, error) {
	name, err := s.Locate(src)
	if err != nil {
		return "", err
	}
	info, path := s.listed[name], s.path(name)
	if !info.Mode().IsRegular() || info.Size() < largeSize || strings.HasSuffix(name, ageSuffix) || IsEncryptedFile(path) {
		return "", nil
	}
	if s.changed(name) {
		return "", fmt.Errorf("%s changed after the secrets folder was read, so it may not be meant for these hosts; run again", path)
	}
	return path, nil
}
