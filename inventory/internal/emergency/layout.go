package emergency

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"bridge/internal/ansible/ini"
	"bridge/internal/ansible/plugin"
	"bridge/internal/text/textfile"
	"bridge/internal/yaml11"
)

// This file changes the text line by line, so that its comments and layout stay.
// Callers check each result by parsing it again.

func splitLines(text []byte) (lines []string) {
	for _, line := range textfile.RawLines("", text) {
		lines = append(lines, line)
	}
	return lines
}

// joinLines ends each line as the original text did. The result is never empty,
// because bridge takes an empty file for one that an editor is still saving.
func joinLines(lines []string, original []byte) []byte {
	end := "\n"
	if bytes.Contains(original, []byte("\r\n")) {
		end = "\r\n"
	}
	return []byte(strings.Join(lines, end) + end)
}

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }

// dropLines removes lines by index. If nested is set, it also removes what is
// indented under them, except for comments.
func dropLines(lines []string, dropped map[int]bool, nested bool) []string {
	var kept []string
	depth := -1 // the indentation of the entry that is being dropped
	for i, line := range lines {
		text, _ := ini.CutComment(strings.TrimSpace(line))
		switch indent := len(indentOf(line)); {
		case text != "" && depth >= 0 && indent > depth:
		case dropped[i] && text != "" && nested:
			depth = indent
		case dropped[i]:
		case text != "":
			depth = -1
			fallthrough
		default:
			kept = append(kept, line)
		}
	}
	return kept
}

// An inserter returns the file's lines with names added, each with a comment.
type inserter func(names []string, comment string) []string

// inserters returns the ways to add names to a file, the least invasive first.
func inserters(file string, text []byte, f *File) []inserter {
	asComments := func(names []string, comment string) []string {
		return append(splitLines(text), mapped(names, func(name string) string { return directivePrefix + name + comment })...)
	}
	if !isYAML(file, text) {
		return []inserter{func(names []string, comment string) []string { return insertINI(text, names, comment) }}
	} else if f.root == nil || plugin.Name(f.root) == "constructed" {
		return []inserter{asComments}
	}
	inYAML := func(text []byte) inserter {
		return func(names []string, comment string) []string {
			root, err := yaml11.Parse(file, text)
			if err != nil || len(names) == 0 {
				return splitLines(text)
			}
			return insertYAML(splitLines(text), root, names, comment)
		}
	}
	flat, _ := InBlockStyle(text)
	return []inserter{inYAML(text), inYAML(flat), asComments}
}

func mapped(names []string, line func(string) string) []string {
	lines := make([]string, len(names))
	for i, name := range names {
		lines[i] = line(name)
	}
	return lines
}

// insertINI adds names to the end of the section [disabled].
func insertINI(text []byte, names []string, comment string) []string {
	at, inside := -1, false
	for line := range ini.Lines("", text) {
		if group, kind, ok := line.Header(); ok {
			inside = group == Group && kind == ""
		}
		if inside {
			at = line.Line
		}
	}
	lines := splitLines(text)
	if at < 0 {
		lines = append(lines, "["+Group+"]")
		at = len(lines)
	}
	return slices.Insert(lines, at, mapped(names, func(name string) string { return name + comment })...)
}

var emptyFlow = regexp.MustCompile(`:\s+(\{\s*\}|\[\s*\]|~|null)(\s+#.*)?\s*$`)

// insertYAML adds names to the start of the group disabled, making the keys that lead to it.
func insertYAML(lines []string, root *yaml11.Node, names []string, comment string) []string {
	path, form := []string{Group, "hosts"}, [2]string{"", ":"}
	if plugin.Name(root) != "" {
		path, form = []string{"groups", Group}, [2]string{"- ", ""}
	} else if root.Get("all", "children", Group).Kind != yaml11.Null {
		path = append([]string{"all", "children"}, path...)
	}
	n, at, indent := root, len(lines), ""
	for len(path) > 0 {
		i := slices.IndexFunc(n.Pairs, func(p yaml11.Pair) bool { return p.Key.Text == path[0] })
		if i < 0 || n.Pairs[i].Key.Line > len(lines) {
			break
		}
		at, n, path = n.Pairs[i].Key.Line, n.Pairs[i].Value, path[1:]
		lines[at-1] = emptyFlow.ReplaceAllString(lines[at-1], ":$2")
		indent = indentOf(lines[at-1]) + "  "
		if len(n.Pairs)+len(n.Items) > 0 && n.Line <= len(lines) {
			indent = indentOf(lines[n.Line-1])
		}
	}
	if len(n.Items) > 0 {
		path, form = nil, [2]string{"- ", ""}
	}
	var added []string
	for _, key := range path {
		added, indent = append(added, indent+key+":"), indent+"  "
	}
	return slices.Insert(lines, at, append(added, mapped(names, func(name string) string {
		if strings.Contains(name, ":") || (&yaml11.Node{Kind: yaml11.Scalar, Typed: true, Text: name}).Value() != name || strings.EqualFold(name, "null") {
			name = strconv.Quote(name)
		}
		return indent + form[0] + name + form[1] + comment
	})...)...)
}

// InBlockStyle rewrites YAML or JSON so that each entry has a line of its own. It reports whether it could.
func InBlockStyle(text []byte) ([]byte, bool) {
	var doc yaml.Node
	if yaml.Unmarshal(text, &doc) != nil {
		return text, false
	}
	var unfold func(*yaml.Node)
	unfold = func(n *yaml.Node) {
		if n.Style&yaml.FlowStyle != 0 && len(n.Content) > 0 {
			n.Style &^= yaml.FlowStyle
			n.Content[0].HeadComment, n.LineComment = strings.TrimSpace(n.LineComment+"\n"+n.Content[0].HeadComment), ""
		}
		for i, child := range n.Content {
			isHosts := i > 0 && n.Kind == yaml.MappingNode && n.Content[i-1].Value == "hosts"
			if isHosts && child.Tag == "!!str" {
				n.Content[i] = &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{child, {Kind: yaml.ScalarNode, Tag: "!!null"}}}
			}
			unfold(child)
		}
	}
	unfold(&doc)
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if encoder.Encode(&doc) != nil || encoder.Close() != nil {
		return text, false
	}
	return out.Bytes(), true
}
