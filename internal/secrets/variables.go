package secrets

import (
	"encoding/base64"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"bridge/internal/textfile"
	"bridge/internal/yaml11"
)

// load fills in a file. It returns what is wrong with a plain file, and keeps
// in f what is wrong with an encrypted one.
func (s *Store) load(f *variables) error {
	err := s.parse(&f.File)
	if _, ok := errors.AsType[*lockedError](err); ok || strings.HasSuffix(f.Name, ageSuffix) {
		f.err, err = err, nil
	}
	if f.Root != nil {
		s.learn(f.Root, map[*yaml11.Node]bool{})
	}
	return err
}

func (s *Store) parse(f *File) (err error) {
	pos := textfile.Pos{File: s.path(f.Name)}
	if f.Data, err = s.read(f.Name); err != nil {
		return err
	}
	if isAge(f.Data) {
		return locked(pos, errors.New("it is encrypted with age; add .age to its name"))
	}
	if f.Data, err = textfile.Decode(f.Data); err != nil {
		return pos.Errorf("%w", err)
	}
	if f.Root, err = yaml11.Parse(pos.File, f.Data); err != nil {
		return err
	}
	if f.Root.Kind != yaml11.Map && f.Root.Kind != yaml11.Null {
		return f.Root.Errorf("a secrets file holds %s; write it as key: value lines, or move it to %s/", f.Root.Kind, filesFolder)
	}
	opened := map[*yaml11.Node]bool{}
	if err := s.decrypt(f.Root, opened); err != nil || len(opened) == 0 {
		return err
	}
	if f.Data, err = yaml.Marshal(emit(f.Root)); err != nil {
		return pos.Errorf("cannot be written as YAML once decrypted; remove its unusual tags")
	}
	return nil
}

// decrypt replaces the encrypted values under n, and notes them in opened. An
// alias leads to the same node again.
func (s *Store) decrypt(n *yaml11.Node, opened map[*yaml11.Node]bool) error {
	for _, item := range n.Items {
		if err := s.decrypt(item, opened); err != nil {
			return err
		}
	}
	for _, p := range n.Pairs {
		if err := s.decrypt(p.Value, opened); err != nil {
			return err
		}
	}
	switch {
	case opened[n]:
	case n.Tag == "!vault", strings.HasPrefix(n.Text, vaultHeader):
		return locked(n.Pos, errVault)
	case eyamlEdit.MatchString(n.Text):
		return locked(n.Pos, errors.New("it is still as eyaml edit shows it; encrypt it with eyaml encrypt --eyaml"))
	case eyamlStart.MatchString(n.Text):
		text, err := s.keys.decryptEyaml(n.Text)
		if err != nil {
			return locked(n.Pos, err)
		}
		n.Text, n.Typed, n.Tag, opened[n] = text, false, "", true
		if !utf8.ValidString(text) {
			n.Text, n.Tag = base64.StdEncoding.EncodeToString([]byte(text)), "!!binary"
		}
	}
	return nil
}

// emit converts n for the encoder. What was written bare stays bare, so that
// Hiera gives it the type that it had.
func emit(n *yaml11.Node) *yaml.Node {
	y := &yaml.Node{Kind: yaml.ScalarNode, Value: n.Text, Tag: n.Tag}
	if n.Tag != "" {
		y.Style = yaml.TaggedStyle
	}
	switch n.Kind {
	case yaml11.Null:
		y.Value = "null"
	case yaml11.Scalar:
		if !n.Typed {
			y.Style |= yaml.DoubleQuotedStyle
		}
	case yaml11.List:
		y.Kind = yaml.SequenceNode
		for _, item := range n.Items {
			y.Content = append(y.Content, emit(item))
		}
	case yaml11.Map:
		y.Kind = yaml.MappingNode
		for _, p := range n.Pairs {
			y.Content = append(y.Content, emit(p.Key), emit(p.Value))
		}
	}
	return y
}

// learn has the values under n masked, as written and as an engine prints them.
func (s *Store) learn(n *yaml11.Node, seen map[*yaml11.Node]bool) {
	if seen[n] {
		return
	}
	seen[n] = true
	if n.Kind == yaml11.Scalar {
		s.opts.Mask.Add(n.Text)
		if number, ok := n.Value().(int); ok {
			s.opts.Mask.Add(strconv.Itoa(number))
		}
		if n.Tag == "!!binary" {
			data, _ := base64.StdEncoding.DecodeString(withoutSpace(n.Text))
			s.opts.Mask.Add(string(data))
		}
	}
	for _, item := range n.Items {
		s.learn(item, seen)
	}
	for _, p := range n.Pairs {
		// lookup_options holds Hiera's own words, such as Sensitive and unique.
		if key := p.Key.Text; key != "lookup_options" && !slices.Contains(s.opts.PublicKeys, key) {
			s.learn(p.Value, seen)
		}
	}
}

func withoutSpace(s string) string { return strings.Join(strings.Fields(s), "") }
