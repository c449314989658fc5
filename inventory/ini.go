package inventory

import (
	"errors"
	"regexp"
	"strings"
	"unicode"

	"bridge/groups"
	"bridge/internal/ansible/expr"
	"bridge/internal/text/textfile"
)

var (
	sectionSyntax = regexp.MustCompile(`^\[([^:\]\s]+)(?::(\w+))?\]\s*([#;].*)?$`)
	assignment    = regexp.MustCompile(`^[\w.-]+=`)
	commentSyntax = regexp.MustCompile(`(?:^|\s);|#`)
)

// cutComment splits a line of names at # or ;.
func cutComment(line string) (text, comment string) {
	at := commentSyntax.FindStringIndex(line)
	if at == nil {
		return line, ""
	}
	return strings.TrimSpace(line[:at[0]]), strings.TrimSpace(strings.TrimLeft(line[at[1]:], "#;"))
}

// A section is the header of an INI section.
type section struct{ group, kind string }

// parseSection returns the header on a line, or nil if the line is something else.
func parseSection(pos textfile.Pos, line string) (*section, error) {
	if line[0] != '[' {
		return nil, nil
	}
	m := sectionSyntax.FindStringSubmatch(line)
	text, _ := cutComment(line)
	switch name, _, closed := strings.Cut(text[1:], "]"); {
	case m == nil && (!closed || strings.HasSuffix(text, "]") || disables(name) || strings.HasPrefix(text[1+len(name):], "] ")):
		return nil, pos.Errorf("this is not a section header; write [GROUP], without spaces and alone on its line")
	case m == nil:
		return nil, nil // a host, such as [2001:db8::1]:22
	}
	s := &section{m[1], strings.TrimPrefix(strings.ToLower(m[2]), "hosts")}
	if s.kind != "" && s.kind != "children" && s.kind != "vars" {
		return nil, pos.Errorf("%q is no kind of section; write [%s], [%[2]s:children] or [%[2]s:vars]", m[2], s.group)
	}
	return s, nil
}

func (s *sources) readINI(file string, text []byte) error {
	current := section{group: groups.Ungrouped}
	for pos, line := range textfile.Lines(file, text) {
		if line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		header, err := parseSection(pos, line)
		switch {
		case err != nil:
		case header != nil && header.kind == "vars":
			current, err = *header, groups.CheckName(header.group)
			if err != nil {
				return pos.Errorf("%w", err)
			}
			s.add(func(b *builder) error { return b.require(pos, header.group) })
		case header != nil:
			current, err = *header, s.addGroup(pos, header.group)
		case current.kind == "children":
			child, _ := cutComment(line)
			err = s.addChild(pos, current.group, child, true)
		case current.kind == "vars":
			err = s.readVariable(pos, current.group, line)
		default:
			err = s.readHost(pos, current.group, line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *sources) readVariable(pos textfile.Pos, group, line string) error {
	key, value, ok := strings.Cut(line, "=")
	if !ok {
		return pos.Errorf("this is not key=value; write hosts under [%s]", group)
	}
	vars := s.protect(pos.File, map[string]any{strings.TrimSpace(key): expr.Literal(strings.TrimSpace(value))})
	s.add(func(b *builder) error { return b.setGroupVars(pos, group, vars) })
	return nil
}

func (s *sources) readHost(pos textfile.Pos, group, line string) error {
	words, err := splitWords(line)
	if err != nil {
		return pos.Errorf("%w", err)
	}
	first := strings.Fields(line)[0]
	if strings.Contains(first, `\`) && !strings.ContainsAny(first, `'"`) {
		words[0] = first // a regex, which must keep its backslashes
	}
	vars := make(map[string]any, len(words)-1)
	for i, word := range words[1:] {
		key, value, ok := strings.Cut(word, "=")
		if !ok { // the word may be half of a password, so it is not quoted
			return pos.Errorf("word %d is not key=value; write one host a line, quote a value with spaces, and start a comment with #", i+2)
		}
		vars[key] = expr.Literal(value)
	}
	s.protect(pos.File, vars)
	s.add(func(b *builder) error { return b.place(pos, group, words[0], vars) })
	return nil
}

// splitWords splits a line as Python's shlex does, where # cuts even a word short.
func splitWords(line string) ([]string, error) {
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
