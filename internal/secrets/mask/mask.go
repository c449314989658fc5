// Package mask hides secret values in text.
//
// It does not list the ways in which a secret could be spelt. It looks for the
// secret itself: in the text, in the text with its escapes undone, and in what
// the text's base64 decodes to. The cost is a few steps for each byte, however
// many secrets there are.
package mask

import (
	"bytes"
	"slices"
	"strings"
	"sync"
)

const (
	// MinLength is the length of the shortest value that is masked.
	MinLength = 6
	// Hidden stands in for a secret.
	Hidden = "********"

	// pieceLength is the most that is looked for at once. A longer secret is
	// known in pieces, which bounds the work at each byte, and hides most of a
	// secret that was cut short.
	pieceLength = 32
)

// apostrophes are the ways in which Puppet, YAML and shells write an apostrophe within single
// quotes, where nothing else is escaped.
var apostrophes = []string{`\'`, `''`, `'\''`, `'"'"'`}

// A Masker knows a run's secrets. The zero value is ready, and it is safe for
// concurrent use.
type Masker struct {
	mu        sync.RWMutex
	pieces    set
	multiline bool     // some piece holds a newline
	public    []string // the pieces that were disclosed before there was a follower
	follower  func(pieces []string, secret bool)
}

// A searcher is a Masker or a Memory.
type searcher interface {
	find(text []byte) []span
	unfinished(lines []byte) int
}

// Add makes each value a secret, and each of its lines, without the space
// around them. It takes effect at once, in every Writer too.
func (m *Masker) Add(values ...string) {
	pieces := split(values)
	m.mu.Lock()
	for _, piece := range pieces {
		m.pieces.add(piece)
		m.multiline = m.multiline || strings.Contains(piece, "\n")
	}
	follower := m.follower
	m.mu.Unlock()
	if follower != nil {
		follower(pieces, true)
	}
}

// Disclose declares values public, so that a Memory forgets that they were once secret. A value
// that is also given to Add stays secret.
func (m *Masker) Disclose(values ...string) {
	m.mu.Lock()
	m.public = append(m.public, split(values)...)
	follower, public := m.follower, m.takePublic()
	m.mu.Unlock()
	if follower != nil {
		follower(public, false)
	}
}

// takePublic removes and returns the disclosed pieces that are not also secrets. It returns none
// until there is a follower to tell.
func (m *Masker) takePublic() (public []string) {
	if m.follower != nil {
		public, m.public = m.public, nil
	}
	return slices.DeleteFunc(public, func(piece string) bool {
		longest, _ := m.pieces.match([]byte(piece))
		return longest == len(piece)
	})
}

func (m *Masker) follow(follower func(pieces []string, secret bool)) {
	m.mu.Lock()
	m.follower = follower
	secret, public := m.pieces.root.members(nil, ""), m.takePublic()
	m.mu.Unlock()
	follower(secret, true)
	follower(public, false)
}

// A splitter gathers the pieces by which values are known.
type splitter []string

func split(values []string) []string {
	var s splitter
	for _, value := range values {
		if trimmed := strings.TrimSpace(value); len(trimmed) >= MinLength {
			s.addLines(trimmed)
		} else if trimmed != "" && !strings.Contains(value, "\n") {
			s.add(value) // it is long enough only with its spaces, if at all
		}
	}
	return s
}

func (s *splitter) addLines(value string) {
	const context = 2 * MinLength
	offset, previous := 0, 0
	for line := range strings.Lines(value) {
		text := strings.TrimSpace(line)
		start := offset + strings.Index(line, text)
		offset += len(line)
		switch {
		case text == "":
			continue
		case len(text) >= MinLength:
			s.add(text)
		default:
			// This line is too short to mask alone, so it is masked together with the text beside
			// it.
			from := max(0, min(max(previous, start-context), len(value)-context))
			to := min(len(value), max(start+len(text), from+context))
			s.add(strings.TrimLeft(value[from:to], " \t\r\n"))
		}
		previous = start
	}
}

func (s *splitter) add(secret string) {
	s.addPieces(secret)
	if strings.Contains(secret, "'") {
		for _, apostrophe := range apostrophes {
			s.addPieces(strings.ReplaceAll(secret, "'", apostrophe))
		}
	}
}

func (s *splitter) addPieces(secret string) {
	if len(secret) < MinLength {
		return
	}
	for start := 0; start+pieceLength < len(secret); start += pieceLength {
		*s = append(*s, secret[start:start+pieceLength])
	}
	*s = append(*s, secret[max(0, len(secret)-pieceLength):])
}

// String returns s without its secrets.
func (m *Masker) String(s string) string { return masked(m, s) }

func masked(m searcher, s string) string {
	text := []byte(s)
	found := m.find(text)
	if len(found) == 0 {
		return s
	}
	return string(hide(nil, text, found, span{0, len(text)}))
}

// hide appends a part of text to out, with Hidden for each line of each secret.
func hide(out, text []byte, secrets []span, part span) []byte {
	at := part.start
	for _, s := range secrets {
		start, end := max(s.start, at), min(s.end, part.end)
		if start >= end {
			continue
		}
		out = append(out, text[at:start]...)
		for line := range bytes.Lines(text[start:end]) {
			body := bytes.TrimRight(line, "\r\n")
			if len(body) > 0 {
				out = append(out, Hidden...)
			}
			out = append(out, line[len(body):]...)
		}
		at = end
	}
	return append(out, text[at:part.end]...)
}
