package vars

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"bridge/internal/secrets/sops"
	"bridge/internal/yaml11"
)

// sopsSuffix ends the files that Ansible's community.sops plugin reads.
var sopsSuffix = regexp.MustCompile(`\.sops\.(ya?ml|json)$`)

// sopsTag marks the values that sops had encrypted.
const sopsTag = "!sops"

// decryptSops returns the variables of a sops file. If the file cannot be decrypted,
// it warns and returns nil. That is an error instead if the file sets one of Login.
func (r *Reader) decryptSops(file string, text []byte) (*yaml11.Node, error) {
	decryptAge := r.opts.DecryptAge
	if decryptAge == nil {
		decryptAge = func([]byte) ([]byte, error) {
			return nil, errors.New("there is no key for it; set secrets.age_identity")
		}
	}
	decrypted, err := sops.Decrypt(file, text, decryptAge)
	if err != nil {
		if name := loginVariableIn(file, text); name != "" {
			return nil, fmt.Errorf("%s is needed to reach the right machine, and is in a sops file: %w", name, err)
		}
		r.leaveOut(LockedFile{file, "sops", "give secrets.age_identity a key for it"}, fmt.Sprintf("the variables of a sops file are left out: %v", err))
		return nil, nil
	}
	root, err := decrypted.Variables()
	if err != nil {
		return nil, err
	} else if root == nil {
		return nil, fmt.Errorf("%s does not hold one mapping of variables; move it out of group_vars and host_vars", file)
	}
	for _, p := range root.Pairs {
		_ = p.Value.Walk(func(n *yaml11.Node) error {
			if decrypted.WasEncrypted(n) && !isShown(p.Key.Text) {
				n.Tag = sopsTag
			}
			return nil
		})
	}
	return root, nil
}

// loginVariableIn returns one of Login that a sops file sets, or "". It needs no
// key, because sops does not encrypt names.
func loginVariableIn(file string, text []byte) string {
	root, err := yaml11.Parse(file, text)
	if err != nil {
		return ""
	}
	for _, p := range root.Pairs {
		if slices.Contains(Login, p.Key.Text) {
			return p.Key.Text
		}
	}
	return ""
}

// sopsLast orders the files of one folder as Ansible does, with those of sops last.
func sopsLast(a, b string) int {
	rank := func(name string) int { return len(sopsSuffix.FindAllString(name, 1)) }
	return cmp.Compare(rank(a), rank(b))
}
