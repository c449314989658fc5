// Package target matches minions against Salt's targets, as a master does.
package target

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"net/netip"
	"slices"
	"strings"

	"github.com/dlclark/regexp2/v2"

	"bridge/internal/pyregex"
	"bridge/internal/suggest"
)

// A Minion is what a target may ask about a host.
type Minion struct {
	ID string
	// Grains and Pillar return a mapping that has the given top-level key, if the
	// host has it. For the key "*" they return everything.
	Grains, Pillar func(key string) (map[string]any, error)
}

// Options say how a target is read.
type Options struct {
	Nodegroups map[string]any // the master's; each is a text or a list of words
	// ExactPillar makes pillar and compound targets compare pillar with no
	// wildcards, as they do in mine.get.
	ExactPillar bool
}

// A Target is a parsed target. It is not safe for concurrent use.
type Target struct {
	// ReadsGrains and ReadsPillar are set if a name is not always enough.
	ReadsGrains, ReadsPillar bool

	match matcher
	opts  Options
}

type matcher func(Minion) (bool, error)

// Match reports whether the target holds for a minion. An error from the minion
// is returned only if the answer depends on what it could not give.
func (t *Target) Match(m Minion) (bool, error) { return t.match(m) }

// Types are the values of tgt_type.
var Types = []string{
	"glob", "list", "pcre", "grain", "grain_pcre", "pillar", "pillar_pcre", "pillar_exact",
	"ipcidr", "nodegroup", "compound", "compound_pillar_exact",
}

// ErrUnsupported is matched by the error for a target that a master might
// understand. After any other error, a master matches no minion.
var ErrUnsupported = errors.New("bridge does not support this kind of target")

// Parse reads a target, which is a text or a list of texts. The kind "" is glob.
func Parse(tgt any, kind string, opts Options) (_ *Target, err error) {
	t := &Target{opts: opts}
	text, isText := tgt.(string)
	list, isList := tgt.([]any)
	kind = cmp.Or(kind, "glob")
	switch {
	case kind == "range":
		return nil, fmt.Errorf("%w: range; use a nodegroup or G@bridge:groups:NAME", ErrUnsupported)
	case !slices.Contains(Types, kind):
		return nil, fmt.Errorf("%q is not a type of target; %s", kind, suggest.OneOf(kind, Types))
	case strings.HasPrefix(kind, "compound") && (isText || isList):
		t.opts.ExactPillar = opts.ExactPillar || kind != "compound"
		t.match, err = t.compound(wordsOf(tgt))
	case kind == "nodegroup" && isText:
		t.opts.ExactPillar = false
		t.match, err = t.compound([]string{"N@" + text})
	case kind == "list" && isList:
		t.match = names(wordsOf(list))
	case kind == "glob" && isList:
		t.match, err = t.term(kind, strings.Join(wordsOf(list), ","), ":")
	case isText:
		t.match, err = t.term(kind, text, ":")
	default:
		err = fmt.Errorf("a %s target must be a text; put it in quotes", kind)
	}
	return t, err
}

// wordsOf splits a text at its spaces, or returns the entries of a list.
func wordsOf(value any) []string {
	list, isList := value.([]any)
	if !isList {
		return strings.Fields(fmt.Sprint(value))
	}
	words := make([]string, len(list))
	for i, word := range list {
		words[i] = fmt.Sprint(word)
	}
	return words
}

// term reads a target that has no operators.
func (t *Target) term(kind, text, delimiter string) (matcher, error) {
	switch kind {
	case "glob":
		return globs(strings.Split(text, ",")), nil
	case "list":
		return names(strings.Split(text, ",")), nil
	case "pcre":
		regex, err := pyregex.Compile(text, pyregex.Options{Anchored: true})
		return func(m Minion) (bool, error) { return regex.MatchString(m.ID) }, err
	case "ipcidr":
		t.ReadsGrains = true
		return addresses(text)
	}
	s := &search{
		regex: strings.HasSuffix(kind, "_pcre"), compiled: map[string]*regexp2.Regexp{},
		exact: kind == "pillar_exact" || kind == "pillar" && t.opts.ExactPillar,
	}
	inGrains := strings.HasPrefix(kind, "grain")
	t.ReadsGrains, t.ReadsPillar = t.ReadsGrains || inGrains, t.ReadsPillar || !inGrains
	key, _, _ := strings.Cut(text, delimiter)
	return func(m Minion) (bool, error) {
		read := m.Pillar
		if inGrains {
			read = m.Grains
		}
		data, err := read(key)
		if err != nil {
			return false, err
		}
		s.err = nil
		found := s.find(data, text, delimiter)
		return found, s.err
	}, nil
}

func names(list []string) matcher {
	return func(m Minion) (bool, error) { return slices.Contains(list, m.ID), nil }
}

func globs(patterns []string) matcher {
	var each []matcher
	for _, pattern := range patterns {
		if !strings.ContainsAny(pattern, "*?[") {
			each = append(each, names([]string{pattern}))
		} else if regex, err := pyregex.Compile(pyregex.FromGlob(pattern), pyregex.Options{}); err == nil { // [2-1] matches nothing
			each = append(each, func(m Minion) (bool, error) { return regex.MatchString(m.ID) })
		}
	}
	return settledBy(true, each)
}

// addresses matches the ipv4 or ipv6 grain against an address or a network.
func addresses(text string) (matcher, error) {
	network, err := parseNetwork(text)
	if err != nil || network != network.Masked() {
		return nil, fmt.Errorf("%q is neither an address nor a network; write one such as 10.0.0.0/8", text)
	}
	grain := "ipv6"
	if network.Addr().Is4() {
		grain = "ipv4"
	}
	return func(m Minion) (bool, error) {
		grains, err := m.Grains(grain)
		return slices.ContainsFunc(wordsOf(grains[grain]), func(word string) bool {
			address, _ := netip.ParseAddr(word)
			return network.Contains(address)
		}), err
	}, nil
}

func parseNetwork(text string) (netip.Prefix, error) {
	first, rest, hasLength := strings.Cut(text, "/")
	address, err := netip.ParseAddr(first)
	if !hasLength {
		return netip.PrefixFrom(address, address.BitLen()), err
	}
	if netmask, err := netip.ParseAddr(rest); err == nil {
		length := 0
		for _, b := range netmask.AsSlice() {
			length += bits.OnesCount8(b)
		}
		text = fmt.Sprint(first, "/", length)
	}
	return netip.ParsePrefix(text)
}

// settledBy joins matchers with "or" if decisive is true, and with "and" if it
// is false. One decisive answer is enough, even if another cannot be had.
func settledBy(decisive bool, each []matcher) matcher {
	return func(m Minion) (bool, error) {
		var unknown error
		for _, match := range each {
			holds, err := match(m)
			if err == nil && holds == decisive {
				return decisive, nil
			}
			unknown = cmp.Or(unknown, err)
		}
		return !decisive && unknown == nil, unknown
	}
}
