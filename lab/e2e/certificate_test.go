//go:build lab

package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

const certificatePlay = `- hosts: all
  certificate:
    ca: internal
    key: /etc/pki/web/tls.key
    cert: /etc/pki/web/tls.crt
    ca_cert: /etc/pki/web/ca.crt
    crl: /etc/pki/web/ca.crl
`

// certificates returns "host status" for each certificate of the one CA.
func (s *site) certificates() (states []string) {
	s.t.Helper()
	var cas []struct {
		Certificates []struct{ Host, Status string }
	}
	must(s.t, json.Unmarshal(s.bridge(0, "ca", "list", "--json").stdout.Bytes(), &cas))
	for _, c := range cas[0].Certificates {
		states = append(states, c.Host+" "+c.Status)
	}
	return states
}

// verify checks a certificate in a.lab.test's /etc/pki/web against the CA and the CRL there.
func (s *site) verify(file string) string {
	return s.on("a.lab.test", "cd /etc/pki/web; openssl verify -crl_check -CAfile ca.crt -CRLfile ca.crl "+file+" 2>&1 || true")
}

func (s *site) altNames(host string) string {
	return s.on(host, "openssl x509 -in /etc/pki/web/tls.crt -noout -ext subjectAltName | tail -n 1")
}

func TestCertificatesFromIssueToRevocation(t *testing.T) {
	s := newSite(t, "a.lab.test", "b.lab.test")
	s.play(certificatePlay, "")
	contains(t, s.bridge(1, "run-all").output(), "bridge ca init internal")
	s.bridge(0, "ca", "init", "internal")

	ledger := s.read("state/ca/internal/ledger.json")
	s.bridge(0, "run-all", "--noop", "--json").statusSet("a.lab.test would-change", "b.lab.test would-change")
	equal(t, s.exists("a.lab.test", "/etc/pki/web"), false)
	equal(t, s.read("state/ca/internal/ledger.json"), ledger)

	// Two processes issue at once.
	a, b := s.start("kick", "a.lab.test", "--json"), s.start("run-all", "--limit", "b.lab.test", "--json")
	equal(t, a.exits(0).statuses("a.lab.test changed")[0].Changed, 4)
	b.exits(0).statuses("b.lab.test changed")
	equal(t, s.certificates(), []string{"a.lab.test current", "b.lab.test current"})
	equal(t, s.on("a.lab.test", "cd /etc/pki/web; stat -c '%n %a' $(ls -A)"), "ca.crl 644\nca.crt 644\ntls.crt 644\ntls.key 600")
	secret := s.on("a.lab.test", "sed -n 3p /etc/pki/web/tls.key")
	equal(t, holding(secret, s.path("state"), s.path("logs"), s.Host("a.lab.test").Path("/run")), nil)

	const tls = "cd /etc/pki/web; exec timeout 600 openssl %s -cert tls.crt -key tls.key -CAfile ca.crt -CRL ca.crl -crl_check -verify_return_error"
	address := s.Host("a.lab.test").Address
	var served buffer
	server := s.Host("a.lab.test").Command(fmt.Sprintf(tls, "s_server -accept 4433 -naccept 1 -www -Verify 1 -verify_hostname b.lab.test"))
	server.Stdout, server.Stderr = &served, &served
	must(t, server.Start())
	s.await("the TLS server", func() bool { return strings.Contains(served.String(), "ACCEPT") })
	page := s.on("b.lab.test", `printf 'GET / HTTP/1.0\r\n\r\n' | (`+fmt.Sprintf(tls, "s_client -ign_eof -verify_ip "+address+" -connect "+address+":4433")+")")
	contains(t, page, "Verification: OK", "Client certificate", "DNS:b.lab.test")
	must(t, server.Wait())

	const state = "cd /etc/pki/web; stat -c '%n %i %z' . *"
	before, ledger := s.on("a.lab.test", state), s.read("state/ca/internal/ledger.json")
	s.bridge(0, "run-all", "--json").statusSet("a.lab.test unchanged", "b.lab.test unchanged")
	equal(t, s.on("a.lab.test", state), before)
	equal(t, s.read("state/ca/internal/ledger.json"), ledger)

	// Revocation brings a new key, which takes the old one's owner and mode.
	s.on("a.lab.test", "cd /etc/pki/web; cp tls.crt old.crt; chown 1:2 tls.key; chmod 640 tls.key")
	equal(t, s.verify("old.crt"), "old.crt: OK")
	s.bridge(0, "ca", "revoke", "a.lab.test")
	s.bridge(0, "run-all", "--json").statusSet("a.lab.test changed", "b.lab.test changed")
	contains(t, s.verify("old.crt"), "certificate revoked", "verification failed")
	equal(t, s.verify("tls.crt"), "tls.crt: OK")
	equal(t, s.on("a.lab.test", "stat -c '%u:%g %a' /etc/pki/web/tls.key"), "1:2 640")
	equal(t, strings.Contains(s.on("a.lab.test", "cat /etc/pki/web/tls.key"), secret), false)
	equal(t, s.certificates(), []string{"a.lab.test revoked", "a.lab.test current", "b.lab.test current"})

	// New names keep the key.
	key := s.on("b.lab.test", "cat /etc/pki/web/tls.key")
	s.inventory("[all:vars]\ncert_ip=192.0.2.7")
	s.play(certificatePlay+`    names: ["*.{{ inventory_hostname }}"]`, "")
	equal(t, s.bridge(0, "kick", "b.lab.test", "--json").statuses("b.lab.test changed")[0].Changed, 1)
	equal(t, s.altNames("b.lab.test"), "DNS:b.lab.test, DNS:*.b.lab.test, IP Address:192.0.2.7")
	equal(t, s.on("b.lab.test", "cat /etc/pki/web/tls.key"), key)
}

