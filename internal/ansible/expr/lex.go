package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

type tokenKind int

const (
	endToken tokenKind = iota
	nameToken
	valueToken
	symbolToken
)

type token struct {
	kind  tokenKind
	text  string
	value any
}

var (
	nameSyntax   = regexp.MustCompile(`^[\pL_][\pL\pN_]*`)
	floatSyntax  = regexp.MustCompile(`^(\d+(_\d+)*\.\d+([eE][-+]?\d+)?|\d+[eE][-+]?\d+)`)
	intSyntax    = regexp.MustCompile(`^(0[xX][[:xdigit:]_]+|0[oO][0-7_]+|0[bB][01_]+|0+|[1-9](_?\d)*)`)
	stringSyntax = regexp.MustCompile(`^(?s:'(\\.|[^'\\])*'|"(\\.|[^"\\])*")`)
	symbolSyntax = regexp.MustCompile(`^(==|!=|<=|>=|//|[-+*/%~<>=|.,:()\[\]{}])`)
)

// lex splits text into tokens, of which the last is an endToken.
func lex(text string, d dialect) ([]token, error) {
	var tokens []token
	for {
		text = strings.TrimSpace(text)
		if text == "" || d == python && text[0] == '#' {
			return append(tokens, token{text: "the end"}), nil
		}
		afterDot := len(tokens) > 0 && tokens[len(tokens)-1].text == "."
		t, err := firstToken(text, d, afterDot)
		if err != nil {
			return nil, err
		}
		tokens, text = append(tokens, t), text[len(t.text):]
	}
}

// firstToken returns the token that a text starts with. After a dot, 0.1 is two
// indexes and not a number.
func firstToken(text string, d dialect, afterDot bool) (token, error) {
	if name := nameSyntax.FindString(text); name != "" {
		return token{kind: nameToken, text: name}, nil
	}
	digits := floatSyntax.FindString(text)
	if digits != "" && !afterDot {
		value, err := strconv.ParseFloat(digits, 64)
		return numberToken(digits, value, err)
	}
	if digits := intSyntax.FindString(text); digits != "" {
		value, err := strconv.ParseInt(digits, 0, 0)
		return numberToken(digits, int(value), err)
	}
	if quoted := stringSyntax.FindString(text); quoted != "" {
		value := quoted[1 : len(quoted)-1]
		if d != composed {
			value = unescape(value)
		}
		return token{kind: valueToken, text: quoted, value: value}, nil
	}
	if symbol := symbolSyntax.FindString(text); symbol != "" {
		return token{kind: symbolToken, text: symbol}, nil
	}
	if text[0] == '"' || text[0] == '\'' {
		return token{}, errors.New("a quote is not closed; close it")
	}
	return token{}, fmt.Errorf("unexpected %q; write and, or and not as words", []rune(text)[0])
}

func numberToken(digits string, value any, err error) (token, error) {
	if err != nil {
		return token{}, fmt.Errorf("%s is not a number that fits; quote it", digits)
	}
	return token{kind: valueToken, text: digits, value: value}, nil
}

// unescape reads backslashes as Python does: an unknown escape stays as it is.
func unescape(s string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(s, `\`)
		out.WriteString(before)
		if !found {
			return out.String()
		}
		if r, _, tail, err := strconv.UnquoteChar(`\`+after, after[0]); err == nil {
			out.WriteRune(r)
			s = tail
		} else {
			out.WriteByte('\\')
			s = after
		}
	}
}
