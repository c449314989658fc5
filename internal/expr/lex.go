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
		if text = strings.TrimSpace(text); text == "" || d == python && text[0] == '#' {
			return append(tokens, token{text: "the end"}), nil
		}
		t := token{kind: valueToken}
		afterDot := len(tokens) > 0 && tokens[len(tokens)-1].text == "."
		var err error
		if t.text = nameSyntax.FindString(text); t.text != "" {
			t.kind = nameToken
		} else if t.text = floatSyntax.FindString(text); t.text != "" && !afterDot {
			t.value, err = strconv.ParseFloat(t.text, 64)
		} else if t.text = intSyntax.FindString(text); t.text != "" {
			var n int64
			n, err = strconv.ParseInt(t.text, 0, 0)
			t.value = int(n)
		} else if t.text = stringSyntax.FindString(text); t.text != "" {
			if t.value = t.text[1 : len(t.text)-1]; d != composed {
				t.value = unescape(t.text[1 : len(t.text)-1])
			}
		} else if t.text = symbolSyntax.FindString(text); t.text != "" {
			t.kind = symbolToken
		} else if text[0] == '"' || text[0] == '\'' {
			return nil, errors.New("a quote is not closed; close it")
		} else {
			return nil, fmt.Errorf("unexpected %q; write and, or and not as words", []rune(text)[0])
		}
		if err != nil {
			return nil, fmt.Errorf("%s is not a number that fits; quote it", t.text)
		}
		tokens, text = append(tokens, t), text[len(t.text):]
	}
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
