package secrets

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/rsa"
	"crypto/x509"
	"encoding/asn1"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math/big"
	"regexp"
	"strings"
	"sync"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"filippo.io/age/armor"
	"github.com/smallstep/pkcs7"
	"golang.org/x/crypto/ssh"

	"bridge/internal/secrets/vault"
	"bridge/internal/system/recall"
	"bridge/internal/text/textfile"
)

var (
	errDamaged = errors.New("it is damaged or cut short; restore it, or encrypt it again")

	// eyamlStart finds an encrypted value, whole or not. Without a method, PKCS7
	// is meant, and that starts with MI in base64.
	eyamlStart = regexp.MustCompile(`ENC\[([A-Z][A-Z0-9_]+,|MI)`)
	eyamlValue = regexp.MustCompile(eyamlStart.String() + `[^\]]*\]?`)
	eyamlEdit  = regexp.MustCompile(`DEC(\(\d+\))?::\w+\[`)
)

// A lockedError says why something will not decrypt.
type lockedError struct{ error }

func locked(pos textfile.Pos, cause error) error {
	return &lockedError{pos.Errorf("cannot be decrypted: %w", cause)}
}

// keys are the bastion's private keys. Each is read when it is first needed. The errors of the key
// parsers are never passed on, since they quote their input.
type keys struct {
	age   func() ([]age.Identity, error)
	eyaml func() (crypto.Decrypter, error)
	vault *vault.Key
}

func newKeys(opts Options) keys {
	k := keys{
		age: sync.OnceValues(func() ([]age.Identity, error) { return readAgeIdentity(opts.AgeIdentity) }),
		eyaml: sync.OnceValues(func() (crypto.Decrypter, error) {
			key, err := readEyamlKey(opts.EyamlKey)
			if err != nil {
				return nil, err
			}
			return recallingKey{key, opts.Recall.Sealed(key.D.String())}, nil
		}),
		vault: vault.NewKey(opts.VaultPasswordFile),
	}
	k.vault.Recall = opts.Recall
	return k
}

// A recallingKey caches the result of each RSA operation. That result is the symmetric key of one
// value, not the value itself.
type recallingKey struct {
	*rsa.PrivateKey
	get recall.Getter
}

func (k recallingKey) Decrypt(random io.Reader, message []byte, opts crypto.DecrypterOpts) ([]byte, error) {
	return k.get(fmt.Sprintf("eyaml %+v %x", opts, message), func() ([]byte, error) { return k.PrivateKey.Decrypt(random, message, opts) })
}

// AgeDecrypter returns a function that decrypts age files with the identity in a
// file, which is read when it is first needed.
func AgeDecrypter(identityFile string) func([]byte) ([]byte, error) {
	return newKeys(Options{AgeIdentity: identityFile}).decryptAge
}

func readKey(setting, file string) ([]byte, error) {
	if file == "" {
		return nil, fmt.Errorf("there is no key for it; set %s in bridge.yaml", setting)
	}
	text, err := textfile.Read(file)
	if err != nil {
		return nil, fmt.Errorf("%w; correct %s", err, setting)
	}
	var trimmed bytes.Buffer
	for _, line := range textfile.Lines(file, text) {
		fmt.Fprintln(&trimmed, line)
	}
	return trimmed.Bytes(), nil
}

func readAgeIdentity(file string) ([]age.Identity, error) {
	text, err := readKey("secrets.age_identity", file)
	if err != nil {
		return nil, err
	}
	if identities, err := age.ParseIdentities(bytes.NewReader(text)); err == nil {
		return identities, nil
	}
	if identity, err := agessh.ParseIdentity(text); err == nil {
		return []age.Identity{identity}, nil
	}
	return nil, fmt.Errorf("%s is not an age identity; set secrets.age_identity to a file from age-keygen, or to an SSH key without a passphrase", file)
}

