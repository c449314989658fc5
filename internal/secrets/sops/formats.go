package sops

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"bridge/internal/yaml11"
)

// A format is what a file was before sops encrypted it.
type format int

const (
	formatYAML format = iota
	formatJSON
	formatDotenv
	formatBinary // stored as JSON, with all of it under the key data
)

var (
	dotenvMAC = regexp.MustCompile(`(?m)^sops_mac=`)
	iniHeader = regexp.MustCompile(`(?m)^\[sops\]`)
)

// parse splits a file into its documents and its metadata. It goes by the
// content, since a file is often renamed once it is encrypted.
func parse(name string, data []byte) (*File, *metadata, error) {
	f := &File{name: name, lines: map[int]bool{}}
	data = bytes.ReplaceAll(bytes.TrimPrefix(data, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	switch {
	case iniHeader.Match(data):
		return nil, nil, failure(name, 0, "bridge does not read sops's INI format; encrypt it with sops --input-type binary --output-type json")
	case dotenvMAC.Match(data):
		f.format, f.documents = formatDotenv, []*yaml.Node{parseDotenv(string(data))}
	default:
		if err := f.parseYAML(yaml11.FromJSON(data)); err != nil {
			return nil, nil, err
		}
	}
	var m metadata
	for _, document := range f.documents {
		root := document.Content[0]
		for i := 0; root.Kind == yaml.MappingNode && i < len(root.Content); i += 2 {
			if root.Content[i].Value == "sops" && root.Content[i+1].Decode(&m) == nil {
				if i > 0 {
					root.Content[i-2].FootComment += root.Content[i].HeadComment
				}
				root.Content = slices.Delete(root.Content, i, i+2)
				break
			}
		}
	}
	if m.MAC == "" {
		return nil, nil, failure(name, 0, "it holds a value from sops, and its sops section is missing or cut short; "+restore)
	}
	if json.Valid(data) {
		f.format = formatJSON
		pairs := f.documents[0].Content[0].Content
		if len(pairs) == 2 && pairs[0].Value == "data" && pairs[1].Kind == yaml.ScalarNode && !strings.HasSuffix(name, ".json") {
			f.format = formatBinary
		}
	}
	return f, &m, nil
}

// parseYAML reads JSON too.
func (f *File) parseYAML(data []byte) error {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil { // its text may quote the file
			line := 0
			if e, ok := errors.AsType[*yaml.LoadError](err); ok {
				line = e.Mark.Line
			}
			return failure(f.name, line, "it holds a value from sops, and is not valid YAML or JSON; "+restore)
		}
		f.documents = append(f.documents, &document)
	}
}

// parseDotenv returns KEY=value lines as the document that sops would have
// written for the same keys in YAML.
func parseDotenv(text string) *yaml.Node {
	root, meta, age := &yaml.Node{Kind: yaml.MappingNode}, &yaml.Node{Kind: yaml.MappingNode}, &yaml.Node{Kind: yaml.SequenceNode}
	var comments []string
	for number, line := range strings.Split(text, "\n") {
		scalar := func(text string) *yaml.Node {
			return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Tag: "!!str", Value: text, Line: number + 1}
		}
		key, value, _ := strings.Cut(strings.ReplaceAll(line, `\n`, "\n"), "=")
		switch setting, isMeta := strings.CutPrefix(key, "sops_"); {
		case line == "":
		case line[0] == '#':
			comments = append(comments, line)
		case !isMeta:
			name := scalar(key)
			name.HeadComment, comments = strings.Join(comments, "\n"), nil
			root.Content = append(root.Content, name, scalar(value))
		case strings.HasPrefix(setting, "age__") && strings.HasSuffix(setting, "__map_enc"):
			age.Content = append(age.Content, &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{scalar("enc"), scalar(value)}})
		default:
			meta.Content = append(meta.Content, scalar(setting), &yaml.Node{Kind: yaml.ScalarNode, Value: value})
		}
	}
	meta.Content = append(meta.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: "age"}, age)
	root.Content = append(root.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: "sops", HeadComment: strings.Join(comments, "\n")}, meta)
	return &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{root}}
}

