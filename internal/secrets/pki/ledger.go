package pki

import (
	"bytes"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"bridge/internal/system/store"
)

// A Record is what a CA remembers about one certificate.
type Record struct {
	Serial  string    `json:"serial"`
	Host    string    `json:"host"`
	Path    string    `json:"path"` // of the certificate, on the host
	Names   []string  `json:"names"`
	Key     string    `json:"key_sha256"`
	Issued  time.Time `json:"issued,omitzero"`
	Expires time.Time `json:"expires"`
	Revoked time.Time `json:"revoked,omitzero"`
	// Installed is set on the certificate that was last seen at Host and Path.
	Installed bool `json:"installed"`
	// CRLExpires is the end of the CRL that was last seen beside it, if any.
	CRLExpires time.Time `json:"crl_expires,omitzero"`
}

// Status returns revoked, expired, current, or unused for a certificate that
// has been replaced or never reached its host.
func (r Record) Status(now time.Time) string {
	switch {
	case !r.Revoked.IsZero():
		return "revoked"
	case now.After(r.Expires):
		return "expired"
	case r.Installed:
		return "current"
	}
	return "unused"
}

func recordOf(cert *x509.Certificate, at Place) Record {
	return Record{
		Serial: serialText(cert.SerialNumber), Host: at.Host, Path: at.Path, Names: namesOf(cert),
		Key: fingerprint(cert.RawSubjectPublicKeyInfo), Issued: cert.NotBefore, Expires: cert.NotAfter,
	}
}

// A ledger holds the CRL beside the records, so that one write commits both.
type ledger struct {
	store.Versioned
	Certificates []Record `json:"certificates"`
	CRL          CRL      `json:"crl"`
}

// index returns where cert is among the records, or -1.
func (l *ledger) index(cert *x509.Certificate) int {
	serial := serialText(cert.SerialNumber)
	return slices.IndexFunc(l.Certificates, func(r Record) bool { return r.Serial == serial })
}

// Records returns what the CA has signed, oldest first.
func (ca *CA) Records() ([]Record, error) {
	l, err := ca.read()
	if err != nil {
		return nil, err
	}
	return slices.Clone(l.Certificates), nil
}

// read returns the ledger as it is now, which callers must not change. Every
// host of a play asks for it, so it is parsed only when it differs.
func (ca *CA) read() (*ledger, error) {
	ca.reading.Lock()
	defer ca.reading.Unlock()
	path := filepath.Join(ca.dir, ledgerFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is gone, and with it what was revoked; restore it, or adopt the CA's key, certificate and CRL under a new name", path)
	} else if err != nil {
		return nil, err
	}
	if ca.parsed == nil || !bytes.Equal(text, ca.text) {
		l := &ledger{}
		if err := store.Decode(path, text, l); err != nil {
			return nil, err
		}
		ca.text, ca.parsed = text, l
	}
	return ca.parsed, nil
}

// update changes the ledger, shutting out other goroutines and processes.
func (ca *CA) update(ctx context.Context, now time.Time, change func(*ledger) error) error {
	ca.writing.Lock()
	defer ca.writing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	lock := flock.New(filepath.Join(ca.dir, lockFile))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return fmt.Errorf("cannot lock %s: %w; run as the owner of state_dir, and look for a stuck bridge", lock.Path(), err)
	}
	defer lock.Close()
	current, err := ca.read()
	if err != nil {
		return err
	}
	l := *current
	l.Certificates = slices.DeleteFunc(slices.Clone(l.Certificates), func(r Record) bool {
		return !r.Installed && r.Revoked.IsZero() && now.After(r.Expires.Add(DefaultLifetime)) // it expired long ago, and no host has it
	})
	if err := change(&l); err != nil {
		return err
	}
	return ca.save(&l)
}

func (ca *CA) save(l *ledger) error {
	if err := store.Write(filepath.Join(ca.dir, ledgerFile), l); err != nil {
		return err
	}
	old, err := os.ReadFile(ca.CRLFile())
	if err == nil && string(old) == l.CRL.PEM {
		return nil
	}
	return ca.write(crlFile, []byte(l.CRL.PEM), 0o640)
}
