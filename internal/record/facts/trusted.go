package facts

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"bridge/internal/system/store"
	"bridge/inventory"
)

// MaxTrusted is the size of the largest value that can be trusted, as JSON.
const MaxTrusted = 64 << 10

// ErrNotAsked is returned for a host that must first be asked.
var ErrNotAsked = errors.New("what the bastion trusts it to say has not been fetched yet")

// Trusted are the facts or grains that may choose a host's secrets. They are kept
// as the host gave them on first contact, so that a host which is taken over
// later cannot choose another's.
type Trusted struct {
	Dir     string
	Store   *Store   // if set, it knows the earlier names of servers
	Names   []string // those that the operator trusts
	Noun    string   // "fact" or "grain", for messages
	Setting string   // the key of bridge.yaml that lists Names
}

type trustedFile struct {
	store.Versioned
	Server string         `json:"server"` // a new server with an old name is asked again
	Asked  []string       `json:"asked"`
	Values map[string]any `json:"grains"`
}

func (p *trustedFile) owner() string { return p.Server }

func serverID(h *inventory.Host) string {
	if h.Server == nil {
		return ""
	}
	return h.Server.ID
}

// File returns where a host's values are kept.
func (t Trusted) File(h *inventory.Host) string { return fileOf(t.Dir, h.ID) }

// Get returns a host's values. Callers can match ErrNotAsked and *store.NewerError.
func (t Trusted) Get(h *inventory.Host) (map[string]any, error) {
	stored, err := readOwn[trustedFile](t.Store, t.Dir, h)
	if err != nil {
		return nil, err
	}
	stored = cmp.Or(stored, &trustedFile{})
	unasked := func(name string) bool { return !slices.Contains(stored.Asked, name) }
	if stored.Server != serverID(h) || slices.ContainsFunc(t.Names, unasked) {
		return nil, ErrNotAsked
	}
	return stored.Values, nil
}

// Stored returns whatever was accepted for a host, with nil for each name that it did not have when it was asked.
func (t Trusted) Stored(h *inventory.Host) map[string]any {
	values := map[string]any{}
	if stored, _ := readOwn[trustedFile](t.Store, t.Dir, h); stored != nil {
		for _, name := range stored.Asked {
			values[name] = stored.Values[name]
		}
	}
	return values
}

// Add is Accept for only those names that the host has not been asked for.
func (t Trusted) Add(h *inventory.Host, reported map[string]any) error {
	values := maps.Collect(maps.All(reported))
	maps.Copy(values, t.Stored(h))
	return t.Accept(h, values)
}

// Check refuses a value that is too large or holds a line break. With a line break, a host could add lines of
// its own, such as an include, to a pillar file that prints the value.
func (t Trusted) Check(reported map[string]any) error {
	for _, name := range t.Names {
		if data, _ := json.Marshal(reported[name]); len(data) > MaxTrusted {
			return fmt.Errorf("its %s %s is larger than the limit of %d KiB; remove it from %s", t.Noun, name, MaxTrusted>>10, t.Setting)
		}
		if breaksLines(reported[name]) {
			return fmt.Errorf("its %s %s holds a line break or a control character; correct it on the host", t.Noun, name)
		}
	}
	return nil
}

// Accept keeps the trusted ones among the values that a host has reported, if they pass
// Check. A name that is no longer trusted keeps its value, in case it comes back.
func (t Trusted) Accept(h *inventory.Host, reported map[string]any) error {
	if err := t.Check(reported); err != nil {
		return err
	}
	values := t.Stored(h)
	for _, name := range t.Names {
		values[name] = reported[name]
	}
	asked := slices.Sorted(maps.Keys(values))
	maps.DeleteFunc(values, func(_ string, value any) bool { return value == nil })
	return store.Write(t.File(h), &trustedFile{Server: serverID(h), Asked: asked, Values: values})
}

func breaksLines(value any) bool {
	switch v := value.(type) {
	case string:
		return strings.ContainsFunc(v, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) })
	case []any:
		return slices.ContainsFunc(v, breaksLines)
	case map[string]any:
		for key, item := range v {
			if breaksLines(key) || breaksLines(item) {
				return true
			}
		}
	}
	return false
}

// Changed returns the names whose values, as a host reports them now, are not
// the accepted ones.
func (t Trusted) Changed(h *inventory.Host, now map[string]any) []string {
	values, err := t.Get(h)
	if err != nil || now == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(t.Names), func(name string) bool { return reflect.DeepEqual(values[name], now[name]) })
}
