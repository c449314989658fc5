package lines

import (
	"bytes"
	"strings"
)

// A Tail is a writer that keeps the last whole lines, about Max bytes of them.
type Tail struct {
	text    []byte
	clipped bool
}

func (t *Tail) Write(p []byte) (int, error) {
	t.text = append(t.text, p...)
	if len(t.text) > 2*Max {
		t.text = append(t.text[:0], t.text[len(t.text)-Max:]...)
		t.clipped = true
	}
	return len(p), nil
}

func (t *Tail) String() string {
	text := t.text
	if t.clipped {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	return string(text)
}

// Last returns the last line that is not blank.
func (t *Tail) Last() string {
	text := strings.TrimSpace(t.String())
	return strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
}
