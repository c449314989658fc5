// Package pki keeps the bastion's certificate authorities. Each is a folder,
// STATE_DIR/ca/NAME, with its key, its certificate, its CRL and a ledger of what
// it has signed. Any number of goroutines and processes may use one at once.
package pki

import (
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	"bridge/internal/text/suggest"
)

// The files of a CA.
const (
	keyFile    = "ca.key"
	certFile   = "ca.crt"
	crlFile    = "ca.crl"
	ledgerFile = "ledger.json"
	lockFile   = "lock"
)

const (
	day = 24 * time.Hour

	// DefaultLifetime is that of a host's certificate.
	DefaultLifetime = 90 * day
	caLifetime      = 3650 * day
	crlLifetime     = 90 * day

	// skew backdates what is signed, for hosts whose clocks are behind.
	skew = 5 * time.Minute
)

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)

// A CA is one certificate authority.
type CA struct {
	Name string
	Cert *x509.Certificate
	// PEM is Cert, followed by any issuers that it was adopted with.
	PEM []byte

	dir string
	key func() (crypto.Signer, error) // reads the private key, which only signing needs

	writing sync.Mutex // spares goroutines from polling the lock file
	reading sync.Mutex // guards the next two
	text    []byte
	parsed  *ledger
}

func caDir(stateDir, name string) (string, error) {
	if !validName.MatchString(name) {
		return "", fmt.Errorf("%q cannot name a CA; use up to 64 letters, digits, dots, dashes and underscores", name)
	}
	return filepath.Join(stateDir, "ca", name), nil
}

// Open returns the CA called name.
func Open(stateDir, name string) (*CA, error) {
	dir, err := caDir(stateDir, name)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		known, _ := Names(stateDir) // only for the hint
		return nil, fmt.Errorf("there is no CA called %s; %s", name, suggest.Or(name, known, "make it with bridge ca init "+name))
	}
	chain, err := ReadCertificates(filepath.Join(dir, certFile))
	if err != nil {
		return nil, err
	}
	return &CA{
		Name: name, Cert: chain[0], PEM: EncodeCertificates(chain...), dir: dir,
		key: sync.OnceValues(func() (crypto.Signer, error) { return readKey(filepath.Join(dir, keyFile), chain[0]) }),
	}, nil
}

// Names returns the names of the CAs, sorted.
func Names(stateDir string) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(stateDir, "ca"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, e := range entries {
		if !e.Type().IsRegular() && validName.MatchString(e.Name()) {
			names = append(names, e.Name())
		}
	}
	return names, nil
}

// openAll returns every CA, in order of name.
func openAll(stateDir string) ([]*CA, error) {
	names, err := Names(stateDir)
	cas := make([]*CA, len(names))
	for i, name := range names {
		if cas[i], err = Open(stateDir, name); err != nil {
			return nil, err
		}
	}
	return cas, err
}

// CertFile returns where the CA's certificate is on the bastion.
func (ca *CA) CertFile() string { return filepath.Join(ca.dir, certFile) }

// CRLFile returns where the CA's CRL is on the bastion.
func (ca *CA) CRLFile() string { return filepath.Join(ca.dir, crlFile) }

// inLastThird reports whether now is in the last third of a period, or after its end.
func inLastThird(start, end, now time.Time) bool { return end.Sub(now) < end.Sub(start)/3 }
