// Package certificate is the engine that gives a host a key of its own making,
// and a certificate for it from one of the bastion's CAs.
//
// One job inspects the host, and usually that is all. If a key is needed a
// second job makes it, and if anything differs a last one installs it.
package certificate

import (
	"context"
	"crypto/x509"
	"fmt"
	"strings"
	"time"

	"bridge/internal/action"
	"bridge/internal/remote"
	"bridge/internal/secrets/pki"
	"bridge/internal/site"
	"bridge/playbooks"
	"bridge/runner"
)

// An Action carries out one certificate play.
type Action struct {
	action.Settings
	Play      *playbooks.Certificate
	CA        *pki.CA
	Recipient site.Recipient
}

// A plan is what one host has, and what it needs.
type plan struct {
	paths
	pki.Verdict
	order pki.Order

	hostKey    *pki.Key          // nil if there is none
	hostCert   *x509.Certificate // likewise
	crlExpires time.Time         // zero if the play has no crl
	files      []remote.File     // to install
	changes    []runner.Resource
}

// Apply brings a host's key, certificate, CA certificate and CRL up to date.
func (a *Action) Apply(ctx context.Context, s action.Session) (runner.Result, error) {
	p, err := a.inspect(ctx, s)
	if err != nil {
		return runner.Result{}, err
	}
	status := runner.WouldChange
	if !a.Noop {
		if err := a.install(ctx, s, p); err != nil {
			return runner.Result{}, err
		}
		status = runner.Changed
	}
	result := runner.Result{Status: runner.Unchanged}
	for _, change := range p.changes {
		change.Status, result.Status = status, status
		result.Add(change)
		fmt.Fprintf(s.Log(), "%s: %s: %s\n", status, change.Name, change.Message)
	}
	return result, nil
}

func (a *Action) inspect(ctx context.Context, s remote.Session) (*plan, error) {
	h, err := a.Recipient(s.Host())
	if err != nil {
		return nil, err
	}
	p := &plan{}
	if p.order, p.paths, err = a.order(h); err != nil {
		return nil, err
	}
	found, err := p.call(ctx, s, "inspect")
	if err != nil {
		return nil, err
	}
	p.hostCert = found.certificate()
	if found["request"] != "" {
		if p.hostKey, err = found.key(p.key); err != nil {
			return nil, err
		}
	}
	if p.Verdict, err = a.CA.Judge(p.order, p.hostKey, p.hostCert, time.Now()); err != nil {
		return nil, err
	}
	if p.NewKey {
		p.change(p.key, "a new key, made on the host")
	}
	if p.Reason != "" {
		p.change(p.cert, fmt.Sprintf("for %s, since %s", strings.Join(p.order.Names, ", "), p.Reason))
	}
	file := (remote.File{Name: "ca_cert", Data: a.CA.PEM})
	if p.caCert != "" && !found.has(file) {
		p.change(p.caCert, "the certificate of the CA "+a.CA.Name, file)
	}
	if p.crl == "" {
		return p, nil
	}
	crl, err := a.CA.CRL()
	if err != nil {
		return nil, err
	}
	p.crlExpires = crl.Expires
	crlFile := remote.File{Name: "crl", Data: []byte(crl.PEM)}
	// Only a dry run can find a CRL that is due, since a real run has already signed a new one.
	if !found.has(crlFile) || a.Noop && a.CA.Due(crl, time.Now()) {
		p.change(p.crl, "the newest CRL of the CA "+a.CA.Name, crlFile)
	}
	return p, nil
}

func (p *plan) change(path, message string, files ...remote.File) {
	p.changes = append(p.changes, runner.Resource{Name: path, Message: message})
	p.files = append(p.files, files...)
}

// install carries out a plan, and tells the CA what the host then holds.
func (a *Action) install(ctx context.Context, s remote.Session, p *plan) (err error) {
	function := "install"
	if p.NewKey {
		made, err := p.call(ctx, s, "make_key")
		if err != nil {
			return err
		}
		if p.hostKey, err = made.key(p.key); err != nil {
			return err
		}
		function = "install new-key"
	}
	if p.Reason != "" {
		if p.hostCert, err = a.CA.Issue(ctx, p.order, p.hostKey, time.Now()); err != nil {
			return err
		}
		p.files = append(p.files, remote.File{Name: "cert", Data: pki.EncodeCertificates(p.hostCert)})
	}
	if len(p.files) > 0 {
		if _, err := p.call(ctx, s, function, p.files...); err != nil {
			return err
		}
	}
	return a.CA.Installed(ctx, p.order.Place, p.hostCert, p.crlExpires, time.Now())
}
