// Package sops decrypts the files that sops encrypts to age keys, and checks
// their MAC. No error from it holds a secret.
//
// The sops library would bring in the clients of four clouds, and the sops
// command would start a process for each file of each run.
package sops

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"bridge/internal/text/textfile"
)

const (
	valueStart = "ENC[AES256_GCM,data:"
	restore    = "restore the file, and edit it only with sops"
)

// IsEncrypted reports whether a file, or the start of one, is text with a value that sops encrypted.
func IsEncrypted(data []byte) bool {
	return bytes.Contains(data, []byte(valueStart)) && bytes.IndexByte(data, 0) < 0
}

// metadata is what a file keeps under the key sops.
type metadata struct {
	Age       []recipient `yaml:"age"`
	KeyGroups []struct {
		Age []recipient `yaml:"age"`
	} `yaml:"key_groups"`
	LastModified     string `yaml:"lastmodified"`
	MAC              string `yaml:"mac"`
	MACOnlyEncrypted bool   `yaml:"mac_only_encrypted"`

	UnencryptedSuffix       string `yaml:"unencrypted_suffix"`
	EncryptedSuffix         string `yaml:"encrypted_suffix"`
	UnencryptedRegex        string `yaml:"unencrypted_regex"`
	EncryptedRegex          string `yaml:"encrypted_regex"`
	UnencryptedCommentRegex string `yaml:"unencrypted_comment_regex"`
	EncryptedCommentRegex   string `yaml:"encrypted_comment_regex"`
}

// A recipient holds the file's own key, encrypted with age.
type recipient struct {
	Enc string `yaml:"enc"`
}

// A File is a decrypted file.
type File struct {
	// Secrets are the values that were encrypted.
	Secrets []string

	name      string
	format    format
	documents []*yaml.Node
	texts     []*yaml.Node // the decrypted strings
	lines     map[int]bool // on which an encrypted value stands
}

// Decrypt reads a file whose key openAge can decrypt. Errors start with the name.
func Decrypt(name string, data []byte, openAge func([]byte) ([]byte, error)) (*File, error) {
	f, m, err := parse(name, data)
	if err != nil {
		return nil, err
	}
	d := &decrypter{File: f, metadata: m, mac: sha512.New()}
	d.key, err = m.key(openAge)
	if err != nil {
		return nil, failure(name, 0, "%w", err)
	}
	if m.MACOnlyEncrypted {
		start := sha256.Sum256([]byte("sops"))
		d.mac.Write(start[:])
	}
	for _, document := range f.documents {
		if err := d.walk(document, nil); err != nil {
			return nil, err
		}
	}
	mac, _, ok := d.open(m.MAC, m.LastModified)
	if !ok || mac != fmt.Sprintf("%X", d.mac.Sum(nil)) {
		return nil, failure(name, 0, "its sops MAC does not match, so a value was added, removed or changed without sops; "+restore)
	}
	return f, nil
}

func failure(name string, line int, format string, args ...any) error {
	return textfile.Pos{File: name, Line: line}.Errorf("cannot be decrypted: "+format, args...)
}

func (m *metadata) key(openAge func([]byte) ([]byte, error)) (cipher.Block, error) {
	if len(m.KeyGroups) > 1 {
		return nil, errors.New("its sops key is split among several key groups; give it one group that has secrets.age_identity's key, and run sops updatekeys")
	}
	recipients := m.Age
	if len(m.KeyGroups) == 1 {
		recipients = m.KeyGroups[0].Age
	}
	err := errors.New("it has no age key, the only kind that bridge reads from sops; add secrets.age_identity's to .sops.yaml, and run sops updatekeys")
	for _, r := range recipients {
		var key []byte
		key, err = openAge([]byte(r.Enc))
		if err == nil {
			return aes.NewCipher(key)
		}
	}
	return nil, err
}

// mustBeEncrypted reports whether the file's rules encrypt the value at a path.
// Rules that depend on comments are not checked here, since the MAC covers them.
func (m *metadata) mustBeEncrypted(path []string) bool {
	endsIn := func(suffix string) bool {
		return slices.ContainsFunc(path, func(key string) bool { return strings.HasSuffix(key, suffix) })
	}
	matches := func(pattern string) bool {
		re, err := regexp.Compile(pattern)
		return err == nil && slices.ContainsFunc(path, re.MatchString)
	}
	switch {
	case m.UnencryptedCommentRegex != "" || m.EncryptedCommentRegex != "":
		return false
	case m.EncryptedRegex != "":
		return matches(m.EncryptedRegex)
	case m.UnencryptedRegex != "":
		return !matches(m.UnencryptedRegex)
	case m.EncryptedSuffix != "":
		return endsIn(m.EncryptedSuffix)
	case m.UnencryptedSuffix != "":
		return !endsIn(m.UnencryptedSuffix)
	}
	return !endsIn("_unencrypted")
}

