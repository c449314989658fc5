package ini

import (
	"errors"
	"iter"
	"regexp"
	"strings"
	"unicode"
)

// A Section is the part of an inventory under one header.
type Section struct {
	Group string
	Kind  Kind
}

// A Kind says what the lines of a section are.
type Kind string

// The kinds of section, as a header spells them after the colon.
const (
	Hosts    Kind = ""
	Children Kind = "children"
	Vars     Kind = "vars"
)

// A GroupLine is a line of an inventory, with the section that it is in.
type GroupLine struct {
	Line
	Section
	IsHeader bool // it starts that section
}

// Groups yields the lines of an inventory, and stops after an error. The lines
// before any header are hosts of the group first.
//
// A host can start with a bracket too, as [2001:db8::1]:22 does. If isGroup holds
// for what is in the brackets, such a line is refused as a malformed header.
func Groups(file string, text []byte, first string, isGroup func(string) bool) iter.Seq2[GroupLine, error] {
	return func(yield func(GroupLine, error) bool) {
		current := Section{Group: first}
		for line := range Lines(file, text) {
			header, err := parseHeader(line, isGroup)
			if header != nil {
				current = *header
			}
			if !yield(GroupLine{line, current, header != nil}, err) || err != nil {
				return
			}
		}
	}
}

var groupHeader = regexp.MustCompile(`^\[([^:\]\s]+)(?::(\w+))?\]\s*([#;].*)?$`)

// Header returns the group and the kind of a well-formed header, as they are written.
func (l Line) Header() (group, kind string, ok bool) {
	m := groupHeader.FindStringSubmatch(l.Text)
	if m == nil {
		return "", "", false
	}
	return m[1], m[2], true
}

// parseHeader returns the section that a line starts, or nil if the line is no header.
func parseHeader(line Line, isGroup func(string) bool) (*Section, error) {
	if line.Text[0] != '[' {
		return nil, nil
	}
	group, written, ok := line.Header()
	if !ok {
		text, _ := CutComment(line.Text)
		name, rest, closed := strings.Cut(text[1:], "]")
		if !closed || strings.HasSuffix(text, "]") || isGroup(name) || strings.HasPrefix(rest, " ") {
			return nil, line.Errorf("this is not a section header; write [GROUP], without spaces and alone on its line")
		}
		return nil, nil
	}
	kind := Kind(strings.TrimPrefix(strings.ToLower(written), "hosts"))
	if kind != Hosts && kind != Children && kind != Vars {
		return nil, line.Errorf("%q is no kind of section; write [%s], [%[2]s:children] or [%[2]s:vars]", written, group)
	}
	return &Section{group, kind}, nil
}

var commentSyntax = regexp.MustCompile(`(?:^|\s);|#`)

// CutComment splits a line of names where its comment starts: at a #, or at a ; that starts a word.
func CutComment(line string) (text, comment string) {
	at := commentSyntax.FindStringIndex(line)
	if at == nil {
		return line, ""
	}
	return strings.TrimSpace(line[:at[0]]), strings.TrimSpace(strings.TrimLeft(line[at[1]:], "#;"))
}

// SplitWords splits a host's line as Python's shlex does. A # starts a comment even within a word.
func SplitWords(line string) ([]string, error) {
	if !strings.ContainsAny(line, `'"\#`) {
		return strings.Fields(line), nil
	}
	var words []string
	var word strings.Builder
	var quote rune
	started, escaped := false, false
	for _, r := range line + " " {
		switch {
		case escaped:
			escaped = false
			if quote == '"' && r != '"' && r != '\\' {
				word.WriteByte('\\')
			}
			word.WriteRune(r)
		case r == '\\' && quote != '\'':
			escaped, started = true, true
		case quote != 0 && r == quote:
			quote = 0
		case quote == 0 && (r == '"' || r == '\''):
			quote, started = r, true
		case quote == 0 && (r == '#' || unicode.IsSpace(r)):
			if started {
				words, started = append(words, word.String()), false
				word.Reset()
			}
			if r == '#' {
				return words, nil
			}
		default:
			word.WriteRune(r)
			started = true
		}
	}
	if started {
		return nil, errors.New("a quote is not closed, or the line ends in a backslash; close it on this line")
	}
	return words, nil
}
