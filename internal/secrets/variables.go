package secrets

import (
	"encoding/base64"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"bridge/internal/secrets/mask"
	"bridge/internal/secrets/sops"
	"bridge/internal/text/textfile"
	"bridge/internal/yaml11"
)

// load reads and parses a file. It returns the error of a plain file. That of an encrypted file is
// kept in f, so that only the hosts that need the file fail.
func (s *Store) load(f *variables) error {
	stored, err := s.read(f.Name)
	if err == nil {
		err = s.parse(&f.File, stored)
	}
	_, ok := errors.AsType[*lockedError](err)
	if ok || strings.HasSuffix(f.Name, ageSuffix) || IsEncrypted(stored) {
		f.err, err = err, nil
	}
	if f.Root != nil {
		s.maskValues(f.Root, func(n *yaml11.Node) bool { return !f.clear[n] })
	}
	return err
}

func (s *Store) parse(f *File, stored []byte) error {
	data, fromSops, err := s.decryptFile(f.Name, stored)
	switch {
	case err != nil:
	case fromSops == nil:
		err = s.parseText(f, data)
	default:
		err = s.parseSops(f, fromSops)
	}
	if err != nil {
		return err
	}
	if f.Root.Kind != yaml11.Map && f.Root.Kind != yaml11.Null {
		return f.Root.Errorf("a secrets file holds %s; write it as key: value lines, or move it to %s/", f.Root.Kind, filesFolder)
	}
	if err := f.Root.CheckQuoting(); err != nil {
		return err
	}
	opened := map[*yaml11.Node]bool{}
	err = f.Root.Walk(func(n *yaml11.Node) error {
		if err := s.openVault(n, opened); err != nil {
			return err
		}
		return s.openEyaml(n, opened)
	})
	maps.DeleteFunc(f.clear, func(n *yaml11.Node, _ bool) bool { return opened[n] })
	if err == nil && (len(opened) > 0 || f.Data == nil) {
		f.Data, err = marshal(f.Root)
	}
	return err
}

func (s *Store) parseText(f *File, data []byte) (err error) {
	pos := textfile.Pos{File: s.path(f.Name)}
	if isAge(data) {
		return locked(pos, errors.New("it is encrypted with age; add .age to its name"))
	}
	f.Data, err = textfile.Decode(data)
	if err != nil {
		return pos.Errorf("%w", err)
	}
	if strings.HasSuffix(strings.TrimSuffix(f.Name, ageSuffix), ".json") {
		f.Data = yaml11.FromJSON(f.Data)
	}
	f.Root, err = yaml11.Parse(pos.File, f.Data)
	return err
}

// parseSops parses a decrypted sops file. Where it can, it gives each value the line number that
// it has in the encrypted file.
func (s *Store) parseSops(f *File, decrypted *sops.File) (err error) {
	if f.Root, err = decrypted.Variables(); f.Root != nil || err != nil {
		f.clear = clearValues(f.Root, decrypted)
		return err
	}
	data, err := decrypted.Bytes()
	if err != nil {
		return err
	}
	return s.parseText(f, data)
}

// clearValues returns the values that sops left unencrypted, except those under a key that is
// named like a secret.
func clearValues(root *yaml11.Node, decrypted *sops.File) map[*yaml11.Node]bool {
	values := map[*yaml11.Node]bool{}
	var visit func(n *yaml11.Node)
	visit = func(n *yaml11.Node) {
		values[n] = !decrypted.WasEncrypted(n)
		for _, item := range n.Items {
			visit(item)
		}
		for _, p := range n.Pairs {
			if !mask.NamesSecret(p.Key.Text) {
				visit(p.Value)
			}
		}
	}
	if root != nil {
		visit(root)
	}
	return values
}

// openEyaml decrypts n if it is an eyaml value, and notes it in opened.
func (s *Store) openEyaml(n *yaml11.Node, opened map[*yaml11.Node]bool) error {
	switch {
	case opened[n]:
	case eyamlEdit.MatchString(n.Text):
		return locked(n.Pos, errors.New("it is still as eyaml edit shows it; encrypt it with eyaml encrypt --eyaml"))
	case eyamlStart.MatchString(n.Text):
		text, err := s.keys.decryptEyaml(n.Text)
		if err != nil {
			return locked(n.Pos, err)
		}
		setText(n, text)
		opened[n] = true
	}
	return nil
}

// setText makes n a string, or binary if the text is not UTF-8.
func setText(n *yaml11.Node, text string) {
	n.Text, n.Typed, n.Tag = text, false, ""
	if !utf8.ValidString(text) {
		n.Text, n.Tag = base64.StdEncoding.EncodeToString([]byte(text)), "!!binary"
	}
}

func marshal(root *yaml11.Node) ([]byte, error) {
	data, err := yaml.Marshal(emit(root))
	if err != nil {
		return nil, textfile.Pos{File: root.File}.Errorf("cannot be written as YAML once decrypted; remove its unusual tags")
	}
	return data, nil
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

// maskValues has the secret values under root masked, as written and as an engine prints them.
func (s *Store) maskValues(root *yaml11.Node, isSecret func(*yaml11.Node) bool) {
	seen := map[*yaml11.Node]bool{}
	var visit func(n *yaml11.Node)
	visit = func(n *yaml11.Node) {
		if seen[n] {
			return
		}
		seen[n] = true
		if n.Kind == yaml11.Scalar && isSecret(n) {
			s.maskValue(n)
		}
		for _, item := range n.Items {
			visit(item)
		}
		for _, p := range n.Pairs {
			// lookup_options holds Hiera's own words, such as Sensitive and unique.
			key := p.Key.Text
			if slices.Contains(s.opts.PublicKeys, key) {
				s.disclose(p.Value, map[*yaml11.Node]bool{})
			} else if key != "lookup_options" {
				visit(p.Value)
			}
		}
	}
	visit(root)
}

// disclose declares the values under a public key not to be secret. Otherwise they would stay
// masked if an earlier run knew them as secrets.
func (s *Store) disclose(n *yaml11.Node, seen map[*yaml11.Node]bool) {
	if seen[n] {
		return
	}
	seen[n] = true
	s.opts.Mask.Disclose(n.Text)
	for _, item := range n.Items {
		s.disclose(item, seen)
	}
	for _, p := range n.Pairs {
		s.disclose(p.Value, seen)
	}
}

// interpolation matches what Hiera replaces in a value. Only the text around it is printed as
// written, so those parts are masked separately.
var interpolation = regexp.MustCompile(`%\{[^}]*\}`)

func (s *Store) maskValue(n *yaml11.Node) {
	s.MaskValue(n.Text)
	if number, ok := n.Value().(int); ok {
		s.opts.Mask.Add(strconv.Itoa(number))
	}
	if n.Tag == "!!binary" {
		data, _ := base64.StdEncoding.DecodeString(withoutSpace(n.Text))
		s.opts.Mask.Add(string(data))
	}
}

func withoutSpace(s string) string { return strings.Join(strings.Fields(s), "") }
