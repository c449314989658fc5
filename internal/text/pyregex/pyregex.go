// Package pyregex compiles regular expressions as Python's re module reads
// them, with a limit on the time that one match may take.
package pyregex

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// Limits on one regex.
const (
	MaxLength = 16 << 10
	Timeout   = 2 * time.Second
)

// Options say how a regex matches.
type Options struct {
	Anchored   bool // only at the start, as re.match does
	IgnoreCase bool
}

// Compile returns the regex, or an error if Python would refuse it.
func Compile(expr string, opts Options) (*regexp2.Regexp, error) {
	if len(expr) > MaxLength {
		return nil, fmt.Errorf("a regex is longer than the limit of %d bytes; split it", MaxLength)
	}
	flags := regexp2.None
	if opts.IgnoreCase {
		flags = regexp2.IgnoreCase
	}
	var re *regexp2.Regexp
	text, err := translate(expr)
	if err == nil {
		re, err = regexp2.Compile(text, flags, regexp2.OptionMaintainCaptureOrder())
	}
	if err == nil && opts.Anchored {
		re, err = regexp2.Compile(`\A(?:`+text+`)`, flags)
	}
	if err != nil {
		cause, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "error parsing regexp: "), " in `")
		return nil, fmt.Errorf("%s is not a valid regex: %s; correct it", expr, cause)
	}
	re.MatchTimeout = Timeout
	return re, nil
}

// translate rewrites the few things that regexp2 spells differently.
func translate(expr string) (string, error) {
	var out strings.Builder
	class := -1 // where the members of an open [class] start
	for i := 0; i < len(expr); i++ {
		rest, piece := expr[i:], expr[i:i+1]
		switch c := expr[i]; {
		case rest == `\`:
			return "", errors.New("it ends in a backslash")
		case c == '\\':
			i++
			piece = rest[:2]
			switch {
			case piece == `\Z`:
				piece = `\z`
			case strings.ContainsAny(piece, `_<'`):
				piece = piece[1:]
			case strings.ContainsAny(piece, "ceghijklmopqyCEFGHIJKLMNOPQRTUVXY"):
				return "", fmt.Errorf("bad escape %s", piece)
			}
		case class >= 0 && c == '[':
			piece = `\[`
		case class >= 0:
			if c == ']' && i > class {
				class = -1
			}
		case c == '[':
			class = i + 1
			if strings.HasPrefix(rest, "[^") {
				class++
			}
		case strings.HasPrefix(rest, "(?P<"):
			piece, i = "(?<", i+3
		case strings.HasPrefix(rest, "(?P=") && strings.Contains(rest, ")"):
			end := strings.Index(rest, ")")
			piece, i = `\k<`+rest[4:end]+">", i+end
		case strings.HasPrefix(rest, "{,"):
			piece = "{0"
		}
		out.WriteString(piece)
	}
	return out.String(), nil
}
