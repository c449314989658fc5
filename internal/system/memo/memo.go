// Package memo computes a value once for each key, and keeps it in memory.
package memo

import "sync"

// A Map holds the result of a function for each key. The zero value is ready, and
// it is safe for concurrent use.
type Map[K comparable, V any] struct{ results sync.Map }

// Get returns the result for a key, and calls compute if there is none yet. Callers
// that ask for the same key meanwhile wait for that call. An error is kept like a value.
func (m *Map[K, V]) Get(key K, compute func() (V, error)) (V, error) {
	result, _ := m.results.LoadOrStore(key, sync.OnceValues(compute))
	return result.(func() (V, error))()
}

// Len returns how many keys have been asked for.
func (m *Map[K, V]) Len() (n int) {
	for range m.results.Range {
		n++
	}
	return n
}
