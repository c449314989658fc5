package pki

import (
	"fmt"
	"time"
)

// Expiring returns one line for each CA, current certificate and CRL that has
// expired or is near it. A certificate or a CRL is near it in the last third of
// its life, when a run should have replaced it already.
func Expiring(stateDir string, now time.Time) ([]string, error) {
	cas, err := openAll(stateDir)
	if err != nil {
		return nil, err
	}
	var lines []string
	for _, ca := range cas {
		more, err := ca.expiring(now)
		if err != nil {
			return nil, err
		}
		lines = append(lines, more...)
	}
	return lines, nil
}

func (ca *CA) expiring(now time.Time) (lines []string, _ error) {
	l, err := ca.read()
	if err != nil {
		return nil, err
	}
	warn := func(what string, end time.Time, remedy string) {
		verb := "expires"
		if now.After(end) {
			verb = "expired"
		}
		lines = append(lines, fmt.Sprintf("%s %s on %s; %s", what, verb, date(end), remedy))
	}
	crlNear := func(end time.Time) bool { return !end.IsZero() && inLastThird(end.Add(-crlLifetime), end, now) }
	if ca.Cert.NotAfter.Sub(now) < DefaultLifetime {
		warn("the CA "+ca.Name, ca.Cert.NotAfter, "make another with bridge ca init, and name it in the plays")
	}
	revocations := false
	for _, r := range l.Certificates {
		revocations = revocations || !r.Revoked.IsZero()
		if !r.Installed || !r.Revoked.IsZero() {
			continue
		}
		remedy := fmt.Sprintf("run its certificate play, or if it is out of use, bridge ca revoke %s %s", ca.Name, r.Serial)
		if inLastThird(r.Issued, r.Expires, now) {
			warn(fmt.Sprintf("the certificate %s on %s", r.Path, r.Host), r.Expires, remedy)
		} else if crlNear(r.CRLExpires) {
			warn(fmt.Sprintf("the CRL of %s on %s", ca.Name, r.Host), r.CRLExpires, remedy)
		}
	}
	if revocations && crlNear(l.CRL.Expires) {
		warn("the CRL "+ca.CRLFile(), l.CRL.Expires, "run a certificate play of this CA, which signs it again")
	}
	return lines, nil
}

func date(t time.Time) string { return t.UTC().Format(time.DateOnly) }
