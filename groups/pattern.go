package groups

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"bridge/internal/text/pyregex"
)

// A Pattern is a parsed host pattern, such as web*:&prod:!web01.
type Pattern struct {
	terms     []term
	hostsOnly bool // globs and regexes do not match the names of groups
}

type term struct {
	op   byte   // 0, '&' or '!'
	text string // without op
	dead bool   // it matches nothing
}

// A bareRegexError reports a regex that lacks the mark that makes it one.
type bareRegexError struct{ text, mark string }

func (e *bareRegexError) Error() string {
	fault := fmt.Sprintf("%s looks like a regex but does not start with %s, so it matches nothing", e.text, e.mark)
	expr := strings.TrimPrefix(e.text, "^")
	err := checkTerm("~" + expr)
	if err == nil {
		return fmt.Sprintf("%s; write %s%s", fault, e.mark, expr)
	}
	// If a backslash and a letter are no valid escape, the writer probably meant \. before the letter.
	mended := escape.ReplaceAllStringFunc(expr, func(pair string) string {
		if checkTerm("~"+pair) != nil && !strings.ContainsAny(pair, "xuUN") {
			return `\.` + pair[1:]
		}
		return pair
	})
	if checkTerm("~"+mended) == nil {
		return fmt.Sprintf("%s, and it has a bad escape; write %s%s if a dot is missing there", fault, e.mark, mended)
	}
	return fmt.Sprintf("%s; also, %v, and then put %s before it", fault, err, e.mark)
}

var escape = regexp.MustCompile(`\\[\\A-Za-z]`)

// ParsePattern parses one of Ansible's host patterns. Commas, colons and
// spaces all separate terms, except inside brackets and IPv6 addresses.
func ParsePattern(text string) (*Pattern, error) {
	p, err := parsePattern(text)
	if err != nil {
		return nil, err
	}
	return p, nil
}

// parsePattern is ParsePattern, but if the error is a *bareRegexError it still returns a usable Pattern.
func parsePattern(text string) (*Pattern, error) {
	if err := checkNotSalt(text); err != nil {
		return nil, err
	}
	return splitPattern(text)
}

func splitPattern(text string) (*Pattern, error) {
	p := &Pattern{}
	var typo error
	for rest := text; ; {
		// Colons before a term separate it, unless they start an address such as ::1.
		after := rest != text && strings.HasPrefix(rest, ":")
		if rest = strings.TrimLeftFunc(rest, func(r rune) bool { return r != ':' && isSeparator(r) }); rest == "" {
			break
		} else if rest[0] == ':' && (after || ipv6Length(rest) <= len("::")) {
			rest = rest[1:]
			continue
		}
		var t term
		if rest[0] == '&' || rest[0] == '!' {
			t.op, rest = rest[0], rest[1:]
		}
		// Between commas, Ansible takes "! web" to exclude a name that starts with a space.
		gap := len(rest) - len(strings.TrimLeft(rest, " "))
		n := gap + termLength(rest[gap:])
		if n == gap || gap > 0 && !strings.Contains(text, ",") {
			return nil, fmt.Errorf("%c is not followed by a name; write it as %cNAME", t.op, t.op)
		}
		t.text, rest, t.dead = rest[:n], rest[n:], gap > 0
		err := checkTerm(t.text[gap:])
		if _, ok := errors.AsType[*bareRegexError](err); ok {
			typo, t.dead = err, true
		} else if err != nil {
			return nil, err
		}
		p.terms = append(p.terms, t)
	}
	if len(p.terms) == 0 {
		return nil, errors.New("the pattern is empty; write all to mean every host")
	}
	return p, typo
}

func isSeparator(r rune) bool { return r == ',' || r == ':' || unicode.IsSpace(r) }

var quantifier = regexp.MustCompile(`^\{\d*,\d*\}`)

// termLength returns where the first term of text ends.
func termLength(text string) int {
	if n := ipv6Length(text); n > 0 {
		return n
	}
	depth, skipTo, inClass, escaped := 0, 0, false, false
	for i, r := range text {
		switch {
		case i < skipTo:
		case escaped:
			escaped = false
		case r == '\\':
			escaped = true
		case inClass:
			inClass = r != ']'
		case r == '[':
			inClass = true
		case r == '(':
			depth++
		case r == ')':
			depth--
		case r == '{':
			skipTo = i + len(quantifier.FindString(text[i:]))
		case depth <= 0 && isSeparator(r):
			return i
		}
	}
	return len(text)
}

var (
	ipv6Run  = regexp.MustCompile(`^[[:xdigit:]:.*?/]{2,60}`)
	ipv6Glob = regexp.MustCompile(`^[23fF][[:xdigit:]]{3}(:[[:xdigit:]]{0,4})+[*?]+$`)
)

// ipv6Length returns the length of the IPv6 address, network or glob that text starts with, or 0.
func ipv6Length(text string) int {
	for run := ipv6Run.FindString(text); strings.Contains(run, ":"); run = run[:strings.LastIndex(run, ":")] {
		_, errAddress := netip.ParseAddr(run)
		_, errNetwork := netip.ParsePrefix(run)
		whole := len(run) == len(text) || strings.IndexFunc(text[len(run):], isSeparator) == 0
		if whole && (errAddress == nil || errNetwork == nil || ipv6Glob.MatchString(run)) {
			return len(run)
		}
	}
	return 0
}

