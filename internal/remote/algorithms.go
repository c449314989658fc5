package remote

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"bridge/internal/remote/route"
)

// keyExchanges has the curves in OpenSSH's order. The library's own begins with P-384, which costs
// both ends several times as much. The last two are slow, and are for the sshd that has nothing else.
var keyExchanges = []string{
	ssh.KeyExchangeMLKEM768X25519, ssh.KeyExchangeCurve25519, ssh.KeyExchangeECDHP256, ssh.KeyExchangeECDHP384, ssh.KeyExchangeECDHP521,
	ssh.KeyExchangeDH14SHA256, ssh.InsecureKeyExchangeDH14SHA1, ssh.KeyExchangeDH16SHA512, ssh.KeyExchangeDHGEXSHA256,
}

// chooseAlgorithms keeps a handshake to those that OpenSSH's configuration allows.
func chooseAlgorithms(config *ssh.ClientConfig, r *route.Route) (err error) {
	config.KeyExchanges = keyExchanges
	config.SetDefaults()
	old := ssh.InsecureAlgorithms()
	narrow := func(option string, usual, ifAllowed, allowed []string) []string {
		if allowed == nil {
			return usual
		}
		kept := slices.DeleteFunc(slices.Concat(usual, ifAllowed), func(name string) bool { return !slices.Contains(allowed, name) })
		if len(kept) == 0 {
			err = cmp.Or(err, refusedf("bridge has none of the %s that OpenSSH's configuration allows it (%s); add %s", option, strings.Join(allowed, ", "), usual[0]))
		}
		return kept
	}
	config.KeyExchanges = narrow("KexAlgorithms", config.KeyExchanges, old.KeyExchanges, r.KeyExchanges)
	config.Ciphers = narrow("Ciphers", config.Ciphers, old.Ciphers, r.Ciphers)
	config.MACs = narrow("MACs", config.MACs, old.MACs, r.MACs)
	config.HostKeyAlgorithms = narrow("HostKeyAlgorithms", config.HostKeyAlgorithms, nil, r.Trust.Algorithms)
	return err
}
