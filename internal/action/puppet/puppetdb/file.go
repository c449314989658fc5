package puppetdb

import (
	"bytes"
	"crypto/cipher"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"bridge/internal/system/store"
)

// A file has this text, its format and the length of its head as two uint32s,
// the head, and the columns. Each is sealed by itself, so a query decrypts only
// what it reads. A column's seal covers the head, which ties it to its file.
const (
	magic      = "bridge catalog\n"
	format     = 1
	prefixSize = len(magic) + 8
)

type head struct {
	Environment string           `json:"environment"`
	Time        time.Time        `json:"time"`
	Ends        [columnCount]int `json:"ends"` // of the sealed columns, counted from the end of the head
}

// Write replaces a file with a catalog, atomically, and makes its folder if need be. The key must make its own nonces.
// A file of a newer format stays, and the error is a *store.NewerError.
func Write(file string, c Catalog, key cipher.AEAD) error {
	if old, err := openCatalog(file, key); err == nil {
		old.Close()
	} else if store.IsNewer(err) {
		return err
	}
	columns, err := c.columns()
	if err != nil {
		return err
	}
	h, size := head{Environment: c.Environment, Time: c.Time}, 0
	for i, data := range columns.data {
		size += len(data) + key.Overhead()
		h.Ends[i] = size
	}
	text, err := json.Marshal(h)
	if err != nil {
		return err
	}
	sealed := key.Seal(nil, nil, text, []byte(magic))
	out := binary.BigEndian.AppendUint32([]byte(magic), format)
	out = binary.BigEndian.AppendUint32(out, uint32(len(sealed)))
	out = slices.Grow(append(out, sealed...), size)
	for i, data := range columns.data {
		out = key.Seal(out, nil, data, append(sealed, byte(i)))
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o750); err != nil {
		return err
	}
	return renameio.WriteFile(file, out, 0o640, renameio.WithTempDir(filepath.Dir(file)))
}

// A storedCatalog is an open file.
type storedCatalog struct {
	*os.File
	head
	key        cipher.AEAD
	sealedHead []byte
}

func openCatalog(name string, key cipher.AEAD) (*storedCatalog, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	s := &storedCatalog{File: file, key: key}
	if err := s.readHead(); err != nil {
		file.Close()
		return nil, err
	}
	return s, nil
}

func (s *storedCatalog) damaged() error {
	return fmt.Errorf("%s is damaged, or was encrypted with another key; restore the key, or remove the file and apply the host again", s.Name())
}

func (s *storedCatalog) readHead() error {
	info, err := s.Stat()
	if err != nil {
		return err
	}
	prefix := make([]byte, prefixSize)
	if _, err := s.ReadAt(prefix, 0); err != nil || !bytes.HasPrefix(prefix, []byte(magic)) {
		return s.damaged()
	}
	version, size := binary.BigEndian.Uint32(prefix[len(magic):]), binary.BigEndian.Uint32(prefix[len(magic)+4:])
	if version > format {
		return &store.NewerError{Path: s.Name(), Format: int(version)}
	}
	if version != format || int64(size) > info.Size() {
		return s.damaged()
	}
	s.sealedHead = make([]byte, size, size+1)
	if _, err := s.ReadAt(s.sealedHead, int64(prefixSize)); err != nil {
		return s.damaged()
	}
	text, err := s.key.Open(nil, nil, s.sealedHead, []byte(magic))
	if err != nil || json.Unmarshal(text, &s.head) != nil || int64(prefixSize+int(size)+s.Ends[columnCount-1]) != info.Size() {
		return s.damaged()
	}
	return nil
}

// read decrypts a column into a buffer.
func (s *storedCatalog) read(c column, buffer []byte) ([]byte, error) {
	start := 0
	if c > 0 {
		start = s.Ends[c-1]
	}
	buffer = slices.Grow(buffer[:0], s.Ends[c]-start)[:s.Ends[c]-start]
	if _, err := s.ReadAt(buffer, int64(prefixSize+len(s.sealedHead)+start)); err != nil {
		return nil, err
	}
	data, err := s.key.Open(buffer[:0], nil, buffer, append(s.sealedHead, byte(c)))
	if err != nil {
		return nil, s.damaged()
	}
	return data, nil
}
