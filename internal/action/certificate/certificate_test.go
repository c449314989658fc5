package certificate

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"bridge/internal/remote"
	"bridge/internal/secrets/pki"
	"bridge/inventory"
	"bridge/lab/contract"
	"bridge/playbooks"
	"bridge/runner"
)

// A fakeHost answers as host.sh does, and notes what it was asked to do.
type fakeHost struct {
	t       *testing.T
	action  *Action
	key     *ecdsa.PrivateKey
	files   map[string][]byte
	calls   []string
	failing string // the call that fails
}

func newFakeHost(t *testing.T) *fakeHost {
	ca, err := pki.Init(t.TempDir(), "internal", pki.Existing{}, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	return &fakeHost{t: t, files: map[string][]byte{}, action: &Action{
		CA: ca, Play: &playbooks.Certificate{Key: "/tls.key", Cert: "/tls.crt", CACert: "/ca.crt"},
		Recipient: func(h *inventory.Host) (*inventory.Host, error) { return h, nil },
	}}
}

func (h *fakeHost) reply(job remote.Job, output io.Writer) (remote.Exit, error) {
	call := job.Command[strings.LastIndexByte(job.Command, '\n')+1:]
	h.calls = append(h.calls, call)
	if job.Last || job.Unlocked {
		h.t.Errorf("%s does not keep the host for the next job", call)
	}
	if call == h.failing {
		fmt.Fprintln(output, "the disk is full")
		return remote.Exit{Code: 1}, nil
	}
	if call == "make_key" {
		h.key, _ = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	}
	for _, f := range job.Files {
		h.files[f.Name] = f.Data
	}
	var report []byte
	if h.key != nil {
		// The host asks for a name that is not its own.
		request, _ := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{DNSNames: []string{"bank.test"}}, h.key)
		report = fmt.Appendln(report, "request", base64.StdEncoding.EncodeToString(request))
	}
	if block, _ := pem.Decode(h.files["cert"]); block != nil {
		report = fmt.Appendln(report, "cert", base64.StdEncoding.EncodeToString(block.Bytes))
	}
	return remote.Exit{Report: fmt.Appendf(report, "ca_cert %x -\nend\n", sha256.Sum256(h.files["ca_cert"]))}, nil
}

// apply checks the status or the error, and the calls that led to it.
func (h *fakeHost) apply(want, calls string) {
	h.t.Helper()
	h.calls = nil
	result, err := h.action.Apply(h.t.Context(), &contract.Fake{Target: &inventory.Host{ID: "web1", Name: "web1.lab.test", Address: "10.0.0.5"}, Reply: h.reply})
	got := string(result.Status)
	if err != nil {
		got = err.Error()
	}
	if got != want || strings.Join(h.calls, ", ") != calls {
		h.t.Fatalf("got %q after %q, want %q after %q", got, h.calls, want, calls)
	}
}

func TestOnlyWhatDiffersIsInstalled(t *testing.T) {
	h := newFakeHost(t)
	h.action.Noop = true
	h.apply(string(runner.WouldChange), "inspect")
	h.action.Noop = false
	h.apply("changed", "inspect, make_key, install new-key")
	block, _ := pem.Decode(h.files["cert"])
	cert, err := x509.ParseCertificate(block.Bytes)
	if err != nil || fmt.Sprint(cert.DNSNames) != "[web1.lab.test]" || !h.key.PublicKey.Equal(cert.PublicKey) {
		t.Fatalf("the certificate is not for the host's own name and key: %+v, %v", cert, err)
	}
	h.apply("unchanged", "inspect")
	for _, lost := range []string{"ca_cert", "cert"} {
		delete(h.files, lost)
		h.apply("changed", "inspect, install")
		h.apply("unchanged", "inspect")
	}
}

func TestAJobThatFailsEndsTheTurn(t *testing.T) {
	calls := []string{"inspect", "make_key", "install new-key"}
	for i, call := range calls {
		h := newFakeHost(t)
		h.failing = call
		h.apply("the disk is full", strings.Join(calls[:i+1], ", "))
	}
}

func TestAReportThatStopsShortIsNoSuccess(t *testing.T) {
	s := &contract.Fake{Target: &inventory.Host{ID: "web1", Name: "web1", Address: "10.0.0.5"}}
	if _, err := newFakeHost(t).action.Apply(t.Context(), s); err == nil || len(s.Jobs) != 1 {
		t.Fatalf("got %v after %d jobs", err, len(s.Jobs))
	}
}