func TestCertificateOnAnAwkwardHost(t *testing.T) {
	const host = "a.lab.test"
	s := newSite(t, host)
	s.play(certificatePlay, "")
	s.bridge(0, "ca", "init", "internal")
	refused := func(reason string) {
		t.Helper()
		contains(t, s.bridge(2, "run-all", "--json").statuses(host + " failed")[0].Reason, reason)
	}

	s.on(host, "mkdir -p /etc/pki /etc/elsewhere; ln -s /etc/elsewhere /etc/pki/web; chown -h nobody /etc/pki/web")
	refused("/etc/pki/web is a symlink")
	equal(t, s.on(host, "ls -A /etc/elsewhere"), "")

	// Root's own link to a folder is followed, and a link in a file's place is replaced.
	s.on(host, "chown -h root /etc/pki/web; echo precious >/etc/victim; cd /etc/elsewhere; for f in tls.key tls.crt ca.crt ca.crl; do ln -s /etc/victim $f; done")
	s.bridge(0, "run-all", "--json").statuses(host + " changed")
	equal(t, s.on(host, "cat /etc/victim; find /etc/elsewhere -type l"), "precious")
	equal(t, s.verify("tls.crt"), "tls.crt: OK")

	s.on(host, "echo scribble >/etc/pki/web/tls.key")
	refused("openssl cannot use /etc/pki/web/tls.key")
	s.on(host, "openssl genrsa -out /etc/pki/web/tls.key 1024")
	refused("this has 1024")

	// The host's own key is signed, and what its requests ask for is not.
	s.on(host, `openssl genrsa -out /etc/pki/web/tls.key 2048
printf '[req]\ndistinguished_name=dn\nreq_extensions=x\n[dn]\n[x]\nsubjectAltName=DNS:other.lab.test\nbasicConstraints=CA:TRUE\n' >/etc/ssl/openssl.cnf`)
	equal(t, s.bridge(0, "run-all", "--json").statuses(host + " changed")[0].Changed, 1)
	equal(t, s.altNames(host), "DNS:a.lab.test, IP Address:"+s.Host(host).Address)
	contains(t, s.on(host, "openssl x509 -in /etc/pki/web/tls.crt -noout -text"), "rsaEncryption", "CA:FALSE")

	// If the certificate cannot be written, the key is not replaced either.
	s.bridge(0, "ca", "revoke", host)
	s.play(strings.Replace(certificatePlay, "/etc/pki/web/tls.crt", "/etc/locked/tls.crt", 1), "")
	const files = "cd /etc/pki/web; sha256sum $(ls -A)"
	before := s.on(host, "mkdir /etc/locked; mount -t tmpfs -o ro none /etc/locked; "+files)
	refused("cannot write beside /etc/locked/tls.crt")
	equal(t, s.on(host, files), before)

	// Nothing is written in a stage that a local user has swapped for their own.
	s.play(certificatePlay, "")
	s.on(host, `cd /usr/bin; mv mktemp mktemp.real; cat >mktemp <<-'END'
		#!/bin/sh
		made=$(mktemp.real "$@") && echo "$made" || exit
		[ "$PWD" != /etc/elsewhere ] || chown nobody "$made"
		END
		chmod 755 mktemp`)
	refused("cannot write beside /etc/pki/web/")
	equal(t, s.on(host, files), before)
}

func TestCertificateAdoptsAnOpenSSLCA(t *testing.T) {
	const host = "a.lab.test"
	s := newSite(t, host)
	s.play(certificatePlay, "")
	s.write("old/ca.cnf", `[ca]
default_ca = d
[d]
database = index
certificate = ca.crt
private_key = ca.key
default_md = sha256
default_crl_days = 1
[req]
distinguished_name = dn
x509_extensions = x
[dn]
[x]
basicConstraints = CA:TRUE
subjectKeyIdentifier = none
authorityKeyIdentifier = none
`)
	script := exec.Command("sh", "-ec", `touch index
openssl req -config ca.cnf -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca.crt -subj /CN=old -days 30
for n in 1 2; do
	openssl req -new -key ca.key -subj /CN=h$n | openssl x509 -req -CA ca.crt -CAkey ca.key -set_serial $n -days 9 -out h$n.crt
done
openssl ca -config ca.cnf -revoke h1.crt
openssl ca -config ca.cnf -gencrl -out ca.crl
openssl pkey -in ca.key -aes128 -passout pass:secret -out locked.key`)
	script.Dir = s.path("old")
	if out, err := script.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	contains(t, s.bridge(1, "ca", "init", "internal", "--key", "old/locked.key", "--cert", "old/ca.crt").output(), "has a passphrase")
	s.bridge(0, "ca", "init", "internal", "--key", "old/ca.key", "--cert", "old/ca.crt", "--crl", "old/ca.crl")
	s.bridge(0, "ca", "revoke", "--cert", "old/h2.crt")
	s.bridge(0, "run-all", "--json").statuses(host + " changed")
	equal(t, s.verify("tls.crt"), "tls.crt: OK")
	for _, file := range []string{"h1.crt", "h2.crt"} {
		s.on(host, fmt.Sprintf("echo '%s' >/etc/pki/web/%s", s.read("old/"+file), file))
		contains(t, s.verify(file), "certificate revoked")
	}
}
