package puppetdb

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf16"

	"bridge/internal/action/puppet/puppetdb/jsonb"
)

// Tags, rows and facts' values pass through Clojure's sets and maps in PuppetDB, and come out
// in the order of their hashes. A template that loops over them would change a file in any other order.

// smallMap is the most keys that a map keeps in the order in which they came.
const smallMap = 8

// orderAsSet sorts strings, and drops those that are repeated.
func orderAsSet(items []jsonb.Member) []jsonb.Member {
	sortByHash(items, func(m jsonb.Member) uint32 {
		if code := javaHash(string(m.Value.Text())); code != 0 {
			return murmurEnd(murmurStep(0, code), 4)
		}
		return 0
	})
	return slices.CompactFunc(items, func(a, b jsonb.Member) bool { return bytes.Equal(a.Value, b.Value) })
}

// orderAsMap sorts members as in a map whose keys are keywords.
func orderAsMap(members []jsonb.Member) {
	if len(members) > smallMap {
		sortByHash(members, keywordHash)
	}
}

// orderAsSortedMap sorts members as keywords, of which those with no namespace come first.
func orderAsSortedMap(members []jsonb.Member) {
	slices.SortFunc(members, func(a, b jsonb.Member) int {
		x, y := keyword(a), keyword(b)
		return cmp.Or(len(x)-len(y), slices.Compare(x, y))
	})
}

// keyword returns a key's name, after its namespace if it has one.
func keyword(m jsonb.Member) []string {
	if text := string(m.Key.Text()); text != "/" {
		return strings.SplitN(text, "/", 2)
	}
	return []string{"/"}
}

// sortByHash walks a trie that branches on five bits at a time, from the lowest.
func sortByHash(members []jsonb.Member, hash func(jsonb.Member) uint32) {
	type placed struct {
		jsonb.Member
		place uint64
	}
	all := make([]placed, len(members))
	for i, m := range members {
		all[i].Member = m
		for h, level := hash(m), 0; level < 7; h, level = h>>5, level+1 {
			all[i].place = all[i].place<<5 | uint64(h&31)
		}
	}
	slices.SortFunc(all, func(a, b placed) int {
		return cmp.Or(cmp.Compare(a.place, b.place), bytes.Compare(a.Key, b.Key), bytes.Compare(a.Value, b.Value))
	})
	for i, p := range all {
		members[i] = p.Member
	}
}

func keywordHash(m jsonb.Member) uint32 {
	const golden = 0x9e3779b9
	parts := keyword(m)
	namespace, name := strings.Join(parts[:len(parts)-1], ""), parts[len(parts)-1]
	var h uint32
	units := utf16.Encode([]rune(name))
	for pair := range slices.Chunk(units, 2) {
		if len(pair) == 2 {
			h = murmurStep(h, uint32(pair[0])|uint32(pair[1])<<16)
		} else {
			h ^= murmurMix(uint32(pair[0]))
		}
	}
	h = murmurEnd(h, 2*len(units))
	return h ^ (javaHash(namespace) + golden + h<<6 + uint32(int32(h)>>2)) + golden
}

func javaHash(text string) (h uint32) {
	for _, unit := range utf16.Encode([]rune(text)) {
		h = 31*h + uint32(unit)
	}
	return h
}

func murmurMix(k uint32) uint32 { return bits.RotateLeft32(k*0xcc9e2d51, 15) * 0x1b873593 }

func murmurStep(h, k uint32) uint32 { return bits.RotateLeft32(h^murmurMix(k), 13)*5 + 0xe6546b64 }

func murmurEnd(h uint32, size int) uint32 {
	h ^= uint32(size)
	h = (h ^ h>>16) * 0x85ebca6b
	h = (h ^ h>>13) * 0xc2b2ae35
	return h ^ h>>16
}
