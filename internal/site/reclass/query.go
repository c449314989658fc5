package reclass

import (
	"encoding/json"
	"errors"
	"regexp"
	"strconv"
	"strings"
)

// A query asks about the exports of other nodes:
//
//	[+AllEnvs] [+IgnoreErrors] [exports:PATH] [if TEST [and|or TEST]...]
type query struct {
	allEnvironments, ignoreErrors bool

	export string // the path to collect; without one, the answer is a list of names
	tests  []test
}

// A test compares an export with a literal, or with a parameter of the node that asks.
type test struct {
	or, negated bool
	export      string
	parameter   string
	literal     any
}

var errQuerySyntax = errors.New("a query is not understood; write it as exports:KEY, as if exports:KEY == VALUE, or as both, with spaces between the words")

func (s Syntax) parseQuery(text string) (*query, error) {
	q, words := &query{}, strings.Fields(text)
	take := func(word string) bool {
		ok := len(words) > 0 && strings.EqualFold(words[0], word)
		if ok {
			words = words[1:]
		}
		return ok
	}
	for len(words) > 0 && words[0][0] == '+' {
		switch {
		case take("+AllEnvs"):
			q.allEnvironments = true
		case take("+IgnoreErrors"):
			q.ignoreErrors = true
		default:
			return nil, errQuerySyntax
		}
	}
	if len(words) == 0 {
		return nil, errQuerySyntax
	}
	q.export = s.below("exports", words[0])
	if q.export != "" {
		words = words[1:]
	}
	for len(words) > 0 {
		first := len(q.tests) == 0
		or := !first && take("or")
		joined := or || first && take("if") || !first && take("and")
		if !joined || len(words) < 3 {
			return nil, errQuerySyntax
		}
		left, operator, right := words[0], words[1], words[2]
		if s.below("exports", left) == "" {
			left, right = right, left
		}
		t := test{or, operator == "!=", s.below("exports", left), s.below("self", right), queryLiteral(right)}
		if t.export == "" || s.below("exports", right) != "" || operator != "==" && operator != "!=" {
			return nil, errQuerySyntax
		}
		q.tests, words = append(q.tests, t), words[3:]
	}
	return q, nil
}

// below returns the rest of a path whose first key is root, and otherwise "".
func (s Syntax) below(root, path string) string {
	if first, rest, _ := strings.Cut(path, s.Delimiter); strings.EqualFold(first, root) {
		return rest
	}
	return ""
}

var decimal = regexp.MustCompile(`^-?(\d+\.\d*|\.\d+)$`)

func queryLiteral(word string) any {
	i, err := strconv.Atoi(word)
	if err == nil && word[0] != '+' {
		return i
	}
	switch {
	case decimal.MatchString(word):
		return json.Number(word)
	case strings.EqualFold(word, "true"):
		return true
	case strings.EqualFold(word, "false"):
		return false
	}
	return word
}
