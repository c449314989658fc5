package pki

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"math/big"
	"strings"
	"time"
)

// A CRL is a signed list of revoked certificates.
type CRL struct {
	Number  int64     `json:"number"`
	Expires time.Time `json:"expires"`
	PEM     string    `json:"pem"`
}

// Due reports whether the CRL should be signed again: it is past half its life,
// or is not valid yet, because the clock was wrong when it was signed.
func (ca *CA) Due(crl CRL, now time.Time) bool {
	left := crl.Expires.Sub(now)
	return left < crlLifetime/2 || left > crlLifetime+skew && now.After(ca.Cert.NotBefore)
}

// CRL returns the newest CRL.
func (ca *CA) CRL() (CRL, error) {
	l, err := ca.read()
	if err != nil {
		return CRL{}, err
	}
	return l.CRL, nil
}

// RefreshCRL signs the CRL again if it is due.
func (ca *CA) RefreshCRL(ctx context.Context, now time.Time) error {
	crl, err := ca.CRL()
	if err != nil || !ca.Due(crl, now) {
		return err
	}
	return ca.update(ctx, now, func(l *ledger) error {
		if !ca.Due(l.CRL, now) {
			return nil
		}
		return ca.signCRL(l, now)
	})
}

// Revoke revokes the certificate whose serial number is target, or every
// certificate of the host called target. It returns their records, those that
// were revoked already included.
func (ca *CA) Revoke(ctx context.Context, target string, now time.Time) ([]Record, error) {
	number := func(serial string) string { return strings.TrimLeft(strings.ReplaceAll(serial, ":", ""), "0") }
	return ca.revoke(ctx, now, nil, func(r Record) bool {
		// If several servers share a name, Host is a UUID, and the name is only in Names[0].
		named := r.Host != "" && len(r.Names) > 0 && strings.EqualFold(r.Names[0], target)
		return named || target != "" && strings.EqualFold(r.Host, target) || strings.EqualFold(number(r.Serial), number(target))
	})
}

// RevokeCertificate is like Revoke, for a certificate that may be missing from the ledger because
// it was signed before the CA was adopted.
func (ca *CA) RevokeCertificate(ctx context.Context, cert *x509.Certificate, now time.Time) ([]Record, error) {
	if !ca.signed(cert) {
		return nil, nil
	}
	return ca.revoke(ctx, now, cert, func(r Record) bool { return r.Serial == serialText(cert.SerialNumber) })
}

func (ca *CA) revoke(ctx context.Context, now time.Time, unlisted *x509.Certificate, match func(Record) bool) (matched []Record, err error) {
	err = ca.update(ctx, now, func(l *ledger) error {
		if unlisted != nil && l.index(unlisted) < 0 {
			l.Certificates = append(l.Certificates, recordOf(unlisted, Place{}))
		}
		changed := false
		for i, r := range l.Certificates {
			if !match(r) {
				continue
			}
			if r.Revoked.IsZero() {
				l.Certificates[i].Revoked, changed = now.UTC().Truncate(time.Second), true
			}
			matched = append(matched, l.Certificates[i])
		}
		if !changed {
			return nil
		}
		return ca.signCRL(l, now)
	})
	return matched, err
}

func (ca *CA) signCRL(l *ledger, now time.Time) error {
	signer, err := ca.key()
	if err != nil {
		return err
	}
	// The number is at least the Unix time, which keeps it above the numbers that an adopted CA
	// has used.
	crl := CRL{Number: max(l.CRL.Number+1, now.Unix()), Expires: now.Add(crlLifetime).UTC().Truncate(time.Second)}
	template := &x509.RevocationList{Number: big.NewInt(crl.Number), ThisUpdate: now.Add(-skew), NextUpdate: crl.Expires}
	for _, r := range l.Certificates {
		serial, ok := new(big.Int).SetString(r.Serial, 16)
		if ok && !r.Revoked.IsZero() {
			template.RevokedCertificateEntries = append(template.RevokedCertificateEntries, x509.RevocationListEntry{SerialNumber: serial, RevocationTime: r.Revoked})
		}
	}
	// A CA made with openssl often lacks these two extensions. Verifiers do not
	// mind, and crypto/x509 does.
	issuer := *ca.Cert
	issuer.KeyUsage |= x509.KeyUsageCRLSign
	if len(issuer.SubjectKeyId) == 0 {
		sum := sha256.Sum256(issuer.RawSubjectPublicKeyInfo)
		issuer.SubjectKeyId = sum[:20]
	}
	der, err := x509.CreateRevocationList(rand.Reader, template, &issuer, signer)
	if err != nil {
		return err
	}
	crl.PEM = string(encode("X509 CRL", der))
	l.CRL = crl
	return nil
}
