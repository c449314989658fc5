// Package lines cuts a stream into lines, in bounded memory.
package lines

import "bytes"

// Max is the length at which a line is passed on in pieces.
const Max = 64 << 10

// A Writer calls a function for each line written to it, however the writes
// divide the stream.
type Writer struct {
	each    func(line []byte)
	pending []byte
	blocks  bool
}

// NewWriter returns a Writer that calls each with every line and its newline.
// The pieces of a line longer than Max have none. The slice is valid only
// during the call.
func NewWriter(each func(line []byte)) *Writer { return &Writer{each: each} }

// NewBlockWriter is NewWriter for a function that takes all the whole lines of
// a write at once.
func NewBlockWriter(each func(lines []byte)) *Writer { return &Writer{each: each, blocks: true} }

func (w *Writer) Write(p []byte) (int, error) {
	find := bytes.IndexByte
	if w.blocks {
		find = bytes.LastIndexByte
	}
	rest := p
	for end := find(rest, '\n') + 1; end > 0; end = find(rest, '\n') + 1 {
		if len(w.pending) == 0 {
			w.each(rest[:end])
		} else {
			w.pending = append(w.pending, rest[:end]...)
			w.Flush()
		}
		rest = rest[end:]
	}
	w.pending = append(w.pending, rest...)
	if len(w.pending) >= Max {
		w.Flush()
	}
	return len(p), nil
}

// Flush passes on an unfinished line.
func (w *Writer) Flush() {
	if len(w.pending) > 0 {
		w.each(w.pending)
	}
	w.Drop()
}

// Drop forgets an unfinished line.
func (w *Writer) Drop() { w.pending = w.pending[:0] }
