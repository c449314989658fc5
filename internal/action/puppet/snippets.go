package puppet

import (
	"io/fs"
	"path"
	"regexp"
	"strings"

	"bridge/internal/textfile"
	"bridge/internal/yaml11"
)

var (
	// moduleFile parts the path of a manifest or a template after its module's folder.
	moduleFile = regexp.MustCompile(`^(.*?)/(manifests|templates|functions)/`)
	// testFolder matches a path through a folder that holds a module's tests.
	testFolder = regexp.MustCompile(`/(spec|examples|tests)/`)
	// commentOrQuoted matches a comment, or what may hold a # that starts none: a
	// string, a heredoc or a regular expression.
	commentOrQuoted = regexp.MustCompile(`#.*|/\*(?s:.*?)\*/|'(?s:[^'\\]|\\.)*'|"(?s:[^"\\]|\\.)*"|` +
		`@\((?s:.*?)\n[ \t]*(?:\|[ -]*\w+|-? *[A-Z_]+)[ \t]*\n|/(?:[^/\\\n]|\\.)+/`)
	templateTag = regexp.MustCompile(`(?s)<%%|<%.*?%>`)
	// dataCode matches the parts of a value of Hiera that are more than text.
	dataCode = regexp.MustCompile(`^puppet://\S*|%\{[^}]*\}`)
)

// A snippet is something that Puppet evaluates, without its comments: a manifest,
// a tag of a template, or a value of Hiera.
type snippet struct {
	textfile.Pos // of its first line
	text         string
	module       string // its folder in the shipped tree, which is code outside any module
	isManifest   bool
}

// at returns the place of a byte of the text.
func (s snippet) at(offset int) textfile.Pos {
	return textfile.Pos{File: s.File, Line: s.Line + strings.Count(s.text[:offset], "\n")}
}

// codeSnippets returns those of the environment's manifests and templates.
func (e *environment) codeSnippets() []snippet {
	var found []snippet
	for _, source := range e.Sources() {
		walkFiles(e.tree, source.As, 0, func(name string) {
			module, folder := path.Dir(name), ""
			if m := moduleFile.FindStringSubmatch(name); m != nil {
				module, folder = m[1], m[2]
			}
			isManifest := path.Ext(name) == ".pp"
			isTemplate := path.Ext(name) == ".epp" || folder == "templates"
			if !isManifest && !isTemplate || testFolder.MatchString(module+"/") {
				return
			}
			data, _ := fs.ReadFile(e.tree, name)
			file := snippet{textfile.Pos{File: e.onBastion(name), Line: 1}, strings.ReplaceAll(string(data), "\r\n", "\n"), module, isManifest}
			if isManifest {
				file.text = withoutComments(file.text)
				found = append(found, file)
			} else {
				found = append(found, file.tags()...)
			}
		})
	}
	return found
}

// withoutComments keeps each line of some Puppet or Ruby code in its place.
func withoutComments(code string) string {
	return commentOrQuoted.ReplaceAllStringFunc(code, func(match string) string {
		if match[0] == '#' || strings.HasPrefix(match, "/*") {
			return strings.Repeat("\n", strings.Count(match, "\n"))
		}
		return match
	})
}

// tags returns the code of a template.
func (s snippet) tags() []snippet {
	var tags []snippet
	for _, span := range templateTag.FindAllStringIndex(s.text, -1) {
		code := s.text[span[0]:span[1]]
		if !strings.HasPrefix(code, "<%#") {
			tags = append(tags, snippet{Pos: s.at(span[0]), text: withoutComments(code), module: s.module})
		}
	}
	return tags
}

// dataSnippets returns those of the hierarchies and the data that some nodes of the environment have.
func (e *environment) dataSnippets(nodes []*node) []snippet {
	found := parseSnippets(e.HieraConfig, e.hieraConfig, "code")
	seen := map[string]bool{}
	for _, l := range e.levels(true) {
		for _, name := range append(l.files(e.tree), path.Join(l.root, "hiera.yaml")) {
			if !seen[name] {
				seen[name] = true
				text, _ := fs.ReadFile(e.tree, name)
				found = append(found, parseSnippets(e.onBastion(name), text, l.root)...)
			}
		}
	}
	for _, n := range nodes {
		for _, f := range n.secrets {
			if !seen[f.Name] {
				seen[f.Name] = true
				found = append(found, valueSnippets(f.Root, "code")...)
			}
		}
	}
	return found
}

func parseSnippets(file string, text []byte, module string) []snippet {
	if !containsAny(string(text), "%{", "puppet://") {
		return nil
	}
	root, err := yaml11.Parse(file, text)
	if err != nil {
		return nil // Puppet reports it
	}
	return valueSnippets(root, module)
}

func valueSnippets(n *yaml11.Node, module string) []snippet {
	var found []snippet
	for _, code := range dataCode.FindAllString(n.Text, -1) {
		found = append(found, snippet{Pos: n.Pos, text: code, module: module})
	}
	for _, item := range n.Items {
		found = append(found, valueSnippets(item, module)...)
	}
	for _, p := range n.Pairs {
		found = append(found, valueSnippets(p.Key, module)...)
		found = append(found, valueSnippets(p.Value, module)...)
	}
	return found
}

func containsAny(text string, words ...string) bool {
	for _, word := range words {
		if strings.Contains(text, word) {
			return true
		}
	}
	return false
}
