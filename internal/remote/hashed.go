package remote

import (
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash"
	"slices"
	"strings"
	"sync"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"

	"bridge/internal/system/recall"
)

// hashedBlock is the unit in which hashed lines are remembered. The lines after the last whole block
// are tried by every command, so a line that ssh appends seldom makes the cached answers useless.
const hashedBlock = 128

// hashedKeys are the lines of known_hosts whose names are hashed, as HashKnownHosts writes them.
// Each has its own salt, so a name must be tried against all of them. For a fleet that is a lot
// of work, so the lines that a name matched are cached between commands.
type hashedKeys struct {
	recall recall.Getter // may be nil
	lines  []hashedKey
	cached int               // how many of the lines are in whole blocks
	digest [sha256.Size]byte // of the names on those lines

	mu    sync.Mutex // guards found and the lines' hashes
	found map[string][]ssh.PublicKey
}

type hashedKey struct {
	salt, sum []byte
	key       ssh.PublicKey
	salted    hash.Hash // set up when the line is first tried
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
	h.lines = append(h.lines, hashedKey{salt: salt, sum: sum, key: key})
	if len(h.lines)%hashedBlock == 0 {
		names := h.digest[:]
		for _, line := range h.lines[h.cached:] {
			names = fmt.Appendf(names, "%x %x\n", line.salt, line.sum)
		}
		h.cached, h.digest = len(h.lines), sha256.Sum256(names)
	}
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
	text := []byte(knownhosts.Normalize(name))
	for _, i := range slices.Concat(h.recalled(text), h.matching(text, h.cached, len(h.lines))) {
		keys = append(keys, h.lines[i].key)
	}
	h.found[name] = keys
	return keys
}

// recalled returns the numbers of the lines in whole blocks that match a name.
// It tries the lines that the cache gives, so a damaged cache cannot vouch for another host's key.
func (h *hashedKeys) recalled(name []byte) (numbers []int) {
	if h.cached == 0 || h.recall == nil {
		return h.matching(name, 0, h.cached)
	}
	list, _ := h.recall(fmt.Sprintf("known_hosts %x %s", h.digest, name), func() ([]byte, error) {
		return json.Marshal(h.matching(name, 0, h.cached))
	})
	isWrong := func(i int) bool { return i < 0 || i >= h.cached || h.matching(name, i, i+1) == nil }
	if json.Unmarshal(list, &numbers) != nil || slices.ContainsFunc(numbers, isWrong) {
		return h.matching(name, 0, h.cached)
	}
	return numbers
}

// matching returns the numbers of those of lines[from:to] that match a name.
func (h *hashedKeys) matching(name []byte, from, to int) (numbers []int) {
	sum := make([]byte, 0, sha1.Size)
	for i := from; i < to; i++ {
		line := &h.lines[i]
		if line.salted == nil {
			line.salted = hmac.New(sha1.New, line.salt)
		}
		line.salted.Reset()
		line.salted.Write(name)
		if hmac.Equal(line.salted.Sum(sum), line.sum) {
			numbers = append(numbers, i)
		}
	}
	return numbers
}
