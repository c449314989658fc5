package mask

import (
	"bytes"
	"slices"
)

// maxLayers is how many encodings are undone, one within another: enough for
// JSON within base64 within a quoted string.
const maxLayers = 3

// A span is text[start:end].
type span struct{ start, end int }

// join appends s to sorted spans, and merges it with the last one if they touch. s must not start
// before that one.
func join(spans []span, s span) []span {
	last := len(spans) - 1
	if last >= 0 && s.start <= spans[last].end {
		spans[last].end = max(spans[last].end, s.end)
		return spans
	}
	return append(spans, s)
}

// find returns the places of the secrets in text, sorted and not overlapping.
func (m *Masker) find(text []byte) []span {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.pieces.empty() {
		return nil
	}
	f := finder{pieces: m.pieces.find}
	return f.find(text, maxLayers)
}

// A finder holds the state of one search.
type finder struct {
	pieces  func(text []byte) []span
	decoded [maxLayers][]byte // a buffer for each layer's base64
}

func (f *finder) find(text []byte, layers int) []span {
	found := f.pieces(text)
	if layers == 0 || len(text) <= MinLength {
		return found
	}
	found = append(found, f.inBase64(text, layers-1)...)
	for _, d := range dialects {
		if bytes.Contains(text, d.sign) {
			found = append(found, f.inEscapes(text, d, layers-1)...)
		}
	}
	return joinAll(found)
}

// joinAll sorts spans, and merges those that touch.
func joinAll(found []span) []span {
	slices.SortFunc(found, func(a, b span) int { return a.start - b.start })
	joined := found[:0]
	for _, s := range found {
		joined = join(joined, s)
	}
	return joined
}