func readEyamlKey(file string) (*rsa.PrivateKey, error) {
	text, err := readKey("secrets.eyaml_key", file)
	if err != nil {
		return nil, err
	}
	parsed, _ := ssh.ParseRawPrivateKey(text) // reads both PKCS #1 and PKCS #8
	if key, ok := parsed.(*rsa.PrivateKey); ok {
		return key, nil
	}
	return nil, fmt.Errorf("%s is not an RSA private key without a passphrase; set secrets.eyaml_key to eyaml's private_key.pkcs7.pem", file)
}

func isArmored(data []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(data), []byte(armor.Header)) }

func isAge(data []byte) bool {
	return isArmored(data) || bytes.HasPrefix(data, []byte("age-encryption.org/"))
}

func (k keys) decryptAge(data []byte) ([]byte, error) {
	if !isAge(data) {
		return nil, errors.New("it is not an age file; encrypt it, or take .age off its name")
	}
	identities, err := k.age()
	if err != nil {
		return nil, err
	}
	var in io.Reader = bytes.NewReader(data)
	if isArmored(data) {
		in = armor.NewReader(in)
	}
	out, err := age.Decrypt(in, identities...)
	if _, ok := errors.AsType[*age.NoIdentityMatchError](err); ok {
		return nil, errors.New("it is not encrypted to secrets.age_identity; encrypt it again, to that key")
	} else if err != nil {
		return nil, errDamaged
	}
	data, err = io.ReadAll(out)
	if err != nil {
		return nil, errDamaged
	}
	return data, nil
}

// decryptEyaml replaces each ENC[…] in a value. Like Puppet's eyaml_lookup_key,
// it then drops one final newline.
func (k keys) decryptEyaml(value string) (_ string, err error) {
	value = eyamlValue.ReplaceAllStringFunc(value, func(token string) string {
		text, tokenErr := k.decryptToken(token)
		err = cmp.Or(err, tokenErr)
		return string(text)
	})
	return strings.TrimSuffix(strings.TrimSuffix(value, "\n"), "\r"), err
}

func (k keys) decryptToken(token string) ([]byte, error) {
	encoded := strings.TrimPrefix(strings.TrimPrefix(withoutSpace(token), "ENC["), "PKCS7,")
	if strings.Contains(encoded, ",") {
		return nil, errors.New("its method is not PKCS7, the only one that bridge reads; encrypt it with that, or the file with age")
	}
	encoded, closed := strings.CutSuffix(encoded, "]")
	der, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || !closed {
		return nil, errDamaged
	}
	key, err := k.eyaml()
	if err != nil {
		return nil, err
	}
	return openEnvelope(der, key)
}

// An envelope is as much of PKCS #7's EnvelopedData as names the recipients.
type envelope struct {
	Type    asn1.ObjectIdentifier
	Content struct {
		Version    int
		Recipients []struct {
			Version int
			ID      struct {
				Issuer asn1.RawValue
				Serial *big.Int
			}
		} `asn1:"set"`
	} `asn1:"explicit,tag:0"`
}

func openEnvelope(der []byte, key crypto.Decrypter) (text []byte, err error) {
	defer func() {
		if recover() != nil { // the library trusts the length of the content and of its padding
			text, err = nil, errDamaged
		}
	}()
	var header envelope
	message, err := pkcs7.Parse(der)
	_, headerErr := asn1.Unmarshal(der, &header)
	if err != nil || headerErr != nil {
		return nil, errDamaged
	}
	// The library needs a certificate only to pick the recipient. Trying each recipient in turn
	// means that the site does not have to configure one.
	for _, r := range header.Content.Recipients {
		if text, err := message.Decrypt(&x509.Certificate{RawIssuer: r.ID.Issuer.FullBytes, SerialNumber: r.ID.Serial}, key); err == nil {
			return text, nil
		}
	}
	return nil, errors.New("it is damaged, or not encrypted to secrets.eyaml_key; encrypt it again, to that key")
}
