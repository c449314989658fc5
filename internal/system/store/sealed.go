package store

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"fmt"

	"github.com/klauspost/compress/snappy"
)

// sealed holds JSON that has been compressed and then encrypted.
type sealed struct {
	Versioned
	Data []byte `json:"sealed"`
}

// NewCipher returns AES-GCM under a key. It makes its own nonces, so Seal and Open take none.
func NewCipher(key [32]byte) cipher.AEAD {
	block, _ := aes.NewCipher(key[:]) // neither call fails with a key of this size
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// WriteSealed is like Write, but encrypts the value with a key from NewCipher.
func WriteSealed(path string, key cipher.AEAD, value any) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	return Write(path, &sealed{Data: key.Seal(nil, nil, snappy.Encode(nil, text.Bytes()), nil)})
}

// ReadSealed fills a value from what WriteSealed wrote. Its errors are as for Read.
func ReadSealed(path string, key cipher.AEAD, value any) error {
	var doc sealed
	if err := Read(path, &doc); err != nil {
		return err
	}
	packed, err := key.Open(nil, nil, doc.Data, nil)
	if err != nil {
		return fmt.Errorf("%s is damaged, or was sealed under another key of the site", path)
	}
	text, err := snappy.Decode(nil, packed)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}
