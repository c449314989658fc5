package certificate

import (
	"context"
	"crypto/sha256"
	"crypto/x509"
	_ "embed"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"bridge/internal/action"
	"bridge/internal/remote"
	"bridge/internal/secrets/pki"
	"bridge/internal/text/lines"
)

//go:embed host.sh
var hostScript string

// paths are where one host keeps its files.
type paths struct{ key, cert, caCert, crl string }

// A report is what host.sh said, by name. Nothing in it is trusted.
type report map[string]string

// call runs one of the functions of host.sh.
func (p paths) call(ctx context.Context, s remote.Session, function string, files ...remote.File) (report, error) {
	q := shellescape.Quote
	var tail lines.Tail
	exit, err := s.Run(ctx, remote.Job{
		Command: fmt.Sprintf("key=%s cert=%s ca_cert=%s crl=%s\n%s\n%s\n%s",
			q(p.key), q(p.cert), q(p.caCert), q(p.crl), action.PlaceScript, hostScript, function),
		Files: files, Output: &tail,
	})
	if err != nil {
		return nil, err
	}
	r := report{}
	for line := range strings.Lines(string(exit.Report)) {
		if words := append(strings.Fields(line), ""); len(words) > 1 {
			r[words[0]] = words[1]
		}
	}
	_, whole := r["end"]
	if whole && exit.Code == 0 {
		return r, nil
	} else if tail.Last() != "" {
		return nil, errors.New(tail.Last())
	}
	return nil, fmt.Errorf("the host's script stopped with status %d and no message; see whether /run is full", exit.Code)
}

// key returns the public half of the host's key, which is at path.
func (r report) key(path string) (*pki.Key, error) {
	der, _ := base64.StdEncoding.DecodeString(r["request"]) // a damaged one will not parse
	key, err := pki.ParseRequest(der)
	if err != nil {
		return nil, fmt.Errorf("cannot sign %s: %w; move it away to have a new key made", path, err)
	}
	return key, nil
}

// certificate returns nil unless the host has one that can be read.
func (r report) certificate() *x509.Certificate {
	der, _ := base64.StdEncoding.DecodeString(r["cert"])
	cert, _ := x509.ParseCertificate(der)
	return cert
}

// has reports whether the host's copy of a file is the same.
func (r report) has(f remote.File) bool {
	sum := sha256.Sum256(f.Data)
	return r[f.Name] == hex.EncodeToString(sum[:])
}
