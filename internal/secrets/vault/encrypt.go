package vault

import (
	"bytes"
	"crypto/aes"
	"crypto/rand"
	"fmt"
	"slices"
)

// Encrypt returns plain as the text of a !vault value. It uses the vault ID of like, which is
// another encrypted text, or the default ID if like is not from ansible-vault.
func (k *Key) Encrypt(plain, like []byte) ([]byte, error) {
	label := defaultLabel
	if e, err := parse(like); err == nil {
		label = e.label
	}
	password, err := k.password(label)
	if err != nil {
		return nil, err
	}
	salt := make([]byte, keySize)
	_, _ = rand.Read(salt) // it never fails
	keys, err := deriveKeys(password, salt)
	if err != nil {
		return nil, err
	}
	padding := aes.BlockSize - len(plain)%aes.BlockSize
	content := crypt(keys, slices.Concat(plain, bytes.Repeat([]byte{byte(padding)}, padding)))

	format := "1.1;AES256"
	if label != defaultLabel {
		format = "1.2;AES256;" + label
	}
	return fmt.Appendf(nil, "%s%s\n%x\n", header, format, fmt.Sprintf("%x\n%x\n%x", salt, sign(keys, content), content)), nil
}
