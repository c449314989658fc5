package remote

import (
	"cmp"
	"crypto/rsa"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"

	"bridge/internal/remote/route"
)

// A trust holds what the known_hosts files say about one host.
type trust struct {
	*hostKeys
	route  *route.Route
	names  []string // host:port forms whose entries vouch for the host
	known  []knownhosts.PublicKey
	hasKey bool // the last of names has a key of its own, not just an authority
}

// trustOf looks a host up by name and, unless its name has keys of its own, by
// address. Addresses move between servers, so a key known for the address
// cannot overrule one known for the name.
func (c *Client) trustOf(r *route.Route) (*trust, error) {
	load := sync.OnceValues(func() (*hostKeys, error) { return loadHostKeys(r.Trust.Files, c.opts) })
	first, _ := c.hostKeys.LoadOrStore(strings.Join(r.Trust.Files, "\x00"), load)
	k, err := first.(func() (*hostKeys, error))()
	if err != nil {
		return nil, err
	}
	tr := &trust{hostKeys: k, route: r}
	if r.Trust.KeyAlias != "" {
		tr.hasKey = tr.lookUp("22", r.Trust.KeyAlias)
		return tr, nil
	}
	tr.hasKey = tr.lookUp(r.Port, r.Name, r.Alias, r.Address)
	// As in OpenSSH, a key on a line without the port is then accepted too, but a
	// different key on such a line does not count as a changed key.
	if !tr.hasKey && r.Port != "22" {
		tr.lookUp("22", r.Name, r.Alias, r.Address)
	}
	return tr, nil
}

// lookUp adds names, up to the first that has a key of its own, and reports whether one has.
func (tr *trust) lookUp(port string, hosts ...string) bool {
	for _, host := range slices.Compact(hosts) {
		if host == "" {
			continue
		}
		name := net.JoinHostPort(strings.ToLower(host), port)
		keys := tr.lookup(name)
		tr.names, tr.known = append(tr.names, name), append(tr.known, keys...)
		// If servers share the name, its key may be the other server's, so a different
		// key there does not count as a changed key.
		if host != tr.route.Alias && slices.ContainsFunc(keys, func(key knownhosts.PublicKey) bool { return !key.Cert }) {
			return true
		}
	}
	return false
}

// algorithms lists the kinds of key that are known first, as OpenSSH does.
func (tr *trust) algorithms() []string {
	all := []string{ssh.KeyAlgoED25519, ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
	var first, certs []string
	for _, key := range tr.known {
		switch {
		case key.Cert: // an authority of one type signs keys of any
			certs = []string{
				ssh.CertAlgoED25519v01, ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01,
				ssh.CertAlgoECDSA521v01, ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01,
			}
		case key.Type() == ssh.KeyAlgoRSA:
			first = append(first, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA)
		default:
			first = append(first, key.Type())
		}
	}
	if slices.Contains(tr.route.Trust.Algorithms, ssh.KeyAlgoRSA) {
		all = append(all, ssh.KeyAlgoRSA)
	}
	return slices.Concat(first, certs, all)
}

// ErrUnknownKey marks the key of a host for which known_hosts has no key at all.
var ErrUnknownKey = errors.New("unknown host key")

// check returns nil if a key is trusted for the host.
func (tr *trust) check(key ssh.PublicKey) error {
	bare, describe := bareKey(key), Fingerprint(key)
	known := func(name string, key ssh.PublicKey) error { return tr.db.HostKeyCallback()(name, &net.TCPAddr{}, key) }
	bits := rsaBits(bare)
	if bits > 0 && bits < tr.route.Trust.LeastRSA {
		return refusedf("its host key has %d bits, and RequiredRSASize is %d; give the host a new key", bits, tr.route.Trust.LeastRSA)
	}
	var err error
	for _, name := range tr.names {
		err = known(name, bare)
		if _, revoked := errors.AsType[*xknownhosts.RevokedError](err); revoked {
			return refusedf("its host key, %s, is revoked in %s; give the host a new key", describe, tr.file)
		}
		cert, ok := key.(*ssh.Certificate)
		if ok && err != nil {
			err = cmp.Or(tr.checkSignature(cert), known(name, key))
		}
		if err == nil || slices.ContainsFunc(tr.listed(name), sameKey(bare)) {
			return nil
		}
	}
	switch {
	case tr.hasKey:
		return refusedf("its host key has CHANGED to %s; if the server was rebuilt, run ssh-keygen -f %s -R %s and then bridge keyscan %s",
			describe, tr.file, knownhosts.Normalize(tr.names[len(tr.names)-1]), tr.route.Name)
	case key.Type() != bare.Type():
		return refusedf("its host certificate, for %s, is not valid (%v); sign the host's key again", describe, err)
	}
	return refusedf("%w %s; check it, then run bridge keyscan %s or add it to %s", ErrUnknownKey, describe, tr.route.Name, tr.file)
}

func (tr *trust) checkSignature(cert *ssh.Certificate) error {
	allowed := tr.route.Trust.Signatures
	if allowed != nil && !slices.Contains(allowed, cert.Signature.Format) {
		return fmt.Errorf("CASignatureAlgorithms does not allow %s", cert.Signature.Format)
	}
	return nil
}

// rsaBits returns the size of an RSA key, and 0 for any other.
func rsaBits(key ssh.PublicKey) int {
	if key, ok := key.(ssh.CryptoPublicKey); ok {
		if key, ok := key.CryptoPublicKey().(*rsa.PublicKey); ok {
			return key.N.BitLen()
		}
	}
	return 0
}

// verify is the ssh.HostKeyCallback.
func (tr *trust) verify(_ string, _ net.Addr, key ssh.PublicKey) error {
	err := tr.check(key)
	if errors.Is(err, ErrUnknownKey) && tr.route.Trust.AcceptNew {
		return tr.add(tr.names[0], key)
	}
	return err
}

func bareKey(key ssh.PublicKey) ssh.PublicKey {
	if cert, ok := key.(*ssh.Certificate); ok {
		return cert.Key
	}
	return key
}

// Fingerprint returns a key's type and hash, as ssh-keygen -l shows it.
func Fingerprint(key ssh.PublicKey) string {
	return bareKey(key).Type() + " " + ssh.FingerprintSHA256(bareKey(key))
}
