// Package emergency reads and edits the emergency file, which lists the hosts that
// must not be touched. It deals in the file's entries, and package inventory
// matches those to hosts.
//
// People write the file in a hurry, so whatever it lists is disabled, under any
// heading and in almost any shape of INI or YAML.
package emergency

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"bridge/groups"
	"bridge/internal/ansible/ini"
	"bridge/internal/ansible/plugin"
	"bridge/internal/ansible/source"
	"bridge/internal/secrets/vault"
	"bridge/internal/text/textfile"
	"bridge/internal/yaml11"
)

// Group is the group that holds the disabled hosts.
const Group = "disabled"

// Disables reports whether a group's name alone makes its hosts disabled.
func Disables(group string) bool {
	return strings.EqualFold(group, Group) || strings.EqualFold(group, "emergency")
}

// A File is the emergency file, parsed.
type File struct {
	Entries []Entry
	lines   []string     // as they are written
	root    *yaml11.Node // nil unless it is YAML
}

// An Entry is one thing that the file disables.
type Entry struct {
	Pos     textfile.Pos
	Text    string
	Comment string
	Kind    Kind

	Pattern   *groups.Pattern
	Condition *plugin.Formula // in place of a Pattern, in a file for the constructed plugin
}

// A Kind says what an Entry is expected to match.
type Kind int

// The kinds of Entry.
const (
	Listed    Kind = iota // It should match some host.
	Directive             // It is like Listed, on a line that Ansible takes for a comment.
	Child                 // It must name a group.
	Optional              // It may match nothing, like a group that the file itself fills.
	Misplaced             // It is the header of an empty section, so it must not name a host.
)

// directivePrefix starts a line with a pattern that Ansible would take for a new
// host, or could not read.
const directivePrefix = "#bridge-disable "

// Parse reads the text of an emergency file. Even with an error, it returns the entries that it has found.
func Parse(file string, text []byte) (*File, error) {
	f := &File{lines: splitLines(text)}
	for pos, line := range textfile.Lines(file, text) {
		if rest, ok := strings.CutPrefix(line, directivePrefix); ok {
			pattern, comment, _ := strings.Cut(rest, " # ")
			f.Entries = append(f.Entries, Entry{Pos: pos, Text: strings.TrimSpace(pattern), Comment: comment, Kind: Directive})
		}
	}
	var err error
	switch {
	case vault.IsEncrypted(text):
		err = textfile.Pos{File: file}.Errorf("encrypted with ansible-vault, so nobody could add to it in a hurry; decrypt it")
	case isYAML(file, text):
		err = f.readYAML(file, text)
	default:
		err = f.readINI(file, text)
	}
	for i := 0; i < len(f.Entries) && err == nil; i++ {
		e := &f.Entries[i]
		if e.Comment == "" {
			e.Comment = f.commentOn(e.Pos.Line)
		}
		if e.Pattern == nil && e.Condition == nil {
			e.Pattern, err = ParsePattern(e.Text)
			if err != nil {
				err = e.Pos.Errorf("%w", err)
			}
		}
	}
	f.Entries = slices.DeleteFunc(f.Entries, func(e Entry) bool { return e.Pattern == nil && e.Condition == nil })
	return f, err
}

// ParsePattern parses one entry of a list of hosts to disable. It ignores a port.
func ParsePattern(entry string) (*groups.Pattern, error) {
	entry, _ = source.CutPort(entry)
	p, err := groups.ParsePattern(entry)
	if err == nil && p.StartsFromAll() {
		return nil, fmt.Errorf("%s names no host to disable; remove the %c, or write all:%[1]s", entry, strings.TrimLeft(entry, ",: ")[0])
	}
	return p, err
}

var disabledSection = regexp.MustCompile(`(?m)^\[disabled\]`)

// isYAML reports whether a file is YAML. A list with dashes is INI once it has gained the section [disabled].
func isYAML(file string, text []byte) bool {
	return source.IsYAML(file, text) && !disabledSection.Match(text)
}

// commentOn returns the comment at the end of a line, or else the one just above it.
func (f *File) commentOn(line int) string {
	if line < 1 || line > len(f.lines) {
		return ""
	}
	_, comment := ini.CutComment(strings.TrimSpace(f.lines[line-1]))
	if comment != "" || line == 1 {
		return comment
	}
	above := strings.TrimSpace(f.lines[line-2])
	if text, comment := ini.CutComment(above); text == "" && !strings.HasPrefix(above, directivePrefix) {
		return comment
	}
	return ""
}

var (
	spaceByComma = regexp.MustCompile(`\s*,\s*`)
	hostVariable = regexp.MustCompile(`\s+[\w.-]+=("[^"]*"|'[^']*'|\S*)`)
)

func (f *File) readINI(file string, text []byte) error {
	filled, headers := map[string]bool{}, map[string]textfile.Pos{}
	for line, err := range ini.Groups(file, text, Group, Disables) {
		text, _ := ini.CutComment(line.Text)
		switch {
		case err != nil:
			return err
		case line.IsHeader:
			headers[line.Group] = line.Pos
			continue
		case line.Kind == ini.Vars && strings.Contains(text, "="):
			continue
		}
		text = hostVariable.ReplaceAllString(strings.TrimPrefix(text, "- "), "")
		e := Entry{Pos: line.Pos, Text: spaceByComma.ReplaceAllString(strings.Trim(text, `"'`), ",")}
		if len(strings.Fields(e.Text)) > 1 {
			return line.Errorf("this line holds more than one word; write one entry a line, and put # before a remark")
		}
		if line.Kind == ini.Children {
			e.Kind = Child
		}
		f.Entries, filled[line.Group] = append(f.Entries, e), true
	}
	for i, e := range f.Entries {
		_, declared := headers[e.Text]
		if e.Kind == Child && (filled[e.Text] || Disables(e.Text)) {
			f.Entries[i].Kind = Optional
		} else if e.Kind == Child && declared {
			f.Entries[i].Kind = Listed
		}
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if !filled[name] && !Disables(name) {
			f.Entries = append(f.Entries, Entry{Pos: headers[name], Text: name, Kind: Misplaced})
		}
	}
	return nil
}
