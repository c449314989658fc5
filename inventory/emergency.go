package inventory

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"bridge/groups"
	"bridge/internal/secrets/vault"
	"bridge/internal/text/textfile"
	"bridge/internal/text/yaml11"
)

// An entry is one thing that the emergency file disables.
type entry struct {
	pos     textfile.Pos
	text    string
	comment string
	kind    entryKind

	pattern   *groups.Pattern
	condition *formula // in place of a pattern, in a constructed file
}

type entryKind int

const (
	listed    entryKind = iota // it should match something
	directive                  // listed, on a line that Ansible takes for a comment
	child                      // it must be a group
	optional                   // it may well match nothing, as a group that the file itself fills
	misplaced                  // it stands where a group's name belongs, and must not be a host
)

// directivePrefix starts a line with a pattern that Ansible would take for a
// new host or could not read. Disable writes such lines.
const directivePrefix = "#bridge-disable "

// An emergencyFile is the emergency file, parsed. Whatever it lists is
// disabled, under any heading.
type emergencyFile struct {
	entries []entry
	lines   []string     // trimmed
	root    *yaml11.Node // nil unless it is YAML
}

func parseEmergency(file string, text []byte) (*emergencyFile, error) {
	f := &emergencyFile{}
	for pos, line := range textfile.Lines(file, text) {
		f.lines = append(f.lines, line)
		if rest, ok := strings.CutPrefix(line, directivePrefix); ok {
			pattern, comment, _ := strings.Cut(rest, " # ")
			f.entries = append(f.entries, entry{pos: pos, text: strings.TrimSpace(pattern), comment: comment, kind: directive})
		}
	}
	var err error
	switch {
	case vault.IsEncrypted(text):
		err = textfile.Pos{File: file}.Errorf("encrypted with ansible-vault, so nobody could add to it in a hurry; decrypt it")
	case isYAML(file, text) && !bulletsInINI(text):
		err = f.readYAML(file, text)
	default:
		err = f.readINI(file)
	}
	for i := 0; i < len(f.entries) && err == nil; i++ {
		e := &f.entries[i]
		if e.comment == "" {
			e.comment = f.commentOn(e.pos.Line)
		}
		if e.pattern == nil && e.condition == nil {
			e.pattern, err = parseEntry(e.text)
			if err != nil {
				err = e.pos.Errorf("%w", err)
			}
		}
	}
	f.entries = slices.DeleteFunc(f.entries, func(e entry) bool { return e.pattern == nil && e.condition == nil })
	return f, err
}

var disabledSection = regexp.MustCompile(`(?m)^\[disabled\]`)

// bulletsInINI recognises a list with dashes that has since gained a section.
func bulletsInINI(text []byte) bool { return disabledSection.Match(text) }

// commentOn returns the comment at the end of a line, or else the one just above it.
func (f *emergencyFile) commentOn(line int) string {
	if line < 1 || line > len(f.lines) {
		return ""
	}
	_, comment := cutComment(f.lines[line-1])
	if comment != "" || line == 1 {
		return comment
	}
	text, comment := cutComment(f.lines[line-2])
	if text == "" && !strings.HasPrefix(f.lines[line-2], directivePrefix) {
		return comment
	}
	return ""
}

var (
	spaceByComma = regexp.MustCompile(`\s*,\s*`)
	hostVariable = regexp.MustCompile(`\s+[\w.-]+=("[^"]*"|'[^']*'|\S*)`)
)

func (f *emergencyFile) readINI(file string) error {
	current := section{group: disabledGroup}
	filled, headers := map[string]bool{}, map[string]textfile.Pos{}
	for i, line := range f.lines {
		pos := textfile.Pos{File: file, Line: i + 1}
		text, _ := cutComment(line)
		if text == "" {
			continue
		}
		header, err := parseSection(pos, line)
		switch {
		case err != nil:
			return err
		case header != nil:
			current, headers[header.group] = *header, pos
			continue
		case current.kind == "vars" && strings.Contains(text, "="):
			continue
		}
		text = hostVariable.ReplaceAllString(strings.TrimPrefix(text, "- "), "")
		e := entry{pos: pos, text: spaceByComma.ReplaceAllString(strings.Trim(text, `"'`), ",")}
		if len(strings.Fields(e.text)) > 1 {
			return pos.Errorf("this line holds more than one word; write one entry a line, and put # before a remark")
		}
		if current.kind == "children" {
			e.kind = child
		}
		f.entries, filled[current.group] = append(f.entries, e), true
	}
	for i, e := range f.entries {
		_, declared := headers[e.text]
		if e.kind == child && (filled[e.text] || disables(e.text)) {
			f.entries[i].kind = optional
		} else if e.kind == child && declared {
			f.entries[i].kind = listed
		}
	}
	for _, name := range sortedKeys(headers) {
		if !filled[name] && !disables(name) {
			f.entries = append(f.entries, entry{pos: headers[name], text: name, kind: misplaced})
		}
	}
	return nil
}

