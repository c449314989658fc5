package secrets

import (
	"slices"
	"strings"

	"bridge/internal/text/textfile"
	"bridge/internal/yaml11"
)

// HasEyaml reports whether text may hold an eyaml value, even a damaged one.
func HasEyaml(text []byte) bool { return eyamlStart.Match(text) || eyamlEdit.Match(text) }

// A Decrypted is a YAML file from outside the secrets folder, with its eyaml
// values decrypted.
type Decrypted struct {
	Data []byte // the whole file, as plain YAML
	Root *yaml11.Node
	// Keys are the top-level keys that had an encrypted value under them.
	Keys []*yaml11.Node
}

// DecryptFile decrypts the eyaml values of a file of the code, such as
// data/common.eyaml. Those values are masked, and the file's others are not.
// Errors name file.
func (s *Store) DecryptFile(file string, text []byte) (Decrypted, error) {
	text, err := textfile.Decode(text)
	if err != nil {
		return Decrypted{}, textfile.Pos{File: file}.Errorf("%w", err)
	}
	d := Decrypted{Data: text}
	d.Root, err = yaml11.Parse(file, text)
	if err != nil {
		return Decrypted{}, err
	}
	opened := map[*yaml11.Node]bool{}
	if err := d.Root.Walk(func(n *yaml11.Node) error { return s.openEyaml(n, opened) }); err != nil {
		return Decrypted{}, err
	}
	if len(opened) == 0 {
		return d, nil
	}
	s.maskValues(d.Root, func(n *yaml11.Node) bool { return opened[n] })
	for _, p := range d.Root.Pairs {
		if holds(p.Value, opened) {
			d.Keys = append(d.Keys, p.Key)
		}
	}
	d.Data, err = marshal(d.Root)
	return d, err
}

// holds reports whether n or a value under it is in a set.
func holds(n *yaml11.Node, set map[*yaml11.Node]bool) bool {
	return set[n] || slices.ContainsFunc(n.Items, func(item *yaml11.Node) bool { return holds(item, set) }) ||
		slices.ContainsFunc(n.Pairs, func(p yaml11.Pair) bool { return holds(p.Value, set) })
}

// DecryptPKCS7 decrypts the Base64 of one eyaml value. It does not mask the result, since only the
// caller knows whether the value's Hiera key is public.
func (s *Store) DecryptPKCS7(encoded string) ([]byte, error) {
	return s.keys.decryptToken(encoded + "]")
}

// MaskValue masks a value of Hiera, as it is written and as Puppet prints it.
func (s *Store) MaskValue(text string) {
	s.opts.Mask.Add(text)
	if strings.Contains(text, "%{") {
		s.opts.Mask.Add(interpolation.Split(text, -1)...)
	}
}
