package secrets

import (
	"errors"
	"io"
	"os"
	"strings"
	"syscall"

	"bridge/internal/secrets/sops"
	"bridge/internal/secrets/vault"
	"bridge/internal/text/textfile"
	"bridge/internal/yaml11"
)

// IsEncrypted reports whether a file, or the start of one, is from ansible-vault or sops. Those
// are recognised by their content, whereas age files are recognised by their suffix.
func IsEncrypted(data []byte) bool { return vault.IsEncrypted(data) || sops.IsEncrypted(data) }

// IsEncryptedFile applies IsEncrypted to the start of a file on the disk.
func IsEncryptedFile(path string) bool {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // it may be a pipe
	if err != nil {
		return false
	}
	defer f.Close()
	start, _ := io.ReadAll(io.NewSectionReader(f, 0, 64<<10))
	return IsEncrypted(start)
}

// decryptFile decrypts a whole file. It returns a sops file as a *sops.File, and any other as
// bytes. Encrypted values inside the result are left as they are.
func (s *Store) decryptFile(name string, data []byte) (_ []byte, _ *sops.File, err error) {
	pos := textfile.Pos{File: s.path(name)}
	switch {
	case strings.HasSuffix(name, ageSuffix):
		data, err = s.keys.decryptAge(data)
	case vault.IsEncrypted(data):
		data, err = s.keys.vault.Decrypt(data)
	case sops.IsEncrypted(data):
		f, err := sops.Decrypt(pos.File, data, s.keys.decryptAge)
		if err != nil {
			return nil, nil, &lockedError{err}
		}
		return nil, f, nil
	}
	if err != nil {
		return nil, nil, locked(pos, err)
	}
	return data, nil, nil
}

// decryptSource decrypts a file that hosts receive whole, and returns it in its own format.
func (s *Store) decryptSource(name string, data []byte) ([]byte, error) {
	data, f, err := s.decryptFile(name, data)
	if f == nil {
		return data, err
	}
	data, err = f.Bytes()
	if len(data) <= maxMasked {
		s.opts.Mask.Add(f.Secrets...) // so that a value is masked even without the rest of its line
	}
	return data, err
}

// openVault decrypts n if it is an ansible-vault value, and notes it in opened.
func (s *Store) openVault(n *yaml11.Node, opened map[*yaml11.Node]bool) error {
	encrypted := n.Text
	switch {
	case opened[n]:
		return nil
	case len(n.Pairs) == 1 && n.Pairs[0].Key.Text == "__ansible_vault": // how Ansible writes one in JSON
		encrypted = n.Pairs[0].Value.Text
	case n.Tag == "!vault", n.Tag == "!vault-encrypted":
	case strings.HasPrefix(n.Text, "$ANSIBLE_VAULT;"):
		return locked(n.Pos, errors.New("it is ansible-vault text with no tag; write !vault before it"))
	default:
		return nil
	}
	text, err := s.keys.vault.Decrypt([]byte(encrypted))
	if err != nil {
		return locked(n.Pos, err)
	}
	n.Kind, n.Pairs = yaml11.Scalar, nil
	setText(n, string(text))
	opened[n] = true
	return nil
}
