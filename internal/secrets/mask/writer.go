package mask

import (
	"bytes"
	"io"
)

const (
	// maxHeld is how much a Writer holds before it passes on part of a line.
	maxHeld = 64 << 10
	// margin is more than a piece can take up in any encoding.
	margin = 2 << 10
	// lineEnd is how much of the end of a line can belong to a piece that continues on the next.
	lineEnd = minWrapped + len("\r\n")
)

// Writer returns a writer that masks a stream on its way to w, however the
// writes divide it. A line is passed on as soon as it is whole, unless it ends
// in what could be the start of a secret. Close passes on what is held back,
// and leaves w open.
func (m *Masker) Writer(w io.Writer) io.WriteCloser { return &writer{masker: m, out: w} }

type writer struct {
	masker searcher
	out    io.Writer
	text   []byte
	passed int // how much of text was passed on, and is kept to recognise what follows
	masked []byte
}

func (w *writer) Write(p []byte) (int, error) {
	w.text = append(w.text, p...)
	end := w.passed
	if i := bytes.LastIndexByte(p, '\n'); i >= 0 {
		lines := w.text[:len(w.text)-len(p)+i+1]
		settled := lines[:w.masker.unfinished(lines)]
		end = max(end, bytes.LastIndexByte(settled, '\n')+1)
	}
	if len(w.text)-end > maxHeld {
		end = len(w.text) - margin
	}
	return len(p), w.pass(end)
}

func (w *writer) Close() error { return w.pass(len(w.text)) }

func (w *writer) pass(end int) error {
	if end == w.passed {
		return nil
	}
	w.masked = hide(w.masked[:0], w.text, w.masker.find(w.text), span{w.passed, end})
	w.passed = min(end, margin)
	if w.text[end-1] == '\n' {
		w.passed = min(end, lineEnd)
	}
	w.text = append(w.text[:0], w.text[end-w.passed:]...)
	_, err := w.out.Write(w.masked)
	return err
}

// unfinished returns the offset at which a secret may have begun that continues after these whole
// lines. If there is none, it returns their length.
func (m *Masker) unfinished(lines []byte) int {
	m.mu.RLock()
	defer m.mu.RUnlock()
	tail := wrapped(lines[max(0, len(lines)-lineEnd):])
	if tail != nil && !m.pieces.empty() {
		for skip := range alignments {
			decoded := decode(nil, tail[skip:])
			// The line break may fall inside an escape, so any backslash counts as the possible
			// start of a secret.
			if m.pieces.unfinished(decoded) < len(decoded) || bytes.IndexByte(decoded, '\\') >= 0 {
				return len(lines) - len(tail)
			}
		}
	}
	if m.multiline {
		return m.pieces.unfinished(lines)
	}
	return len(lines)
}
