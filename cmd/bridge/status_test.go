package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"bridge/internal/secrets/pki"
)

func TestStatusWarnsOfAnExpiringCertificate(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	config := filepath.Join(dir, "bridge.yaml")
	must(os.WriteFile(config, []byte("{playbooks: [play.yaml], state_dir: state, log_dir: logs}"), 0o600))
	must(os.WriteFile(filepath.Join(dir, "play.yaml"), []byte(`- {hosts: localhost, run: "true"}`), 0o600))
	expect := func(code int, want string, args ...string) {
		t.Helper()
		cmd := exec.Command("bridge", append(args, "--config", config)...)
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != code || !strings.Contains(string(out), want) {
			t.Fatalf("bridge %v: %v, want %d and %q in:\n%s", args, cmd.ProcessState, code, want, out)
		}
	}

	issued := time.Now().Add(-pki.DefaultLifetime + 72*time.Hour)
	ca, err := pki.Init(filepath.Join(dir, "state"), "internal", pki.Existing{}, issued)
	must(err)
	expect(0, "1 changed", "run-all")
	expect(0, "BRIDGE OK", "status", "--check")

	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(err)
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, private)
	must(err)
	key, err := pki.ParseRequest(request)
	must(err)
	order := pki.Order{Place: pki.Place{Host: "web1", Path: "/etc/web.crt"}, Names: []string{"web1"}, Lifetime: pki.DefaultLifetime}
	cert, err := ca.Issue(t.Context(), order, key, issued)
	must(err)
	must(ca.Installed(t.Context(), order.Place, cert, time.Time{}, issued))

	warning := "the certificate /etc/web.crt on web1 expires on " + cert.NotAfter.UTC().Format(time.DateOnly) + "; run its certificate play"
	expect(0, "warning: "+warning, "status")
	expect(1, "BRIDGE WARNING - "+warning, "status", "--check")
}
