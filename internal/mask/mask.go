// Package mask hides secret values in text.
package mask

import (
	"io"
	"strings"
	"sync"

	"bridge/internal/lines"
)

const (
	// MinLength is the length of the shortest value that is masked.
	MinLength = 6
	// Hidden stands in for a secret.
	Hidden = "********"
)

// A Masker knows a run's secrets. The zero value is ready, and it is safe for
// concurrent use.
type Masker struct {
	mu     sync.RWMutex
	values []string
}

// Add makes each line of each value a secret.
func (m *Masker) Add(values ...string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, value := range values {
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= MinLength {
				m.values = append(m.values, line)
			}
		}
	}
}

// String returns s without its secrets.
func (m *Masker) String(s string) string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, value := range m.values {
		s = strings.ReplaceAll(s, value, Hidden)
	}
	return s
}

// Writer returns a writer that masks a stream on its way to w. Close passes
// on what it holds back, and leaves w open.
func (m *Masker) Writer(w io.Writer) io.WriteCloser {
	return writer{lines.NewWriter(func(line []byte) { _, _ = io.WriteString(w, m.String(string(line))) })}
}

type writer struct{ *lines.Writer }

func (w writer) Close() error {
	w.Flush()
	return nil
}