type decrypter struct {
	*File
	*metadata
	key cipher.Block
	mac hash.Hash // of every value so far, in order
}

// walk decrypts the values under n in place. A list adds nothing to the path.
func (d *decrypter) walk(n *yaml.Node, path []string) error {
	d.openComments(n, path)
	switch n.Kind {
	case yaml.ScalarNode:
		return d.scalar(n, path)
	case yaml.AliasNode:
		return failure(d.name, n.Line, "sops writes no aliases; "+restore)
	case yaml.MappingNode:
		for pair := range slices.Chunk(n.Content, 2) {
			d.openComments(pair[0], path)
			if err := d.walk(pair[1], append(path, pair[0].Value)); err != nil {
				return err
			}
		}
		return nil
	}
	// sops turns a comment in a list into an item.
	n.Content = slices.DeleteFunc(n.Content, func(item *yaml.Node) bool {
		return strings.HasPrefix(item.Value, valueStart) && strings.HasSuffix(item.Value, ",type:comment]")
	})
	for _, item := range n.Content {
		if err := d.walk(item, path); err != nil {
			return err
		}
	}
	return nil
}

func (d *decrypter) scalar(n *yaml.Node, path []string) error {
	if !strings.HasPrefix(n.Value, valueStart) {
		var value any
		if n.Decode(&value) != nil || (value != nil && value != "" && d.mustBeEncrypted(path)) {
			return failure(d.name, n.Line, "this value was added or changed without sops; "+restore)
		}
		if !d.MACOnlyEncrypted {
			d.mac.Write([]byte(textForMAC(value)))
		}
		return nil
	}
	text, kind, ok := d.open(n.Value, strings.Join(path, ":")+":")
	value, err := typed(text, kind)
	var plain yaml.Node
	if !ok || err != nil || plain.Encode(value) != nil {
		return failure(d.name, n.Line, "this value is damaged, or was moved or renamed without sops; "+restore)
	}
	d.mac.Write([]byte(textForMAC(value)))
	d.Secrets, d.lines[n.Line] = append(d.Secrets, text), true
	n.Value, n.Tag, n.Style = plain.Value, plain.Tag, plain.Style
	if _, isText := value.(string); isText {
		d.texts = append(d.texts, n)
	}
	return nil
}

// openComments decrypts a node's comments. Each was encrypted for the path of the mapping that
// sops found it in, which may be an outer one. As in sops, a comment that fails to decrypt is left
// as it is.
func (d *decrypter) openComments(n *yaml.Node, path []string) {
	for _, comment := range []*string{&n.HeadComment, &n.LineComment, &n.FootComment} {
		lines := strings.Split(*comment, "\n")
		for i, line := range lines {
			for depth := range len(path) + 1 {
				if text, _, ok := d.open(strings.TrimPrefix(line, "#"), strings.Join(path[:depth], ":")+":"); ok {
					lines[i] = "#" + text
				}
			}
		}
		*comment = strings.Join(lines, "\n")
	}
}

// open decrypts ENC[AES256_GCM,data:…,iv:…,tag:…,type:…], which is tied to its place.
func (d *decrypter) open(value, place string) (text, kind string, ok bool) {
	rest, ok := strings.CutPrefix(value, valueStart)
	if !ok {
		return "", "", false
	}
	var parts [3][]byte
	for i, next := range []string{",iv:", ",tag:", ",type:"} {
		var encoded string
		encoded, rest, _ = strings.Cut(rest, next)
		parts[i], _ = base64.StdEncoding.DecodeString(encoded) // damaged base64 fails to decrypt below
	}
	data, iv, tag := parts[0], parts[1], parts[2]
	gcm, err := cipher.NewGCMWithNonceSize(d.key, len(iv))
	if err != nil {
		return "", "", false
	}
	plain, err := gcm.Open(nil, iv, append(data, tag...), []byte(place))
	return string(plain), strings.TrimSuffix(rest, "]"), err == nil
}

func typed(text, kind string) (any, error) {
	switch kind {
	case "str", "bytes":
		return text, nil
	case "int":
		return strconv.Atoi(text)
	case "float":
		return strconv.ParseFloat(text, 64)
	case "bool":
		return strconv.ParseBool(text)
	case "time":
		return time.Parse(time.RFC3339Nano, text)
	}
	return nil, errors.ErrUnsupported
}

// textForMAC returns a value as the MAC covers it.
func textForMAC(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case bool:
		if v {
			return "True"
		}
		return "False"
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case time.Time:
		return v.Format(time.RFC3339Nano)
	}
	return fmt.Sprint(value)
}
