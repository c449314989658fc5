package facts

import (
	"reflect"
	"slices"
)

// A Mark is a moment in the life of a Store. The zero value is its start.
type Mark int

// ChangedSince returns the IDs of the hosts whose reports have been replaced since
// some moment, and the present one. Treat the list as read-only.
func (s *Store) ChangedSince(e Engine, mark Mark) (ids []string, now Mark) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.changed[e][mark:]), Mark(len(s.changed[e]))
}

// Touch counts a change to something else that is kept of a host as one to its report.
func (s *Store) Touch(e Engine, id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.touch(e, id)
}

func (s *Store) touch(e Engine, id string) {
	if s.changed == nil {
		s.changed = map[Engine][]string{}
	}
	s.changed[e] = append(s.changed[e], id)
}

// Derived returns the place of something that is worked out from the reports once for all
// hosts. There is one for each type, owner and key, and it starts as the zero value.
func Derived[V any](s *Store, owner any, key string) *V {
	at := [3]any{reflect.TypeFor[V](), owner, key}
	value, known := s.derived.Load(at)
	if !known {
		value, _ = s.derived.LoadOrStore(at, new(V))
	}
	return value.(*V)
}