func (f *emergencyFile) readYAML(file string, text []byte) (err error) {
	f.root, err = yaml11.Parse(file, text)
	if err != nil {
		return err
	}
	switch name := plugin(f.root); name {
	case "":
		return f.readGroups(f.root)
	case "yamlgroup":
		rules, err := groups.ParseYAMLGroups(file, text)
		for _, r := range rules {
			err = cmp.Or(err, r.Slip)
			if r.Pattern != nil {
				f.entries = append(f.entries, entry{pos: textfile.Pos{File: file, Line: r.Line}, text: r.Pattern.String(), pattern: r.Pattern})
			}
		}
		return err
	case "constructed":
		c, err := parseConstructed(f.root)
		if err != nil {
			return err
		} else if len(c.KeyedGroups)+len(c.variables) > 0 {
			return f.root.Errorf("the emergency file only disables; move compose and keyed_groups to a source")
		}
		for _, condition := range c.conditions {
			f.entries = append(f.entries, entry{pos: condition.pos, text: condition.name, condition: &condition})
		}
		return nil
	default:
		return f.root.Get("plugin").Errorf("bridge has no plugin %q; remove the line, and list the hosts", name)
	}
}

// readGroups reads the top of a YAML file, or the children of all.
func (f *emergencyFile) readGroups(n *yaml11.Node) error {
	if n.Kind != yaml11.Map {
		return f.readNames(n)
	}
	for _, p := range n.Pairs {
		var err error
		switch name := p.Key.Text; {
		case name == groups.All && p.Value.Kind == yaml11.Map:
			for _, part := range p.Value.Pairs {
				if part.Key.Text == "children" {
					err = cmp.Or(err, f.readGroups(part.Value))
				} else {
					err = cmp.Or(err, f.readPart(part))
				}
			}
		case disables(name) || name == groups.All:
			err = f.readGroup(p.Value)
		case slices.ContainsFunc(p.Value.Pairs, isPart):
			err = f.readGroup(p.Value)
		default:
			err = f.readPart(p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isPart(p yaml11.Pair) bool {
	return p.Key.Text == "hosts" || p.Key.Text == "children" || p.Key.Text == "vars"
}

func (f *emergencyFile) readGroup(n *yaml11.Node) error {
	if n.Kind != yaml11.Map {
		return f.readNames(n)
	}
	for _, part := range n.Pairs {
		if err := f.readPart(part); err != nil {
			return err
		}
	}
	return nil
}

func (f *emergencyFile) readPart(part yaml11.Pair) error {
	switch part.Key.Text {
	case "vars":
		return nil
	case "hosts":
		return f.readNames(part.Value)
	case "children":
		return f.readChildren(part.Value)
	}
	return f.readNamed(part)
}

func (f *emergencyFile) readChildren(n *yaml11.Node) error {
	first := len(f.entries)
	if n.Kind != yaml11.Map {
		err := f.readNames(n)
		for i := first; i < len(f.entries); i++ {
			f.entries[i].kind = child
		}
		return err
	}
	for _, p := range n.Pairs {
		kind := child
		name := p.Key.Text
		if len(p.Value.Pairs)+len(p.Value.Items) > 0 || f.root.Get(name).Kind != yaml11.Null || disables(name) {
			kind = optional
		}
		f.entries = append(f.entries, entry{pos: p.Key.Pos, text: p.Key.Text, kind: kind})
		if err := f.readGroup(p.Value); err != nil {
			return err
		}
	}
	return nil
}

// readNames reads names in whatever shape they were written.
func (f *emergencyFile) readNames(n *yaml11.Node) error {
	if n.Tag != "" && !strings.HasPrefix(n.Tag, "!!") {
		return n.Errorf("YAML takes %s for a tag; remove the !", n.Tag)
	}
	if n.Kind == yaml11.Scalar && strings.TrimSpace(n.Text) != "" {
		f.entries = append(f.entries, entry{pos: n.Pos, text: n.Text})
	}
	var err error
	for _, item := range n.Items {
		err = cmp.Or(err, f.readNames(item))
	}
	for _, p := range n.Pairs {
		err = cmp.Or(err, f.readNamed(p))
	}
	return err
}

// readNamed reads NAME: VALUE. The value is a remark or the host's variables,
// unless the key is none of a host's, as in "name: web01" or "host: [web01]".
func (f *emergencyFile) readNamed(p yaml11.Pair) error {
	switch key := strings.ToLower(p.Key.Text); {
	case slices.Contains([]string{"name", "host", "hosts", "hostname", "group", "groups"}, key) && p.Value.Kind != yaml11.Null:
		return f.readNames(p.Value)
	case slices.Contains([]string{"reason", "comment"}, key):
		return nil
	}
	f.entries = append(f.entries, entry{pos: p.Key.Pos, text: p.Key.Text, comment: p.Value.Text})
	if isHostName(p.Value.Text) && strings.Contains(p.Value.Text, ".") {
		f.entries = append(f.entries, entry{pos: p.Value.Pos, text: p.Value.Text, kind: optional})
	}
	for _, inner := range p.Value.Pairs { // a host that is indented too far
		if inner.Value.Kind == yaml11.Null && isHostName(inner.Key.Text) {
			f.entries = append(f.entries, entry{pos: inner.Key.Pos, text: inner.Key.Text, kind: optional})
		}
	}
	if p.Value.Kind == yaml11.List {
		return f.readNames(p.Value)
	}
	return nil
}
