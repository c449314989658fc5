// Package recall caches the results of slow functions on disk, so that a command for one host does
// not repeat the work for every other host. A result is found by a digest of all that it depends
// on, so none is ever out of date.
package recall

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"bridge/internal/system/store"
)

const (
	// worthKeeping is how many results must be waiting before the file is created, so that a small
	// site has no file.
	worthKeeping = 32
	// maxSize is the size at which the file is deleted, which is how unused results are dropped.
	maxSize = 32 << 20
	// iterations is chosen so that guessing a password from the cache is slower than from an
	// ansible-vault file.
	iterations = 20_000
)

// A Cache is a file with a line for each result. Losing it costs only time, so
// its errors are ignored. It is safe for concurrent use, and a nil one keeps nothing.
type Cache struct {
	file    string
	results func() map[string]string // read-only, by digest and in base64
	salt    func() []byte

	mu      sync.Mutex
	unsaved []string
}

// New returns the cache in a file, which is read when it is first needed.
func New(file string) *Cache {
	c := &Cache{file: file}
	c.results = sync.OnceValue(c.read)
	c.salt = sync.OnceValue(func() []byte {
		salt, _ := c.Get("salt", func() ([]byte, error) { return []byte(rand.Text()), nil })
		return salt
	})
	return c
}

func (c *Cache) read() map[string]string {
	if info, err := os.Stat(c.file); err == nil && info.Size() > maxSize {
		_ = os.Remove(c.file)
	}
	text, _ := os.ReadFile(c.file)
	results := map[string]string{}
	for line := range strings.SplitSeq(string(text), "\n") {
		line, whole := strings.CutSuffix(line, ".")
		if id, result, ok := strings.Cut(line, " "); ok && whole {
			results[id] = result
		}
	}
	return results
}

func digest(key string) string {
	sum := sha256.Sum256([]byte(key))
	return base64.RawStdEncoding.EncodeToString(sum[:])
}

func (c *Cache) find(key string) ([]byte, bool) {
	encoded, found := c.results()[digest(key)]
	result, err := base64.RawStdEncoding.DecodeString(encoded)
	return result, found && err == nil
}

// add appends a result. Its line starts with a newline and ends with a full stop, so a line that a
// crash cuts short is recognised, and does not spoil the next.
func (c *Cache) add(key string, result []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unsaved = append(c.unsaved, fmt.Sprintf("\n%s %s.", digest(key), base64.RawStdEncoding.EncodeToString(result)))
	flags := os.O_WRONLY | os.O_APPEND
	if len(c.unsaved) == worthKeeping && os.MkdirAll(filepath.Dir(c.file), 0o750) == nil {
		flags |= os.O_CREATE
	}
	if f, err := os.OpenFile(c.file, flags, 0o600); err == nil {
		_, _ = f.WriteString(strings.Join(c.unsaved, ""))
		f.Close()
		c.unsaved = nil
	}
}

// A Getter returns what an earlier command computed for a key, or else computes it. An error is not kept.
type Getter func(key string, compute func() ([]byte, error)) ([]byte, error)

// Get is a Getter for results that are not secret.
func (c *Cache) Get(key string, compute func() ([]byte, error)) ([]byte, error) {
	if c == nil {
		return compute()
	}
	if result, ok := c.find(key); ok {
		return result, nil
	}
	result, err := compute()
	if err == nil {
		c.add(key, result)
	}
	return result, err
}

// Sealed returns a Getter for results that are derived from a secret. They are stored encrypted
// under that secret.
func (c *Cache) Sealed(secret string) Getter {
	if c == nil {
		return c.Get
	}
	key, _ := pbkdf2.Key(sha256.New, secret, c.salt(), iterations, 32) // it cannot fail with these sizes
	box := store.NewCipher([32]byte(key))
	return func(key string, compute func() ([]byte, error)) ([]byte, error) {
		sealed, _ := c.find(key)
		if result, err := box.Open(nil, nil, sealed, []byte(key)); err == nil {
			return result, nil
		}
		result, err := compute()
		if err == nil {
			c.add(key, box.Seal(nil, nil, result, []byte(key)))
		}
		return result, err
	}
}