// Variables returns the file's content, with the line numbers of the encrypted file, or nil unless
// that content is a single mapping. Its strings stay strings in any version of YAML.
func (f *File) Variables() (*yaml11.Node, error) {
	if f.format == formatBinary || len(f.documents) != 1 {
		return nil, nil
	}
	for _, n := range f.texts {
		n.Style |= yaml.DoubleQuotedStyle
		if n.Tag == "!!binary" {
			n.Style |= yaml.TaggedStyle
		}
	}
	root := f.documents[0].Content[0]
	if f.format == formatJSON {
		respellNumbers(root)
	}
	return yaml11.Convert(f.name, root)
}

// respellNumbers gives numbers the types that they have in the JSON that sops prints.
// It keeps each one as a float, and prints 1000000 in JSON where it prints 1e+06 in YAML.
func respellNumbers(n *yaml.Node) {
	var number float64
	if n.Kind == yaml.ScalarNode && n.ShortTag() == "!!float" && n.Decode(&number) == nil {
		if text, err := json.Marshal(number); err == nil {
			n.Value = yaml11.Number(string(text))
		}
	}
	for _, child := range n.Content {
		respellNumbers(child)
	}
}

// WasEncrypted reports whether a value of Variables was encrypted. It goes by the line, since sops
// gives each value its own. If someone has joined lines, every value beside an encrypted one
// counts as encrypted.
func (f *File) WasEncrypted(n *yaml11.Node) bool { return n.Kind == yaml11.Scalar && f.lines[n.Line] }

// Bytes returns the file in the format that it had.
func (f *File) Bytes() ([]byte, error) {
	var out bytes.Buffer
	var err error
	switch root := f.documents[0].Content[0]; f.format {
	case formatBinary:
		var data string
		err = root.Content[1].Decode(&data)
		out.WriteString(data)
	case formatDotenv:
		writeDotenv(&out, f.documents[0])
	case formatJSON:
		var compact bytes.Buffer
		err = errors.Join(writeJSON(&compact, root), json.Indent(&out, append(compact.Bytes(), '\n'), "", "\t"))
	case formatYAML:
		encoder := yaml.NewEncoder(&out)
		for _, document := range f.documents {
			err = errors.Join(err, encoder.Encode(document))
		}
		err = errors.Join(err, encoder.Close())
	}
	if err != nil { // its text may quote a value
		return nil, failure(f.name, 0, "it cannot be written in its own format; encrypt it with sops --input-type binary --output-type json")
	}
	return out.Bytes(), nil
}

func writeDotenv(out *bytes.Buffer, document *yaml.Node) {
	comment := func(text string) {
		if text != "" {
			fmt.Fprintln(out, text)
		}
	}
	for pair := range slices.Chunk(document.Content[0].Content, 2) {
		comment(pair[0].HeadComment)
		fmt.Fprintf(out, "%s=%s\n", pair[0].Value, strings.ReplaceAll(pair[1].Value, "\n", `\n`))
		comment(pair[0].FootComment)
	}
}

// writeJSON writes a node as JSON with its keys in their order, which encoding/json would not
// keep.
func writeJSON(out *bytes.Buffer, n *yaml.Node) error {
	if n.Kind == yaml.ScalarNode {
		var value any
		return errors.Join(n.Decode(&value), json.NewEncoder(out).Encode(value))
	}
	brackets, separators := "[]", ",,"
	if n.Kind == yaml.MappingNode {
		brackets, separators = "{}", ",:"
	}
	out.WriteByte(brackets[0])
	for i, child := range n.Content {
		if i > 0 {
			out.WriteByte(separators[i%2])
		}
		if err := writeJSON(out, child); err != nil {
			return err
		}
	}
	return out.WriteByte(brackets[1])
}
