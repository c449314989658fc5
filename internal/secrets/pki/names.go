package pki

import (
	"crypto/x509"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

var dnsName = regexp.MustCompile(`^(\*\.)?([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}$`)

// Canonical returns DNS names and IP addresses in the form that a certificate
// holds them: in order, each once, and spelled one way.
func Canonical(names ...string) ([]string, error) {
	var canonical []string
	for _, written := range names {
		name := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(written)), ".")
		if ip, err := netip.ParseAddr(name); err == nil {
			name = ip.Unmap().WithZone("").String()
		} else if len(name) > 253 || !dnsName.MatchString(name) || strings.Trim(name, "0123456789.") == "" {
			return nil, fmt.Errorf("%q is neither a DNS name nor an IP address; correct it, writing an accented name in its xn-- form", written)
		}
		if !slices.Contains(canonical, name) {
			canonical = append(canonical, name)
		}
	}
	return canonical, nil
}

func namesOf(cert *x509.Certificate) []string {
	names := []string{}
	for _, name := range cert.DNSNames {
		names = append(names, strings.ToLower(name))
	}
	for _, ip := range cert.IPAddresses {
		names = append(names, ip.String())
	}
	return names
}

// setNames fills in a template from canonical names. The first is the subject.
func setNames(template *x509.Certificate, names []string) {
	const longestCommonName = 64
	template.Subject.CommonName = names[0]
	if len(names[0]) > longestCommonName {
		template.Subject.CommonName, _, _ = strings.Cut(names[0], ".")
	}
	for _, name := range names {
		if ip, err := netip.ParseAddr(name); err == nil {
			template.IPAddresses = append(template.IPAddresses, ip.AsSlice())
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
}
