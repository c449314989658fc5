// Package ini reads Ansible's two kinds of INI file: ansible.cfg, which holds
// settings, and an inventory, which holds groups.
package ini

import (
	"iter"
	"regexp"
	"strings"

	"bridge/internal/text/textfile"
)

// A Line is a line that is neither blank nor a comment.
type Line struct {
	textfile.Pos
	Text   string // without the space around it
	indent int
}

// Lines yields the lines of a file, and skips blank ones and comments.
func Lines(file string, text []byte) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		for pos, raw := range textfile.RawLines(file, text) {
			line := Line{pos, strings.TrimSpace(raw), len(raw) - len(strings.TrimLeft(raw, " \t"))}
			if line.Text != "" && line.Text[0] != '#' && line.Text[0] != ';' && !yield(line) {
				return
			}
		}
	}
}

var (
	inlineComment  = regexp.MustCompile(`\s;.*`)
	settingsHeader = regexp.MustCompile(`^\[(.+)\]`)
	setting        = regexp.MustCompile(`^([^=:]+?)\s*[=:]\s*(.*)`)
)

// Settings reads an ansible.cfg, and returns its values by section and key. As in
// Python's configparser, keys are put in lower case, and an indented line
// continues a value.
func Settings(text []byte) map[[2]string]string {
	values := map[[2]string]string{}
	var section, key string
	keyIndent := 0
	for line := range Lines("", text) {
		text := strings.TrimSpace(inlineComment.ReplaceAllString(line.Text, ""))
		if key != "" && line.indent > keyIndent {
			name := [2]string{section, key}
			values[name] = strings.TrimSpace(values[name] + " " + text)
		} else if m := settingsHeader.FindStringSubmatch(text); m != nil {
			section, key = m[1], ""
		} else if m := setting.FindStringSubmatch(text); m != nil {
			key, keyIndent = strings.ToLower(m[1]), line.indent
			values[[2]string{section, key}] = m[2]
		}
	}
	return values
}
