package secrets

import (
	"maps"
	"slices"
	"strings"

	"bridge/internal/yaml11"
	"bridge/inventory"
)

// A Place is where a key is set.
type Place struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

// Places returns where a key is set in a host's files, from the highest precedence to the lowest.
// A nested key is written a.b as in Hiera, or a:b as in Salt.
func (s *Store) Places(h *inventory.Host, key string) []Place {
	var files []File
	for _, f := range s.chosen(h) {
		files = append(files, f.File)
	}
	return PlacesIn(files, key)
}

// Hides reports whether one of a host's files has a secret under a top-level key.
func (s *Store) Hides(h *inventory.Host, key string) bool {
	return slices.ContainsFunc(s.chosen(h), func(f *variables) bool {
		secret := false
		if lookup(f.Root, key) != nil {
			_ = f.Root.Get(key).Walk(func(n *yaml11.Node) error {
				secret = secret || !f.clear[n]
				return nil
			})
		}
		return secret
	})
}

// PlacesIn is like Places, for any list of files.
func PlacesIn(files []File, key string) []Place {
	var places []Place
	for _, f := range files {
		if n := lookup(f.Root, key); n != nil {
			places = append(places, Place{f.Name, n.Line})
		}
	}
	return places
}

// lookup returns the node that holds a key's name, not its value, or nil. A name may itself hold
// dots and colons.
func lookup(n *yaml11.Node, key string) *yaml11.Node {
	if n == nil {
		return nil
	}
	for _, p := range slices.Backward(n.Pairs) {
		switch rest, ok := strings.CutPrefix(key, p.Key.Text); {
		case ok && rest == "":
			return p.Key
		case ok && (rest[0] == '.' || rest[0] == ':'):
			if found := lookup(p.Value, rest[1:]); found != nil {
				return found
			}
		}
	}
	return nil
}

// Keys returns the top-level keys of every file, in order.
func (s *Store) Keys() []string {
	keys := map[string]bool{}
	for _, files := range s.owned {
		for _, f := range files {
			if f.Root != nil {
				for _, p := range f.Root.Pairs {
					keys[p.Key.Text] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(keys))
}
