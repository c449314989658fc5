// Package vault decrypts what ansible-vault has encrypted: a whole file, or the
// text of a !vault value. No error from it holds a secret.
package vault

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"sync"

	"bridge/internal/system/memo"
	"bridge/internal/system/recall"
)

const (
	header       = "$ANSIBLE_VAULT;"
	defaultLabel = "default"
	iterations   = 10_000
	keySize      = 32
)

var errDamaged = errors.New("its ansible-vault text is damaged or cut short; restore it, or encrypt it again")

// IsEncrypted reports whether text starts as ansible-vault's does.
func IsEncrypted(text []byte) bool { return bytes.HasPrefix(trimStart(text), []byte(header)) }

func trimStart(text []byte) []byte { return bytes.TrimLeft(text, "\ufeff \t\r\n") }

// A Key is the password in secrets.vault_password_file. It is safe for concurrent use.
type Key struct {
	// Recall caches the keys that are derived from a password. It may be nil, and must be set
	// before the first use.
	Recall *recall.Cache

	file      string
	passwords memo.Map[string, string]        // by vault ID
	getters   memo.Map[string, recall.Getter] // by password
	opened    sync.Map                        // the plain text of each encrypted one, since decrypting takes milliseconds
}

// NewKey returns the Key in a file, which is read when it is first needed. If
// file is empty, Decrypt says which setting is missing.
func NewKey(file string) *Key { return &Key{file: file} }

// Decrypt returns the plain text, which the caller must have masked. An error
// gives a cause and a remedy, and the caller adds the place.
func (k *Key) Decrypt(text []byte) ([]byte, error) {
	if plain, ok := k.opened.Load(string(text)); ok {
		return []byte(plain.(string)), nil
	}
	e, err := parse(text)
	if err != nil {
		return nil, err
	}
	password, err := k.password(e.label)
	if err != nil {
		return nil, err
	}
	keys, err := k.derive(password, e.salt)
	if err != nil {
		return nil, err
	}
	plain, err := e.open(keys)
	if err == nil {
		k.opened.Store(string(text), string(plain))
	}
	return plain, err
}

// derive returns the keys of one encrypted text. It uses the cache, since deriving them is nearly
// all the cost of decrypting.
func (k *Key) derive(password string, salt []byte) ([]byte, error) {
	get, _ := k.getters.Get(password, func() (recall.Getter, error) { return k.Recall.Sealed(password), nil })
	return get("vault "+string(salt), func() ([]byte, error) { return deriveKeys(password, salt) })
}

func deriveKeys(password string, salt []byte) ([]byte, error) {
	return pbkdf2.Key(sha256.New, password, salt, iterations, 2*keySize+aes.BlockSize)
}

// An envelope is the parts of an encrypted text.
type envelope struct {
	label              string // the vault ID
	salt, mac, content []byte
}

func parse(text []byte) (*envelope, error) {
	if !IsEncrypted(text) {
		return nil, errors.New("it is not ansible-vault text; encrypt it with ansible-vault encrypt_string, or remove !vault")
	}
	words := strings.Fields(string(trimStart(text)))
	fields := strings.Split(words[0], ";")
	if len(fields) < 3 {
		return nil, errDamaged
	}
	if (fields[1] != "1.1" && fields[1] != "1.2") || fields[2] != "AES256" {
		return nil, errors.New("its ansible-vault format is not 1.1 or 1.2 with AES256; run ansible-vault rekey on it")
	}
	e := &envelope{label: defaultLabel}
	if len(fields) > 3 {
		e.label = fields[3]
	}
	body, err := hex.DecodeString(strings.Join(words[1:], ""))
	parts := strings.Split(string(body), "\n")
	if err != nil || len(parts) != 3 {
		return nil, errDamaged
	}
	for i, part := range []*[]byte{&e.salt, &e.mac, &e.content} {
		*part, err = hex.DecodeString(parts[i])
		if err != nil {
			return nil, errDamaged
		}
	}
	if len(e.content) == 0 || len(e.content)%aes.BlockSize != 0 {
		return nil, errDamaged
	}
	return e, nil
}

// sign returns the MAC of encrypted content. keys come from deriveKeys.
func sign(keys, content []byte) []byte {
	mac := hmac.New(sha256.New, keys[keySize:2*keySize])
	mac.Write(content)
	return mac.Sum(nil)
}

// crypt encrypts or decrypts, which in counter mode are the same. keys come from deriveKeys.
func crypt(keys, in []byte) []byte {
	block, _ := aes.NewCipher(keys[:keySize]) // it fails only for a key of the wrong size
	out := make([]byte, len(in))
	cipher.NewCTR(block, keys[2*keySize:]).XORKeyStream(out, in)
	return out
}

func (e *envelope) open(keys []byte) ([]byte, error) {
	if !hmac.Equal(sign(keys, e.content), e.mac) {
		return nil, fmt.Errorf("it is damaged, or the password of its vault ID %.40q is not the one in secrets.vault_password_file; correct that, or run ansible-vault rekey", e.label)
	}
	plain := crypt(keys, e.content)
	padding := int(plain[len(plain)-1])
	if padding == 0 || padding > aes.BlockSize {
		return nil, errDamaged
	}
	return plain[:len(plain)-padding], nil
}
