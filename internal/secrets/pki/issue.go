package pki

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"
)

// A Place is where a certificate belongs.
type Place struct{ Host, Path string }

// An Order is the certificate that the bastion wants a host to have.
type Order struct {
	Place
	Names    []string // from Canonical, the host's own first
	Lifetime time.Duration
}

// A Key is a public key whose holder has proved that it has the private one.
type Key struct {
	public any
	info   []byte // as a certificate holds it
}

// ParseRequest returns the key of a certificate request in DER form. Whatever
// else the request asks for is dropped here.
func ParseRequest(der []byte) (*Key, error) {
	request, err := x509.ParseCertificateRequest(der)
	if err != nil {
		return nil, err
	}
	key, ok := request.PublicKey.(*rsa.PublicKey)
	if ok && (key.N.BitLen() < 2048 || key.N.BitLen() > 16384) {
		return nil, fmt.Errorf("an RSA key must have 2048 to 16384 bits, and this has %d", key.N.BitLen())
	}
	if err := request.CheckSignature(); err != nil {
		return nil, err
	}
	return &Key{request.PublicKey, request.RawSubjectPublicKeyInfo}, nil
}

// A Verdict says what a host needs. The zero Verdict means that it needs nothing.
type Verdict struct {
	Reason string // why it needs a certificate
	NewKey bool   // whether it needs a new key too
}

// Judge compares a host's key and certificate, either of which may be nil, with an order.
func (ca *CA) Judge(o Order, key *Key, cert *x509.Certificate, now time.Time) (Verdict, error) {
	if now.After(ca.Cert.NotAfter) {
		return Verdict{}, fmt.Errorf("the CA %s expired on %s; make another with bridge ca init, and name it in the play", ca.Name, date(ca.Cert.NotAfter))
	}
	l, err := ca.read()
	if err != nil {
		return Verdict{}, err
	}
	// A certificate may have been revoked because its key got out.
	v := Verdict{NewKey: key == nil || l.keyRevoked(key)}
	switch {
	case cert == nil:
		v.Reason = "there was no certificate"
	case !ca.signed(cert):
		v.Reason = "the certificate was from another CA"
	case l.revoked(cert):
		v.Reason, v.NewKey = "the certificate was revoked", true
	case key == nil || !bytes.Equal(key.info, cert.RawSubjectPublicKeyInfo):
		v.Reason = "the certificate was for another key"
	case !slices.Equal(slices.Sorted(slices.Values(namesOf(cert))), slices.Sorted(slices.Values(o.Names))):
		v.Reason = "the certificate had other names"
	case now.Before(cert.NotBefore) && now.After(ca.Cert.NotBefore): // if now is before the CA was made, it is today's clock that is wrong
		v.Reason = "the certificate was not valid yet, so the clock was wrong when it was signed"
	case inLastThird(cert.NotBefore, cert.NotAfter, now) && cert.NotAfter.Before(ca.Cert.NotAfter): // renewing gains nothing if it already ends with the CA
		v.Reason = "the certificate was in the last third of its life"
	default:
		return Verdict{}, nil
	}
	return v, nil
}

// signed reports whether cert is one of the CA's.
func (ca *CA) signed(cert *x509.Certificate) bool {
	return bytes.Equal(cert.RawIssuer, ca.Cert.RawSubject) && cert.CheckSignatureFrom(ca.Cert) == nil
}

func (l *ledger) revoked(cert *x509.Certificate) bool {
	i := l.index(cert)
	return i >= 0 && !l.Certificates[i].Revoked.IsZero()
}

// keyRevoked reports whether a certificate for key has been revoked.
func (l *ledger) keyRevoked(key *Key) bool {
	sum := fingerprint(key.info)
	return slices.ContainsFunc(l.Certificates, func(r Record) bool { return r.Key == sum && !r.Revoked.IsZero() })
}

// Issue signs a certificate for servers and clients, which ends no later than
// the CA. It is in the ledger, and so can be revoked, before it is returned.
func (ca *CA) Issue(ctx context.Context, o Order, key *Key, now time.Time) (*x509.Certificate, error) {
	signer, err := ca.key()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		NotBefore: now.Add(-skew), NotAfter: now.Add(o.Lifetime), BasicConstraintsValid: true,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	if template.NotAfter.After(ca.Cert.NotAfter) {
		template.NotAfter = ca.Cert.NotAfter
	}
	if _, ok := key.public.(*rsa.PublicKey); ok {
		template.KeyUsage |= x509.KeyUsageKeyEncipherment
	}
	setNames(template, o.Names)
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Cert, key.public, signer)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	err = ca.update(ctx, now, func(l *ledger) error {
		if l.keyRevoked(key) {
			return errors.New("a certificate for this key has just been revoked; run again to make a new key")
		}
		l.Certificates = append(l.Certificates, recordOf(cert, o.Place))
		return nil
	})
	if err != nil {
		return nil, err
	}
	return cert, nil
}

// Installed records that a host holds one of the CA's certificates, and the CRL that ends at
// crlExpires unless that is zero. The certificate that it replaces counts as current until this
// call.
func (ca *CA) Installed(ctx context.Context, at Place, cert *x509.Certificate, crlExpires, now time.Time) error {
	l, err := ca.read()
	if err != nil {
		return err
	}
	if i := l.index(cert); i >= 0 {
		r := l.Certificates[i]
		// A copy of a certificate elsewhere must not take over its record.
		if (Place{r.Host, r.Path}) != at || r.Installed && r.CRLExpires.Equal(crlExpires) {
			return nil
		}
	}
	return ca.update(ctx, now, func(l *ledger) error {
		if l.index(cert) < 0 { // signed before the CA was adopted
			l.Certificates = append(l.Certificates, recordOf(cert, at))
		}
		for i, r := range l.Certificates {
			if (Place{r.Host, r.Path}) == at {
				l.Certificates[i].Installed, l.Certificates[i].CRLExpires = false, time.Time{}
			}
		}
		r := &l.Certificates[l.index(cert)]
		r.Installed, r.CRLExpires = true, crlExpires
		return nil
	})
}
