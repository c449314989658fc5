package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

var (
	start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	web   = Order{Place{"web1", "/etc/web.crt"}, []string{"web1", "192.0.2.1"}, DefaultLifetime}
)

func onDay(n int) time.Time { return start.Add(time.Duration(n) * day) }

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

func newCA(t *testing.T) (ca *CA, stateDir string) {
	stateDir = t.TempDir()
	return must(Init(stateDir, "internal", Existing{}, start)), stateDir
}

func newRequest() []byte {
	greedy := &x509.CertificateRequest{DNSNames: []string{"bank.test"}}
	return must(x509.CreateCertificateRequest(rand.Reader, greedy, must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))))
}

func newKey() *Key { return must(ParseRequest(newRequest())) }

// revokedSerials reads the CRL from its file.
func revokedSerials(ca *CA) (serials []string) {
	block, _ := pem.Decode(must(os.ReadFile(ca.CRLFile())))
	crl := must(x509.ParseRevocationList(block.Bytes))
	check(crl.CheckSignatureFrom(ca.Cert))
	for _, e := range crl.RevokedCertificateEntries {
		serials = append(serials, serialText(e.SerialNumber))
	}
	return serials
}

func TestOnlyTheOrderIsSigned(t *testing.T) {
	ca, _ := newCA(t)
	cert := must(ca.Issue(t.Context(), web, newKey(), start))
	if got := namesOf(cert); !slices.Equal(got, web.Names) || cert.IsCA {
		t.Errorf("got names %v and IsCA %v", got, cert.IsCA)
	}
	forged := newRequest()
	forged[len(forged)-1] ^= 1
	_, err := ParseRequest(forged)
	wantError(t, err, "verification failure")
}

func TestACRLFromTheFutureIsSignedAgain(t *testing.T) {
	ca, _ := newCA(t)
	for _, today := range []int{3000, 1, -9000} { // the last is before the CA was made, so it is not believed
		check(ca.RefreshCRL(t.Context(), onDay(today)))
	}
	if got := must(ca.CRL()).Expires; !got.Equal(onDay(91)) {
		t.Errorf("the CRL expires on %s", got)
	}
}

func TestJudge(t *testing.T) {
	ca, _ := newCA(t)
	namesake, _ := newCA(t)
	key, leaked := newKey(), newKey()
	cert, revoked := must(ca.Issue(t.Context(), web, key, start)), must(ca.Issue(t.Context(), web, leaked, start))
	must(ca.Revoke(t.Context(), serialText(revoked.SerialNumber), start))
	last := must(ca.Issue(t.Context(), web, key, onDay(3640)))
	for name, c := range map[string]struct {
		key    *Key
		cert   *x509.Certificate
		names  []string
		day    int
		reason string
		newKey bool
	}{
		"fresh":                    {key, cert, web.Names, 59, "", false},
		"names in another order":   {key, cert, []string{"192.0.2.1", "web1"}, 0, "", false},
		"old":                      {key, cert, web.Names, 61, "last third", false},
		"expired":                  {key, cert, web.Names, 100, "last third", false},
		"ending with its CA":       {key, last, web.Names, 3649, "", false},
		"signed by a fast clock":   {key, last, web.Names, 1, "not valid yet", false},
		"judged by a reset clock":  {key, cert, web.Names, -9000, "", false},
		"nothing":                  {nil, nil, web.Names, 0, "no certificate", true},
		"key gone":                 {nil, cert, web.Names, 0, "another key", true},
		"key replaced":             {newKey(), cert, web.Names, 0, "another key", false},
		"fewer names":              {key, cert, web.Names[:1], 0, "other names", false},
		"revoked":                  {leaked, revoked, web.Names, 0, "revoked", true},
		"revoked and then removed": {leaked, nil, web.Names, 0, "no certificate", true},
		"foreign":                  {key, must(namesake.Issue(t.Context(), web, key, start)), web.Names, 0, "another CA", false},
	} {
		got := must(ca.Judge(Order{Names: c.names}, c.key, c.cert, onDay(c.day)))
		if !strings.Contains(got.Reason, c.reason) || (got.Reason == "") != (c.reason == "") || got.NewKey != c.newKey {
			t.Errorf("%s: got %+v", name, got)
		}
	}
	_, err := ca.Issue(t.Context(), web, leaked, start)
	wantError(t, err, "revoked")
	_, err = ca.Judge(web, key, last, onDay(3651))
	wantError(t, err, "the CA internal expired")
}

func TestWritersLoseNothing(t *testing.T) {
	ca, stateDir := newCA(t)
	var wg sync.WaitGroup
	for i := range 12 {
		wg.Go(func() {
			own, o := must(Open(stateDir, "internal")), web // as another process would
			o.Host = fmt.Sprint("web", i)
			must(own.Issue(t.Context(), o, newKey(), start))
			if i%2 == 0 {
				must(own.Revoke(t.Context(), o.Host, start))
			}
		})
	}
	wg.Wait()
	if issued, revoked := len(must(ca.Records())), len(revokedSerials(ca)); issued != 12 || revoked != 6 {
		t.Errorf("%d issued and %d revoked, want 12 and 6", issued, revoked)
	}
}

