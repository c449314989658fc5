package remote

import (
	"errors"
	"net"
	"slices"
	"strings"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"
)

// A trust is what is known of one host's key.
type trust struct {
	*hostKeys
	target target
	names  []string // host:port forms whose entries vouch for the host
	known  []knownhosts.PublicKey
	pinned bool // the last of names has a key of its own, not just an authority
}

// of looks a host up by name and, unless its name has keys of its own, by
// address. Addresses move between servers, so a key known for the address
// cannot overrule one known for the name.
func (k *hostKeys) of(t target) *trust {
	tr := &trust{hostKeys: k, target: t}
	for _, host := range slices.Compact([]string{t.name, t.alias, t.address}) {
		if host == "" || tr.pinned {
			continue
		}
		name := net.JoinHostPort(strings.ToLower(host), t.port)
		keys := k.lookup(name)
		tr.names, tr.known = append(tr.names, name), append(tr.known, keys...)
		// A shared name's key may be the other server's, so it contradicts nothing.
		tr.pinned = host != t.alias && slices.ContainsFunc(keys, func(key knownhosts.PublicKey) bool { return !key.Cert })
	}
	return tr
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
	return slices.Concat(first, certs, all)
}

// ErrUnknownKey marks a key that nothing vouches for and nothing contradicts.
var ErrUnknownKey = errors.New("unknown host key")

// check returns nil if a key is trusted for the host.
func (tr *trust) check(key ssh.PublicKey) error {
	bare, describe := bareKey(key), Fingerprint(key)
	known := func(name string, key ssh.PublicKey) error { return tr.db.HostKeyCallback()(name, &net.TCPAddr{}, key) }
	var err error
	for _, name := range tr.names {
		err = known(name, bare)
		if _, revoked := errors.AsType[*xknownhosts.RevokedError](err); revoked {
			return refusedf("its host key, %s, is revoked in %s; give the host a new key", describe, tr.file)
		}
		if err != nil && key.Type() != bare.Type() {
			err = known(name, key)
		}
		if err == nil || slices.ContainsFunc(tr.listed(name), sameKey(bare)) {
			return nil
		}
	}
	switch {
	case tr.pinned:
		return refusedf("its host key has CHANGED to %s; if the server was rebuilt, run ssh-keygen -f %s -R %s and then bridge keyscan %s",
			describe, tr.file, knownhosts.Normalize(tr.names[len(tr.names)-1]), tr.target.name)
	case key.Type() != bare.Type():
		return refusedf("its host certificate, for %s, is not valid (%v); sign the host's key again", describe, err)
	}
	return refusedf("%w %s; check it, then run bridge keyscan %s or add it to %s", ErrUnknownKey, describe, tr.target.name, tr.file)
}

// verify is the ssh.HostKeyCallback.
func (tr *trust) verify(_ string, _ net.Addr, key ssh.PublicKey) error {
	err := tr.check(key)
	if errors.Is(err, ErrUnknownKey) && tr.target.acceptNew {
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
