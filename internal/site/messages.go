package site

import (
	"slices"
	"sync"

	"bridge/internal/secrets/mask"
)

// Messages keeps secrets out of what one command says, and says each warning once.
type Messages struct {
	// Mask knows every secret that has been read so far, in any generation.
	Mask *mask.Masker

	mu       sync.Mutex
	warn     func(string)
	warnings []string
}

// NewMessages returns Messages that pass each new warning, masked, to warn.
func NewMessages(warn func(string)) *Messages { return &Messages{Mask: &mask.Masker{}, warn: warn} }

// Warn passes a warning on, unless it has been given already.
func (m *Messages) Warn(text string) {
	text = m.Mask.String(text)
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Contains(m.warnings, text) {
		m.warnings = append(m.warnings, text)
		m.warn(text)
	}
}

// Warnings returns the warnings so far.
func (m *Messages) Warnings() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.warnings)
}

// Masked returns err, or nil, with any secret in its text hidden.
func (m *Messages) Masked(err error) error {
	if err == nil {
		return nil
	}
	return maskedError{err, m.Mask}
}

type maskedError struct {
	error
	mask *mask.Masker
}

func (e maskedError) Error() string { return e.mask.String(e.error.Error()) }
func (e maskedError) Unwrap() error { return e.error }