func looksLikeRegex(text string) bool {
	return strings.Contains(text, `\`) || strings.ContainsAny(globClass.ReplaceAllString(text, ""), "+()|^${}")
}

func checkTerm(text string) error {
	if expr, ok := strings.CutPrefix(text, "~"); ok {
		if expr == "" {
			return errors.New("~ is not followed by a regex; remove the space after it")
		}
		_, err := pyregex.Compile(expr, pyregex.Options{Anchored: true})
		return err
	}
	if _, err := netip.ParsePrefix(text); err == nil {
		return nil
	}
	if strings.Contains(text, "{{") {
		return fmt.Errorf("%s is a template, which a pattern cannot hold; name the hosts, and narrow them with --limit", text)
	}
	if looksLikeRegex(text) {
		return &bareRegexError{text, "~"}
	}
	for _, r := range globClass.ReplaceAllString(text, "") {
		if r == '[' || r == ']' {
			return fmt.Errorf("%s has an unpaired %c; close the bracket", text, r)
		} else if !unicode.In(r, unicode.L, unicode.M, unicode.N) && !strings.ContainsRune("._-*?:", r) {
			return fmt.Errorf("%q holds %q, which no host or group name does; write names, globs or ~regexes with commas between", text, r)
		}
	}
	if base, s := cutSubscript(text); s != nil {
		text = base
	}
	names, err := ExpandRanges(text)
	if err == nil && isGlob(names[0]) {
		_, err = compileGlob(names[0])
	}
	return err
}

// Names returns the terms of a pattern that only lists names: without globs,
// regexes, intersections or exclusions. For any other it returns nil.
func (p *Pattern) Names() []string {
	var names []string
	for _, t := range p.terms {
		if t.op != 0 || t.dead || isGlob(t.text) || strings.ContainsAny(t.text, "~/") {
			return nil
		}
		names = append(names, t.text)
	}
	return names
}

// Renamed returns the pattern with each plain name replaced by what rename
// gives for it.
func (p *Pattern) Renamed(rename func(name string) string) *Pattern {
	terms := slices.Clone(p.terms)
	for i, t := range terms {
		if !t.dead && !isGlob(t.text) && !strings.ContainsAny(t.text, "~/") {
			terms[i].text = rename(t.text)
		}
	}
	return &Pattern{terms: terms, hostsOnly: p.hostsOnly}
}

// StartsFromAll reports whether every term is an intersection or an exclusion,
// so that the pattern selects whatever they leave of all hosts.
func (p *Pattern) StartsFromAll() bool {
	return !slices.ContainsFunc(p.terms, func(t term) bool { return t.op == 0 })
}

// WithoutExclusions returns the pattern without the terms that exclude one of
// some names, in any letter case. If no term is left, it selects all hosts.
func (p *Pattern) WithoutExclusions(names ...string) *Pattern {
	kept := slices.DeleteFunc(slices.Clone(p.terms), func(t term) bool {
		return t.op == '!' && slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, t.text) })
	})
	if len(kept) == 0 {
		kept = []term{{text: All}}
	}
	return &Pattern{terms: kept, hostsOnly: p.hostsOnly}
}

// String returns the pattern with commas between its terms.
func (p *Pattern) String() string {
	texts := make([]string, len(p.terms))
	for i, t := range p.terms {
		texts[i] = t.text
		if t.op != 0 {
			texts[i] = string(rune(t.op)) + t.text
		}
	}
	return strings.Join(texts, ",")
}

// A subscript picks hosts by position. Both ends are included, and a negative one
// counts from the last host.
type subscript struct {
	first, last int
	single      bool
}

var subscriptSyntax = regexp.MustCompile(`^(.+)\[(?:(-?\d{1,9})|(\d{0,9})[:-](-?\d{1,9})?)\]$`)

func cutSubscript(text string) (string, *subscript) {
	if !strings.HasSuffix(text, "]") || text[0] == '~' {
		return text, nil
	}
	m := subscriptSyntax.FindStringSubmatch(text)
	if m == nil {
		return text, nil
	}
	s := &subscript{last: -1, single: m[2] != ""}
	s.first, _ = strconv.Atoi(m[2] + m[3]) // 0 if left out
	if s.single {
		s.last = s.first
	} else if m[4] != "" {
		s.last, _ = strconv.Atoi(m[4])
	}
	return m[1], s
}

func (s *subscript) apply(text string, hosts []*host) ([]*host, error) {
	first, last := s.first, s.last
	if first < 0 {
		first += len(hosts)
	}
	if last < 0 {
		last += len(hosts)
	}
	if s.single && (first < 0 || first >= len(hosts)) {
		return nil, fmt.Errorf("%s is out of range; use 0 to %d", text, len(hosts)-1)
	}
	last = min(last, len(hosts)-1)
	if first > last {
		return nil, nil
	}
	return hosts[first : last+1], nil
}
