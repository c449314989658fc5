package remote

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"bridge/internal/remote/route"
)

// chooseAlgorithms keeps a handshake to those that OpenSSH's configuration allows.
func chooseAlgorithms(config *ssh.ClientConfig, r *route.Route) (err error) {
	config.SetDefaults()
	// These two are slow, so they come last, for the sshd that has nothing else.
	config.KeyExchanges = append(config.KeyExchanges, ssh.KeyExchangeDH16SHA512, ssh.KeyExchangeDHGEXSHA256)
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
