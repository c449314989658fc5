package emergency

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"bridge/internal/text/plain"
)

// A Stamp says who disabled an entry, when and why. It is kept in the entry's comment.
type Stamp struct {
	Reason, By string
	Since      time.Time
}

// Comment returns what follows an entry on its line.
func (s Stamp) Comment() string {
	return plain.Line(fmt.Sprintf("  # disabled %s by %s: %s", s.Since.UTC().Format(time.RFC3339), s.By, strings.Join(strings.Fields(s.Reason), " ")))
}

var stampSyntax = regexp.MustCompile(`^disabled (\S+) by (.+?): (.*)$`)

// Stamp reads the entry's comment. Any other comment than a Stamp's is only a Reason.
func (e Entry) Stamp() Stamp {
	if m := stampSyntax.FindStringSubmatch(e.Comment); m != nil {
		if since, err := time.Parse(time.RFC3339, m[1]); err == nil {
			return Stamp{Reason: m[3], By: m[2], Since: since}
		}
	}
	return Stamp{Reason: e.Comment}
}

// Add adds names, and a pattern if there is one, to an emergency file. It makes the file if need be.
func Add(file string, names []string, pattern string, stamp Stamp) error {
	return Rewrite(file, func(text []byte) ([]byte, error) { return WithEntries(file, text, names, pattern, stamp.Comment()) })
}

// WithEntries returns a file's text with those of the names and the pattern that it
// lacks. A file that is already broken is added to all the same.
func WithEntries(file string, text []byte, names []string, pattern, comment string) ([]byte, error) {
	before, broken := Parse(file, text)
	has := before.texts()
	names = slices.DeleteFunc(names, func(name string) bool { return has[name] })
	for _, insert := range inserters(file, text, before) {
		lines := insert(names, comment)
		if pattern != "" && !has[pattern] {
			lines = append(lines, directivePrefix+pattern+comment)
		}
		edited := joinLines(lines, text)
		after, err := Parse(file, edited)
		if broken != nil || err == nil && holdsAll(after.texts(), has, names) {
			return edited, nil
		}
	}
	return nil, fmt.Errorf("%s is laid out in a way that bridge cannot add to; add the hosts by hand", file)
}

// texts returns the set of the entries that are meant to match something.
func (f *File) texts() map[string]bool {
	texts := map[string]bool{}
	for _, e := range f.Entries {
		if e.Kind != Misplaced && e.Kind != Optional {
			texts[e.Text] = true
		}
	}
	return texts
}

func holdsAll(texts, earlier map[string]bool, names []string) bool {
	return !slices.ContainsFunc(append(slices.Collect(maps.Keys(earlier)), names...), func(text string) bool { return !texts[text] })
}

// An Edit takes entries out of the text of a File.
type Edit struct {
	text    []byte
	lines   []string
	isYAML  bool
	dropped map[int]bool // by index in lines
}

// Edit starts an Edit of the text that f was parsed from.
func (f *File) Edit(text []byte) *Edit {
	return &Edit{text, slices.Clone(f.lines), f.root != nil, map[int]bool{}}
}

// Remove removes the line of an entry.
func (ed *Edit) Remove(e Entry) { ed.dropped[e.Pos.Line-1] = true }

// Exclude narrows an entry of the kind Directive, so that it leaves out some hosts.
func (ed *Edit) Exclude(e Entry, hosts []string) {
	line := &ed.lines[e.Pos.Line-1]
	*line = strings.Replace(*line, directivePrefix+e.Text, directivePrefix+e.Text+",!"+strings.Join(hosts, ",!"), 1)
}

// Text returns the edited text.
func (ed *Edit) Text() []byte { return joinLines(dropLines(ed.lines, ed.dropped, ed.isYAML), ed.text) }
