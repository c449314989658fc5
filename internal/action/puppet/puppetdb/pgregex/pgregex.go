// Package pgregex compiles those of PostgreSQL's regular expressions that Go can
// match in the same way, and refuses the others.
package pgregex

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

const maxSize = 100_000

// classes are as in a UTF-8 database, where letters and spaces go beyond ASCII.
var classes = map[string]string{
	"digit": `0-9`, "xdigit": `0-9A-Fa-f`, "alpha": `\pL`, "alnum": `\pL\p{Nd}`, "word": `\pL\p{Nd}_`, "upper": `\p{Lu}`, "lower": `\p{Ll}`,
	"space": `\t-\r \x{1680}\x{2000}-\x{2006}\x{2008}-\x{200a}\x{2028}\x{2029}\x{205f}\x{3000}`,
}

var (
	shorthands = map[string]string{`\d`: "digit", `\s`: "space", `\w`: "word"}
	// A piece is an escape, a bracket expression, the opening of a group, a quantifier, or a character.
	piece   = regexp.MustCompile(`(?s)\\.|\[\^?\]?(?:\[:\w*:\]|\\.|[^\]\\])*\]|\(\?.?|(?:[*+?]|\{\d[^}]*\}?)\??|.`)
	bound   = regexp.MustCompile(`^\{(0|[1-9]\d*)(?:,(0|[1-9]\d*)?)?\}\??$`)
	element = regexp.MustCompile(`(?s)\[:\w*:\]|\[[.=:]|\\.|.`)
	plain   = regexp.MustCompile(`^\\(?:[fnrtv]|[ -/:-@\[-\x60{-~])$`)
)

// Compile returns a regexp that matches the texts that PostgreSQL's ~ would.
func Compile(pattern string) (*regexp.Regexp, error) {
	if len(pattern) > maxSize {
		return nil, fmt.Errorf("a regular expression has more than %d bytes; use in, with a list", maxSize)
	}
	var out strings.Builder
	out.WriteString("(?s)")
	rest, folded := strings.CutPrefix(pattern, "(?i)")
	if folded {
		out.WriteString("(?i)")
	}
	repeatable := false
	for _, text := range piece.FindAllString(rest, -1) {
		translated, ok := translate(text)
		quantifier := strings.ContainsAny(text[:1], "*+?") || text[0] == '{' && len(text) > 1
		if !ok || quantifier && !repeatable {
			return nil, fmt.Errorf("bridge cannot match %.40q in the regular expression %.80q as PostgreSQL would; write it another way", text, pattern)
		}
		repeatable = !quantifier && !strings.ContainsAny(text[:1], "^$|(") && text != `\A` && text != `\Z`
		out.WriteString(translated)
	}
	compiled, err := regexp.Compile(out.String())
	if err != nil {
		return nil, fmt.Errorf("the regular expression %.80q is not valid: %.200s", pattern, strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	return compiled, nil
}

func translate(text string) (string, bool) {
	switch {
	case text == `\A`, text == "(?:":
		return text, true
	case text == `\Z`:
		return `\z`, true
	case text == "{":
		return `\{`, true
	case shorthands[text] != "":
		return "[" + classes[shorthands[text]] + "]", true
	case shorthands[strings.ToLower(text)] != "":
		return "[^" + classes[shorthands[strings.ToLower(text)]] + "]", true
	case text[0] == '\\':
		return text, plain.MatchString(text)
	case text[0] == '[':
		return translateBrackets(text)
	case text[0] == '{':
		limits := bound.FindStringSubmatch(text)
		return text, limits != nil && small(limits[1]) && small(limits[2])
	}
	return text, !strings.HasPrefix(text, "(?")
}

func small(digits string) bool {
	_, err := strconv.ParseUint("0"+digits, 10, 8)
	return err == nil
}

func translateBrackets(text string) (string, bool) {
	inner, negated := strings.CutPrefix(strings.TrimSuffix(text[1:], "]"), "^")
	out := []byte("[")
	if negated {
		out = append(out, '^')
	}
	elements := element.FindAllString(inner, -1)
	canStart, inRange := false, false // of a range
	for i, e := range elements {
		class := classes[shorthands[e]] + classes[strings.Trim(e, "[:]")]
		switch {
		case e == "-" && i > 0 && i < len(elements)-1:
			if !canStart {
				return "", false
			}
			out, canStart, inRange = append(out, '-'), false, true
		case class != "" && !inRange:
			out, canStart = append(out, class...), false
		case plain.MatchString(e):
			out, canStart, inRange = append(out, e...), !inRange, false
		case utf8.RuneCountInString(e) == 1:
			out, canStart, inRange = fmt.Appendf(out, `\x{%x}`, []rune(e)[0]), !inRange, false
		default:
			return "", false
		}
	}
	return string(out) + "]", inner != ""
}
