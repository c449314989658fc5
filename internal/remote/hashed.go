package remote

import (
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"hash"
	"strings"
	"sync"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
)

// hashedKeys are the lines of known_hosts whose names are hashed, as HashKnownHosts writes them.
// Each has its own salt, so a name must be tried against all of them. For a fleet that
// is a lot of work, so the salted hashes are set up once, and each name is tried once.
type hashedKeys struct {
	lines []hashedKey

	mu    sync.Mutex // guards found and the lines' hashes
	found map[string][]ssh.PublicKey
}

type hashedKey struct {
	salted hash.Hash
	sum    []byte
	key    ssh.PublicKey
}

// add takes a key whose name has the form |1|SALT|SUM, and reports whether it has.
func (h *hashedKeys) add(name string, key ssh.PublicKey) bool {
	rest, isHashed := strings.CutPrefix(name, "|1|")
	saltText, sumText, _ := strings.Cut(rest, "|")
	if !isHashed || sumText == "" {
		return false
	}
	salt, saltErr := base64.StdEncoding.DecodeString(saltText)
	sum, sumErr := base64.StdEncoding.DecodeString(sumText)
	if saltErr != nil || sumErr != nil {
		return false
	}
	h.lines = append(h.lines, hashedKey{hmac.New(sha1.New, salt), sum, key})
	return true
}

// of returns the keys of host:port.
func (h *hashedKeys) of(name string) []ssh.PublicKey {
	if len(h.lines) == 0 {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	keys, tried := h.found[name]
	if tried {
		return keys
	}
	text, sum := []byte(knownhosts.Normalize(name)), make([]byte, 0, sha1.Size)
	for _, line := range h.lines {
		line.salted.Reset()
		line.salted.Write(text)
		if hmac.Equal(line.salted.Sum(sum), line.sum) {
			keys = append(keys, line.key)
		}
	}
	h.found[name] = keys
	return keys
}
