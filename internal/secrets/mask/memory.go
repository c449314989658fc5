package mask

import (
	"crypto/sha256"
	"encoding/binary"
	"io"
	"math/bits"
	"slices"
	"sync"
)

// A Trace is enough to recognise a piece of a secret, but not to recover it. It holds the piece's
// place in the filter, its length, and the start of its keyed digest.
type Trace [12]byte

const lengthBits = 6

// A Memory masks what its Masker knows, and also the secrets of which only traces are left.
// A host keeps an old secret until an apply removes it, and that apply shows what it removes.
type Memory struct {
	masker *Masker
	key    []byte

	mu      sync.RWMutex
	traces  map[Trace]bool
	filter  [1 << filterBits / 64]uint64
	lengths map[uint32]uint64 // for each place in the filter, a bit for each length of piece there
}

// NewMemory returns a Memory with no traces. A trace is recognised only under the key that it was
// made with.
func NewMemory(m *Masker, key []byte) *Memory {
	return &Memory{masker: m, key: key, traces: map[Trace]bool{}, lengths: map[uint32]uint64{}}
}

func (m *Memory) trace(piece []byte) (t Trace) {
	var buffer [2 * pieceLength]byte
	sum := sha256.Sum256(append(append(buffer[:0], m.key...), piece...))
	binary.BigEndian.PutUint32(t[:], place(firstWindow(piece))<<lengthBits|uint32(len(piece)))
	copy(t[4:], sum[:])
	return t
}

// Set remembers traces, or forgets them if secret is false. It returns those whose state it
// changed.
func (m *Memory) Set(traces []Trace, secret bool) (news []Trace) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range traces {
		if m.traces[t] == secret {
			continue
		}
		head := binary.BigEndian.Uint32(t[:])
		at := head >> lengthBits % (1 << filterBits)
		m.filter[at/64] |= 1 << (at % 64)
		m.lengths[at] |= 1 << (head % (1 << lengthBits))
		m.traces[t], news = secret, append(news, t)
	}
	return news
}

// Follow makes traces of everything that the Masker has been told, and of everything that it is
// told later. It calls keep with the traces whose state changes, before Add or Disclose returns. A
// Masker can have only one follower.
func (m *Memory) Follow(keep func(traces []Trace, secret bool)) {
	m.masker.follow(func(pieces []string, secret bool) {
		traces := make([]Trace, len(pieces))
		for i, piece := range pieces {
			traces[i] = m.trace([]byte(piece))
		}
		if news := m.Set(traces, secret); len(news) > 0 {
			keep(news, secret)
		}
	})
}

// String returns s without its secrets, old or new.
func (m *Memory) String(s string) string { return masked(m, s) }

// Writer is like Masker.Writer, and hides old secrets too.
func (m *Memory) Writer(w io.Writer) io.WriteCloser { return &writer{masker: m, out: w} }

func (m *Memory) find(text []byte) []span {
	m.masker.mu.RLock()
	defer m.masker.mu.RUnlock()
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.masker.pieces.empty() && len(m.traces) == 0 {
		return nil
	}
	f := finder{pieces: func(text []byte) []span { return joinAll(slices.Concat(m.masker.pieces.find(text), m.recognise(text))) }}
	return f.find(text, maxLayers)
}

// recognise returns where text has a piece that left a trace.
func (m *Memory) recognise(text []byte) (found []span) {
	var window uint64
	for i, c := range text {
		window = window<<8 | uint64(c)
		at, start := place(window), i+1-MinLength
		if m.filter[at/64]&(1<<(at%64)) == 0 || start < 0 {
			continue
		}
		for lengths := m.lengths[at]; lengths != 0; lengths &= lengths - 1 {
			length := bits.TrailingZeros64(lengths)
			if end := start + length; length >= MinLength && end <= len(text) && m.traces[m.trace(text[start:end])] {
				found = append(found, span{start, end})
			}
		}
	}
	return found
}

// unfinished is like Masker.unfinished, but holds back any base64 that may continue on the next
// line, since a trace does not show how its piece begins.
func (m *Memory) unfinished(lines []byte) int {
	m.mu.RLock()
	remembers := len(m.traces) > 0
	m.mu.RUnlock()
	end := m.masker.unfinished(lines)
	if tail := wrapped(lines[max(0, len(lines)-lineEnd):]); tail != nil && remembers {
		return min(end, len(lines)-len(tail))
	}
	return end
}
