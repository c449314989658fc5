package groups

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// saltMatcher matches the start of a term of Salt's compound targets, such as G@.
var saltMatcher = regexp.MustCompile(`^[(!&]*[GPIJLSERN]@`)

func isSaltOperator(word string) bool {
	return slices.Contains([]string{"and", "or", "not"}, strings.ToLower(word))
}

// checkNotSalt refuses one of Salt's compound targets. Read as a pattern,
// "web* and not db*" would select the very hosts that it means to leave out.
// A host or a group may still be called "or", if no space alone separates it from other terms.
func checkNotSalt(text string) error {
	words := strings.Fields(text)
	for i, word := range words {
		inList := i == len(words)-1 && (i == 0 || strings.HasSuffix(words[i-1], ","))
		operator := isSaltOperator(strings.TrimLeft(word, "(")) && !inList
		if !operator && !slices.ContainsFunc(strings.Split(word, ","), saltMatcher.MatchString) {
			continue
		}
		return fmt.Errorf("%q is a target of Salt's, and not a pattern; %s", text, suggestPattern(words))
	}
	return nil
}

// suggestPattern says how bridge writes a compound target.
func suggestPattern(words []string) string {
	const general = "write A:B for A or B, A:&B for A and B, and A:!B for A and not B"
	var terms, conditions []string
	op, ands, ors := "", 0, 0
	for _, word := range words {
		kind, value := "", word
		if saltMatcher.MatchString(word) {
			kind, value, _ = strings.Cut(word, "@")
		}
		switch strings.ToLower(word) {
		case "or":
			op, ors = "", ors+1
			continue
		case "and":
			op, ands = "&", ands+1
			continue
		case "not":
			op, ands = "!", ands+1
			continue
		}
		at := strings.LastIndex(value, ":")
		switch {
		case kind == "G" && at > 0 && !isGlob(value):
			test := map[bool]string{false: "==", true: "!="}[op == "!"]
			conditions = append(conditions, fmt.Sprintf("grains.%s %s %q", strings.ReplaceAll(value[:at], ":", "."), test, value[at+1:]))
		case kind == "E":
			terms = append(terms, op+"~"+value)
		case kind == "L" && op != "&":
			terms = append(terms, op+strings.ReplaceAll(value, ",", ":"+op))
		case kind == "" || kind == "N" || kind == "S":
			terms = append(terms, op+value)
		default:
			return general + ", and choose by grains with --where"
		}
	}
	if len(terms) == 0 || strings.ContainsAny(terms[0][:min(1, len(terms[0]))], "&!") {
		terms = slices.Insert(terms, 0, All)
	}
	pattern := strings.Join(terms, ":")
	// In Salt, "and" binds more tightly than "or". In a pattern it is the other way round.
	_, err := splitPattern(pattern)
	if err != nil || ors > 0 && ands+len(conditions) > 0 {
		return general
	}
	if len(conditions) > 0 {
		return fmt.Sprintf("write '%s' --where '%s'", pattern, strings.Join(conditions, " and "))
	}
	return fmt.Sprintf("write '%s'", pattern)
}