func TestExpiring(t *testing.T) {
	ca, stateDir := newCA(t)
	expect := func(day int, want ...string) {
		t.Helper()
		if got := must(Expiring(stateDir, onDay(day))); !slices.EqualFunc(got, want, strings.HasPrefix) {
			t.Errorf("day %d: got %q, want %q", day, got, want)
		}
	}
	if got := must(Expiring(t.TempDir(), start)); got != nil {
		t.Errorf("got %q without a CA", got)
	}
	check(ca.Installed(t.Context(), web.Place, must(ca.Issue(t.Context(), web, newKey(), start)), time.Time{}, start))
	expect(59)
	expect(61, "the certificate /etc/web.crt on web1 expires on 2030-04-01")

	// A renewal counts once it is on the host.
	long := web
	long.Lifetime = 365 * day
	renewed := must(ca.Issue(t.Context(), long, newKey(), onDay(61)))
	expect(91, "the certificate /etc/web.crt on web1 expired on 2030-04-01")
	check(ca.RefreshCRL(t.Context(), onDay(91)))
	check(ca.Installed(t.Context(), web.Place, renewed, must(ca.CRL()).Expires, onDay(91)))
	expect(150)

	// So does a new CRL.
	check(ca.RefreshCRL(t.Context(), onDay(150)))
	expect(152, "the CRL of internal on web1 expires on 2030-07-01")

	must(ca.Revoke(t.Context(), "WEB1", onDay(152)))
	expect(153)
	expect(3600, "the CA internal expires on 2039-12-30", "the CRL "+ca.CRLFile()+" expired")
}

func TestCRLIsSignedAgainAtHalfItsLife(t *testing.T) {
	ca, _ := newCA(t)
	cert := must(ca.Issue(t.Context(), web, newKey(), start))
	must(ca.Revoke(t.Context(), "web1", start))
	first := must(ca.CRL())
	check(ca.RefreshCRL(t.Context(), onDay(44)))
	if must(ca.CRL()).PEM != first.PEM {
		t.Error("signed again too early")
	}
	check(ca.RefreshCRL(t.Context(), onDay(46)))
	if next := must(ca.CRL()); next.Number <= first.Number || !next.Expires.Equal(onDay(136)) {
		t.Errorf("got number %d until %s", next.Number, next.Expires)
	}
	if got := revokedSerials(ca); !slices.Equal(got, []string{serialText(cert.SerialNumber)}) {
		t.Errorf("the new CRL lists %v", got)
	}
}

func TestInit(t *testing.T) {
	ca, stateDir := newCA(t)
	other, _ := newCA(t)
	key := filepath.Join(ca.dir, keyFile)
	secret := must(os.ReadFile(key))
	if mode := must(os.Stat(key)).Mode(); mode != 0o600 {
		t.Errorf("the key has mode %s", mode)
	}
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "file.pem")
		check(os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	leaf := must(ca.Issue(t.Context(), web, newKey(), start))
	for want, c := range map[string]struct {
		name string
		from Existing
		day  int
	}{
		"never overwritten":      {"internal", Existing{}, 0},
		"cannot name a CA":       {"../x", Existing{}, 0},
		"is not the key":         {"x", Existing{Key: key, Cert: other.CertFile()}, 0},
		"no whole BEGIN CERTIFI": {"x", Existing{Key: ca.CertFile(), Cert: key}, 0},
		"lacks CA:TRUE":          {"x", Existing{Key: key, Cert: file(string(EncodeCertificates(leaf)))}, 0},
		"not a CRL of this CA":   {"x", Existing{key, ca.CertFile(), other.CRLFile()}, 0},
		"expired on":             {"x", Existing{Key: key, Cert: ca.CertFile()}, 4000},
	} {
		_, err := Init(stateDir, c.name, c.from, onDay(c.day))
		wantError(t, err, want)
	}
	if entries := must(os.ReadDir(filepath.Dir(ca.dir))); len(entries) != 1 || !slices.Equal(must(os.ReadFile(key)), secret) {
		t.Errorf("refusals left %v, or changed the key", entries)
	}

	// One file with both, as saved on Windows. What hosts receive has no key.
	must(ca.Revoke(t.Context(), "web1", start))
	both := file("\ufeff" + strings.ReplaceAll(string(secret)+string(ca.PEM), "\n", "\r\n"))
	adopted := must(Init(stateDir, "copy", Existing{both, both, ca.CRLFile()}, start))
	if !slices.Equal(adopted.PEM, ca.PEM) || !slices.Equal(revokedSerials(adopted), []string{serialText(leaf.SerialNumber)}) {
		t.Errorf("adopted %s with revocations %v", adopted.PEM, revokedSerials(adopted))
	}
}

func TestLedgerThatCannotBeReadIsLeftAlone(t *testing.T) {
	ca, _ := newCA(t)
	path := filepath.Join(ca.dir, ledgerFile)
	for text, want := range map[string]string{`{"format": 2}`: "upgrade bridge", `{"form`: "damaged", "": "damaged"} {
		check(os.WriteFile(path, []byte(text), 0o600))
		_, err := ca.Issue(t.Context(), web, newKey(), start)
		if wantError(t, err, want); string(must(os.ReadFile(path))) != text {
			t.Errorf("%s was overwritten", text)
		}
	}
	check(os.Remove(path))
	_, err := ca.CRL()
	wantError(t, err, "restore it")
}

func TestRevokeFindsAHostThatWentByItsUUID(t *testing.T) {
	ca, _ := newCA(t)
	twin, other := web, web
	twin.Host = "43d7e0a7-e2b6-43e4-8f9c-dcfce63eedb1"
	other.Host, other.Names = "proxy", []string{"proxy", "web1"}
	for _, o := range []Order{web, twin, other} {
		must(ca.Issue(t.Context(), o, newKey(), start))
	}
	if got := must(ca.Revoke(t.Context(), "web1", start)); len(got) != 2 || got[1].Host != twin.Host {
		t.Errorf("revoked %v, want those of web1 and its UUID", got)
	}
}
