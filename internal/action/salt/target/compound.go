package target

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"bridge/internal/suggest"
)

// maxWords bounds a compound target with its nodegroups spelled out.
const maxWords = 10_000

var (
	operators  = []string{"and", "or", "not", "(", ")"}
	prefixed   = regexp.MustCompile(`(?s)^(?:([GPIJ])(.)?|([LSERTM]))@(.+)$`)
	prefixKind = map[string]string{"G": "grain", "P": "grain_pcre", "I": "pillar", "J": "pillar_pcre", "L": "list", "S": "ipcidr", "E": "pcre"}
	notAName   = regexp.MustCompile(`\*|^[A-Z]@`)
	errTooLong = fmt.Errorf("%w: one of more than %d words; shorten it", ErrUnsupported, maxWords)
)

// A parser holds the words of a compound target that are still to be read.
type parser struct {
	*Target
	words []string
}

func (t *Target) compound(written []string) (matcher, error) {
	words, err := t.expand(written, nil)
	if err != nil {
		return nil, err
	}
	p := &parser{t, words}
	match, err := p.either()
	if err == nil && len(p.words) > 0 {
		err = fmt.Errorf(`%q is out of place; join targets with "and" or "or", and put spaces around parentheses`, p.words[0])
	}
	return match, err
}

// expand replaces each N@NAME by the words of that nodegroup. Like Salt, it puts
// parentheses around them only where nodegroups are nested.
func (t *Target) expand(words, within []string) ([]string, error) {
	var expanded []string
	for _, word := range words {
		name, isGroup := strings.CutPrefix(word, "N@")
		if !isGroup {
			expanded = append(expanded, word)
			continue
		}
		definition, known := t.opts.Nodegroups[name]
		if !known {
			remedy := suggest.Or(name, slices.Sorted(maps.Keys(t.opts.Nodegroups)), "add it to nodegroups in the master's config")
			return nil, fmt.Errorf("there is no nodegroup %q; %s", name, remedy)
		} else if slices.Contains(within, name) {
			return nil, fmt.Errorf("the nodegroup %s holds itself; correct the master's config", name)
		}
		own := asList(wordsOf(definition))
		inner, err := t.expand(own, append(within, name))
		if err != nil {
			return nil, err
		}
		if len(within) > 0 || !slices.Equal(inner, own) {
			inner = slices.Concat([]string{"("}, inner, []string{")"})
		}
		expanded = append(expanded, inner...)
		if len(expanded) > maxWords {
			break
		}
	}
	if len(expanded) > maxWords {
		return nil, errTooLong
	}
	return expanded, nil
}

// asList turns a nodegroup of bare words into the list or the regex that Salt
// takes it for.
func asList(words []string) []string {
	if slices.ContainsFunc(words, func(word string) bool { return slices.Contains(operators, word) || notAName.MatchString(word) }) {
		return words
	}
	joined := strings.Join(words, ",")
	if strings.ContainsAny(joined, `([{\?}])`) {
		return []string{"E@" + joined}
	}
	return []string{"L@" + joined}
}

func (p *parser) at(word string) bool { return len(p.words) > 0 && p.words[0] == word }

func (p *parser) take(word string) bool {
	found := p.at(word)
	if found {
		p.words = p.words[1:]
	}
	return found
}

func (p *parser) either() (matcher, error) {
	return p.series(true, p.both, func() bool { return p.take("or") })
}

// both reads "a and b", and "a not b", which is short for "a and not b".
func (p *parser) both() (matcher, error) {
	return p.series(false, p.negated, func() bool { return p.take("and") || p.at("not") })
}

func (p *parser) series(decisive bool, next func() (matcher, error), more func() bool) (matcher, error) {
	var each []matcher
	for len(each) == 0 || more() {
		match, err := next()
		if err != nil {
			return nil, err
		}
		each = append(each, match)
	}
	return settledBy(decisive, each), nil
}

func (p *parser) negated() (matcher, error) {
	if !p.take("not") {
		return p.operand()
	}
	match, err := p.operand()
	return func(m Minion) (bool, error) {
		holds, err := match(m)
		return !holds && err == nil, err
	}, err
}

func (p *parser) operand() (matcher, error) {
	if p.take("(") {
		match, err := p.either()
		p.take(")") // Salt closes what is left open at the end
		return match, err
	}
	if len(p.words) == 0 {
		return nil, errors.New("it ends where a target should follow; add one")
	}
	word := p.words[0]
	p.words = p.words[1:]
	if slices.Contains(operators, word) {
		return nil, fmt.Errorf("%q stands where a target should; add one, or remove it", word)
	}
	parts := prefixed.FindStringSubmatch(word)
	if parts == nil {
		return p.term("glob", word, "")
	}
	prefix, delimiter := parts[1]+parts[3], parts[2]
	kind, known := prefixKind[prefix]
	if !known {
		return nil, fmt.Errorf("%w: %s@; use a nodegroup or G@bridge:groups:NAME", ErrUnsupported, prefix)
	}
	if p.opts.ExactPillar && kind == "pillar_pcre" {
		kind = "pillar_exact"
	}
	if delimiter == "" {
		delimiter = ":"
	}
	return p.term(kind, parts[4], delimiter)
}
