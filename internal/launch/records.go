package launch

import (
	"crypto/sha256"
	"fmt"
	"net/netip"

	"golang.org/x/crypto/ssh"

	"bridge/clouds"
)

// A Record is a DNS record for a new server.
type Record struct {
	Name  string `json:"name"`
	Type  string `json:"type"` // A, AAAA or SSHFP
	Value string `json:"value"`
}

// String returns the record as a line of a zone file.
func (r Record) String() string { return fmt.Sprintf("%s. IN %s %s", r.Name, r.Type, r.Value) }

// sshfpAlgorithms are IANA's numbers for the kinds of key.
var sshfpAlgorithms = map[string]int{
	ssh.KeyAlgoRSA: 1, ssh.KeyAlgoECDSA256: 3, ssh.KeyAlgoECDSA384: 3, ssh.KeyAlgoECDSA521: 3, ssh.KeyAlgoED25519: 4,
}

// records returns one address of each family, and a SHA-256 fingerprint of each key.
func records(name string, s clouds.Server, keys []ssh.PublicKey) []Record {
	// The address that bridge uses comes first, and any public one beats a private one.
	best := map[string]netip.Addr{}
	for _, text := range append([]string{s.Address}, s.Addresses...) {
		address, err := netip.ParseAddr(text)
		if err != nil || address.IsLinkLocalUnicast() {
			continue
		}
		kind := "AAAA"
		if address.Is4() {
			kind = "A"
		}
		old, ok := best[kind]
		if !ok || old.IsPrivate() && !address.IsPrivate() {
			best[kind] = address
		}
	}
	all := []Record{}
	for _, kind := range []string{"A", "AAAA"} {
		if address, ok := best[kind]; ok {
			all = append(all, Record{name, kind, address.String()})
		}
	}
	for _, key := range keys {
		if algorithm, ok := sshfpAlgorithms[key.Type()]; ok {
			all = append(all, Record{name, "SSHFP", fmt.Sprintf("%d 2 %x", algorithm, sha256.Sum256(key.Marshal()))})
		}
	}
	return all
}
