package store

import (
	"bytes"
	"crypto/cipher"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/klauspost/compress/snappy"
)

// sealed holds JSON that has been compressed and then encrypted.
type sealed struct {
	Versioned
	Data []byte `json:"sealed"`
}

// WriteSealed is Write for a value that must not lie in the clear. The key makes its own nonces.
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

// IsNewer reports whether an error is a *NewerError.
func IsNewer(err error) bool {
	_, newer := errors.AsType[*NewerError](err)
	return newer
}
