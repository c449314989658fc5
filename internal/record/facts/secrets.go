package facts

import (
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"bridge/internal/secrets/mask"
	"bridge/internal/system/store"
)

func (s *Store) holdsSecret(data []byte) bool { return s.Mask.String(string(data)) != string(data) }

// masked returns facts with the known secrets hidden, in keys and values alike.
func (s *Store) masked(facts map[string]json.RawMessage) map[string]json.RawMessage {
	masked := map[string]json.RawMessage{}
	for name, data := range facts {
		masked[s.Mask.String(name)], _ = json.Marshal(mapTexts(Value(data), s.Mask.String))
	}
	return masked
}

// Masked returns JSON with the known secrets hidden.
func (s *Store) Masked(data json.RawMessage) json.RawMessage {
	if s.holdsSecret(data) {
		data, _ = json.Marshal(mapTexts(Value(data), s.Mask.String))
	}
	return data
}

// SecretsIn returns the known secrets that some pieces of JSON hold, so that a later command can mask them.
func (s *Store) SecretsIn(pieces ...json.RawMessage) (secrets []string) {
	for _, data := range pieces {
		if !s.holdsSecret(data) {
			continue
		}
		mapTexts(Value(data), func(text string) string {
			if masked := s.Mask.String(text); masked != text {
				secrets = append(secrets, s.hiddenParts(text, masked)...)
			}
			return text
		})
	}
	slices.Sort(secrets)
	return slices.Compact(secrets)
}

// hiddenLines matches what the mask leaves of a secret of any number of lines.
var hiddenLines = regexp.MustCompile(fmt.Sprintf(`%s(\s*\n\s*%[1]s)*`, regexp.QuoteMeta(mask.Hidden)))

// hiddenParts returns what the mask has taken out of a text, so that the rest of a file with
// one password does not become a secret too. Where it cannot tell, that is the whole text.
func (s *Store) hiddenParts(text, masked string) (parts []string) {
	shown := hiddenLines.Split(masked, -1)
	rest := strings.TrimSuffix(strings.TrimPrefix(text, shown[0]), shown[len(shown)-1])
	for _, between := range shown[1 : len(shown)-1] {
		var part string
		part, rest, _ = strings.Cut(rest, between)
		parts = append(parts, part)
	}
	isNoSecret := func(part string) bool {
		return part == "" || hiddenLines.ReplaceAllString(s.Mask.String(part), "") != ""
	}
	if parts = append(parts, rest); slices.ContainsFunc(parts, isNoSecret) {
		return []string{text}
	}
	return parts
}

// mapTexts returns a value with f applied to each text, key and number in it.
func mapTexts(value any, f func(string) string) any {
	switch v := value.(type) {
	case string:
		return f(v)
	case int:
		if text := fmt.Sprint(v); f(text) != text {
			return f(text)
		}
	case []any:
		for i, item := range v {
			v[i] = mapTexts(item, f)
		}
	case map[string]any:
		mapped := make(map[string]any, len(v))
		for key, item := range v {
			mapped[f(key)] = mapTexts(item, f)
		}
		return mapped
	}
	return value
}

// sealedItem is the part of an Item that is encrypted.
type sealedItem struct {
	Name    string
	Data    json.RawMessage
	Secrets []string
}

// seal notes the known secrets of an item. If it has any, it encrypts the copy
// that is to be stored, since a secret that the site keeps encrypted must not
// lie in the clear in state_dir.
func (s *Store) seal(item, stored *Item) error {
	if s.holdsSecret(item.Data) {
		item.Secrets = slices.Clone(item.Secrets)
		mapTexts(Value(item.Data), func(text string) string {
			if s.Mask.String(text) != text && !slices.Contains(item.Secrets, text) {
				item.Secrets = append(item.Secrets, text)
			}
			return text
		})
	}
	if len(item.Secrets) == 0 {
		return nil
	}
	s.Mask.Add(item.Secrets...)
	if s.DryRun {
		return nil
	}
	aead, err := s.Cipher()
	if err != nil {
		return err
	}
	text, err := json.Marshal(sealedItem{item.Name, item.Data, item.Secrets})
	stored.Name, stored.Data, stored.Sealed = "", nil, aead.Seal(nil, nil, text, nil)
	return err
}

// unseal opens a stored item, and has its secrets masked.
func (s *Store) unseal(item *Item) error {
	if item.Sealed == nil {
		return nil
	}
	aead, err := s.Cipher()
	if err != nil {
		return err
	}
	var opened sealedItem
	text, err := aead.Open(nil, nil, item.Sealed, nil)
	if err != nil || json.Unmarshal(text, &opened) != nil {
		return errors.New("it holds a secret that was sealed under another key of the site")
	}
	item.Name, item.Data, item.Secrets, item.Sealed = opened.Name, opened.Data, opened.Secrets, nil
	s.Mask.Add(item.Secrets...)
	return nil
}

type sealer struct {
	once sync.Once
	aead cipher.AEAD
	name string
	err  error
}

// Cipher returns what encrypts shared secrets and catalogs. It makes its own nonces.
func (s *Store) Cipher() (cipher.AEAD, error) {
	s.sealer.once.Do(func() { s.sealer.aead, s.sealer.err = s.newCipher() })
	return s.sealer.aead, s.sealer.err
}

// KeyName returns a short name that differs when the key of Cipher does.
func (s *Store) KeyName() (string, error) {
	_, err := s.Cipher()
	return s.sealer.name, err
}

func (s *Store) newCipher() (cipher.AEAD, error) {
	file := s.KeyFile
	if file == "" {
		file = filepath.Join(s.StateDir, "reports", "seal.key")
		if err := createKey(file); err != nil {
			return nil, err
		}
	}
	secret, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	key, err := hkdf.Key(sha256.New, secret, nil, "bridge shared data", 32)
	if err != nil {
		return nil, err
	}
	s.sealer.name = fmt.Sprintf("%x", sha256.Sum256(key))[:8]
	return store.NewCipher([32]byte(key)), nil
}

// createKey writes a key for a site that has none, unless another run has.
func createKey(file string) error {
	if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	draft := file + "." + rand.Text()
	defer os.Remove(draft)
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o750), os.WriteFile(draft, []byte(rand.Text()+rand.Text()), 0o600)); err != nil {
		return err
	}
	if err := os.Link(draft, file); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
