package mask

import (
	"bytes"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// A dialect is a family of escapes that do not contradict each other.
type dialect struct {
	sign    []byte // what a text must hold for the dialect to be tried; it starts with the escape character
	hexRune bool   // whether \xE9 is a character, and not a byte
}

var dialects = []dialect{
	{sign: []byte(`\`)},                 // JSON, Ruby, Go, shells and Python's bytes
	{sign: []byte(`\x`), hexRune: true}, // YAML and Python's strings
	{sign: []byte(`%`)},                 // URLs
}

// inEscapes finds the secrets that show once text's escapes are undone.
func (f *finder) inEscapes(text []byte, d dialect, layers int) []span {
	plain := d.unescape(text)
	if len(plain) == len(text) {
		return nil
	}
	found := f.find(plain, layers)
	// Map each span back to its place in the escaped text. This second pass is rare, since few
	// texts hold a secret.
	var unit []byte
	at, plainAt := 0, 0
	for i, s := range found {
		for found[i].start = at; plainAt < s.end; plainAt += len(unit) {
			if plainAt <= s.start {
				found[i].start = at
			}
			var size int
			unit, size = d.appendUnit(unit[:0], text[at:])
			at += size
		}
		found[i].end = at
	}
	return found
}

// unescape undoes escapes wherever they are. A language's own parser would
// need to know where the string begins and ends.
func (d dialect) unescape(text []byte) []byte {
	plain := make([]byte, 0, len(text))
	for len(text) > 0 {
		size := bytes.IndexByte(text, d.sign[0])
		if size < 0 {
			return append(plain, text...)
		}
		if size > 0 {
			plain = append(plain, text[:size]...)
		} else {
			plain, size = d.appendUnit(plain, text)
		}
		text = text[size:]
	}
	return plain
}

// appendUnit appends what the escape or the byte at the start of text stands
// for, and returns how long it was.
func (d dialect) appendUnit(out, text []byte) (_ []byte, size int) {
	if text[0] != d.sign[0] {
		return append(out, text[0]), 1
	}
	if n, ok := number(text, "%", 2, 16); ok {
		return append(out, byte(n)), 3
	}
	if text[0] != '\\' || len(text) == 1 || text[1] == '\n' {
		return append(out, text[0]), 1
	}
	n, ok := number(text, `\x`, 2, 16)
	if ok && d.hexRune {
		return utf8.AppendRune(out, n), 4
	} else if ok {
		return append(out, byte(n)), 4
	}
	if n, ok := number(text, `\`, 3, 8); ok {
		return append(out, byte(n)), 4
	}
	if n, ok := number(text, `\u`, 4, 16); ok {
		low, _ := number(text[6:], `\u`, 4, 16)
		if pair := utf16.DecodeRune(n, low); pair != unicode.ReplacementChar {
			return utf8.AppendRune(out, pair), 12
		}
		return utf8.AppendRune(out, n), 6
	}
	if n, ok := number(text, `\U`, 8, 16); ok {
		return utf8.AppendRune(out, n), 10
	}
	if end := bytes.IndexByte(text[:min(len(text), len(`\u{10FFFF}`))], '}'); end > 3 {
		if n, ok := number(text, `\u{`, end-3, 16); ok {
			return utf8.AppendRune(out, n), end + 1
		}
	}
	if i := strings.IndexByte("0abefnrtv", text[1]); i >= 0 {
		return append(out, "\x00\a\b\x1b\f\n\r\t\v"[i]), 2
	}
	return append(out, text[1]), 2
}

// number reads a prefix and so many digits from the start of text.
func number(text []byte, prefix string, digits, base int) (rune, bool) {
	if len(text) < len(prefix)+digits || string(text[:len(prefix)]) != prefix {
		return 0, false
	}
	text = text[len(prefix):][:digits]
	if !unicode.Is(unicode.ASCII_Hex_Digit, rune(text[0])) {
		return 0, false // the common case, without the cost of an error
	}
	n, err := strconv.ParseUint(string(text), base, 31)
	return rune(n), err == nil
}
