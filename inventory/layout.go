package inventory

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"bridge/internal/text/yaml11"
)

// This file edits the emergency file line by line, so that its comments and
// layout stay. Callers check each result by reading it back.

var lineEnd = regexp.MustCompile(`\r\n?|\n`)

func splitLines(text []byte) []string {
	lines := lineEnd.Split(string(text), -1)
	last := len(lines) - 1
	if last >= 0 && lines[last] == "" {
		return lines[:last]
	}
	return lines
}

// joinLines ends each line as the original did. The result is never empty,
// because an empty file is taken for one that is being saved.
func joinLines(lines []string, original []byte) []byte {
	end := "\n"
	if bytes.Contains(original, []byte("\r\n")) {
		end = "\r\n"
	}
	return []byte(strings.Join(lines, end) + end)
}

func indentOf(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }

// dropLines removes lines by index, and in YAML what is nested under them but for comments.
func dropLines(lines []string, dropped map[int]bool, nested bool) []string {
	var kept []string
	depth := -1 // the indentation of the entry that is being dropped
	for i, line := range lines {
		text, _ := cutComment(strings.TrimSpace(line))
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
func inserters(file string, text []byte, f *emergencyFile) []inserter {
	asComments := func(names []string, comment string) []string {
		return append(splitLines(text), mapped(names, func(name string) string { return directivePrefix + name + comment })...)
	}
	if !isYAML(file, text) || bulletsInINI(text) {
		return []inserter{func(names []string, comment string) []string { return insertINI(splitLines(text), names, comment) }}
	} else if f.root == nil || plugin(f.root) == "constructed" {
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
	flat, _ := inBlockStyle(text)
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
func insertINI(lines, names []string, comment string) []string {
	at, inside := -1, false
	for i, line := range lines {
		line = strings.TrimSpace(line)
		if m := sectionSyntax.FindStringSubmatch(line); m != nil {
			inside = m[1] == disabledGroup && m[2] == ""
		}
		text, _ := cutComment(line)
		if inside && text != "" {
			at = i + 1
		}
	}
	if at < 0 {
		lines = append(lines, "["+disabledGroup+"]")
		at = len(lines)
	}
	return slices.Insert(lines, at, mapped(names, func(name string) string { return name + comment })...)
}

var emptyFlow = regexp.MustCompile(`:\s+(\{\s*\}|\[\s*\]|~|null)(\s+#.*)?\s*$`)

// insertYAML adds names to the start of the group disabled, making the keys that lead to it.
func insertYAML(lines []string, root *yaml11.Node, names []string, comment string) []string {
	path, form := []string{disabledGroup, "hosts"}, [2]string{"", ":"}
	if plugin(root) != "" {
		path, form = []string{"groups", disabledGroup}, [2]string{"- ", ""}
	} else if root.Get("all", "children", disabledGroup).Kind != yaml11.Null {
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

// inBlockStyle rewrites YAML or JSON so that each entry has a line of its own.
func inBlockStyle(text []byte) ([]byte, bool) {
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
