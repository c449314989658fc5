package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
)

// Existing names the PEM files of a CA to adopt. CRL is optional.
type Existing struct{ Key, Cert, CRL string }

// Init makes a new CA or, if from is not zero, adopts a copy of an existing one. The CA appears
// whole or not at all, and never replaces another.
func Init(stateDir, name string, from Existing, now time.Time) (*CA, error) {
	dir, err := caDir(stateDir, name)
	if err != nil {
		return nil, err
	}
	var key crypto.Signer
	var chain []*x509.Certificate
	l := &ledger{}
	if from == (Existing{}) {
		key, chain, err = generate(name, now)
	} else {
		key, chain, err = adopt(from, l, now)
	}
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o750); err != nil {
		return nil, err
	}
	draft := &CA{Name: name, Cert: chain[0], PEM: EncodeCertificates(chain...), key: func() (crypto.Signer, error) { return key, nil }}
	if draft.dir, err = os.MkdirTemp(filepath.Dir(dir), ".new-"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(draft.dir)
	if err := draft.create(key, l, now); err != nil {
		return nil, err
	}
	if err := os.Rename(draft.dir, dir); errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("the CA %s exists in %s, and is never overwritten; choose another name", name, dir)
	} else if err != nil {
		return nil, err
	}
	return Open(stateDir, name)
}

func (ca *CA) create(key crypto.Signer, l *ledger, now time.Time) error {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return err
	}
	if err := ca.signCRL(l, now); err != nil {
		return err
	}
	return errors.Join(
		ca.write(keyFile, encode("PRIVATE KEY", der), 0o600),
		ca.write(certFile, ca.PEM, 0o640),
		ca.save(l),
		os.Chmod(ca.dir, 0o750),
	)
}

func (ca *CA) write(name string, data []byte, mode fs.FileMode) error {
	return renameio.WriteFile(filepath.Join(ca.dir, name), data, mode, renameio.WithTempDir(ca.dir), renameio.WithStaticPermissions(mode))
}

func generate(name string, now time.Time) (crypto.Signer, []*x509.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{Organization: []string{"bridge CA"}, CommonName: name},
		NotBefore: now.Add(-skew), NotAfter: now.Add(caLifetime),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, nil, err
	}
	chain, err := x509.ParseCertificates(der)
	return key, chain, err
}

// adopt reads an existing CA, and puts its revocations in l.
func adopt(from Existing, l *ledger, now time.Time) (crypto.Signer, []*x509.Certificate, error) {
	chain, err := ReadCertificates(from.Cert)
	if err != nil {
		return nil, nil, err
	}
	cert := chain[0]
	switch usage := x509.KeyUsageCertSign | x509.KeyUsageCRLSign; {
	case !cert.IsCA:
		return nil, nil, fmt.Errorf("%s is not a CA's certificate, since it lacks CA:TRUE; name the CA's own, first in the file", from.Cert)
	case cert.KeyUsage != 0 && cert.KeyUsage&usage != usage:
		return nil, nil, fmt.Errorf("%s may not sign both certificates and CRLs; reissue it with keyCertSign and cRLSign", from.Cert)
	case now.After(cert.NotAfter):
		return nil, nil, fmt.Errorf("%s expired on %s; renew it, or make a new CA", from.Cert, date(cert.NotAfter))
	}
	key, err := readKey(from.Key, cert)
	if err != nil || from.CRL == "" {
		return key, chain, err
	}
	blocks, err := readBlocks(from.CRL, "X509 CRL")
	if err != nil {
		return nil, nil, err
	}
	// ParseDERCRL is deprecated, but ParseRevocationList cannot read version 1, which openssl ca
	// writes by default.
	crl, err := x509.ParseDERCRL(blocks[0].Bytes) //nolint:staticcheck // see above
	if err == nil {
		err = cert.CheckCRLSignature(crl) //nolint:staticcheck // it goes with ParseDERCRL
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s is not a CRL of this CA (%w); name the one that it signed", from.CRL, err)
	}
	for _, e := range crl.TBSCertList.RevokedCertificates {
		// A CRL does not say when a certificate expires, and none outlives its CA.
		l.Certificates = append(l.Certificates, Record{Serial: serialText(e.SerialNumber), Names: []string{}, Expires: cert.NotAfter, Revoked: e.RevocationTime})
	}
	return key, chain, nil
}
