package mask

import (
	"bytes"
	"strings"
)

const filterBits = 22

// A set holds strings of MinLength or more. It is a radix tree, which unlike an
// automaton needs no rebuilding when a secret is learnt in the middle of a run.
type set struct {
	root node
	// filter has a bit for the hash of each member's first MinLength bytes, which
	// keeps nearly every byte of a text away from the tree.
	filter *[1 << filterBits / 64]uint64
}

type node struct {
	label    string
	member   bool
	initials []byte // the first byte of each child's label
	children []*node
}

// place returns the place in the filter of the last MinLength bytes of window. Stored traces
// contain its result, so it must never change.
func place(window uint64) uint32 {
	return uint32(window << (64 - 8*MinLength) * 0x9e3779b97f4a7c15 >> (64 - filterBits))
}

// bit returns where the filter has a window's place.
func bit(window uint64) (word uint32, mask uint64) {
	at := place(window)
	return at / 64, 1 << (at % 64)
}

func firstWindow[T string | []byte](text T) (window uint64) {
	for i := range MinLength {
		window = window<<8 | uint64(text[i])
	}
	return window
}

func (s *set) empty() bool { return s.filter == nil }

func (s *set) add(member string) {
	if s.empty() {
		s.filter = new([1 << filterBits / 64]uint64)
	}
	word, mask := bit(firstWindow(member))
	s.filter[word] |= mask

	n := &s.root
	for member != "" {
		child := n.child(member[0])
		if child == nil {
			child = &node{label: strings.Clone(member)}
			n.initials, n.children = append(n.initials, member[0]), append(n.children, child)
		}
		shared := sharedPrefix(child.label, member)
		if shared < len(child.label) {
			rest := *child
			rest.label = child.label[shared:]
			*child = node{label: child.label[:shared], initials: []byte{rest.label[0]}, children: []*node{&rest}}
		}
		n, member = child, member[shared:]
	}
	n.member = true
}

// members appends the members at and below a node, which start with prefix.
func (n *node) members(all []string, prefix string) []string {
	if prefix += n.label; n.member {
		all = append(all, prefix)
	}
	for _, child := range n.children {
		all = child.members(all, prefix)
	}
	return all
}

func (n *node) child(initial byte) *node {
	if i := bytes.IndexByte(n.initials, initial); i >= 0 {
		return n.children[i]
	}
	return nil
}

func sharedPrefix[T string | []byte](label string, text T) int {
	i := 0
	for i < len(label) && i < len(text) && label[i] == text[i] {
		i++
	}
	return i
}

// match returns the length of the longest member that text starts with, and
// whether a member starts with all of text and goes on.
func (s *set) match(text []byte) (longest int, unfinished bool) {
	n, at := &s.root, 0
	for at < len(text) {
		n = n.child(text[at])
		if n == nil {
			return longest, false
		}
		shared := sharedPrefix(n.label, text[at:])
		at += shared
		if shared < len(n.label) {
			return longest, at == len(text)
		}
		if n.member {
			longest = at
		}
	}
	return longest, len(n.children) > 0
}

// find returns where the members are in text, in order.
func (s *set) find(text []byte) (found []span) {
	if s.empty() {
		return nil
	}
	var window uint64
	for i, c := range text {
		window = window<<8 | uint64(c)
		word, mask := bit(window)
		start := i + 1 - MinLength
		if s.filter[word]&mask != 0 && start >= 0 {
			if length, _ := s.match(text[start:]); length > 0 {
				found = join(found, span{start, start + length})
			}
		}
	}
	return found
}

// unfinished returns the offset of an incomplete member at the end of text. If there is none, it
// returns the length of text.
func (s *set) unfinished(text []byte) int {
	for start := max(0, len(text)-pieceLength); start < len(text); start++ {
		if _, unfinished := s.match(text[start:]); unfinished {
			return start
		}
	}
	return len(text)
}
