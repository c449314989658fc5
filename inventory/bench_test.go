package inventory

import (
	"fmt"
	"strings"
	"testing"
)

// largeSite has 10,000 hosts under 100 glob groups.
func largeSite(b *testing.B) *testSite {
	var hosts, rules strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&hosts, "    role%02d-%05d.example.org:\n      ansible_host: 127.1.%d.%d\n", i%100, i/100, i>>8, i&255)
	}
	for i := range 100 {
		fmt.Fprintf(&rules, "  role%02d: role%02[1]d-[0-9]*.exam*.org\n", i)
	}
	return siteWith(b, "hosts", "all:\n  hosts:\n"+hosts.String(), "groups", "plugin: yamlgroup\ngroups:\n"+rules.String(), "emergency", "[disabled]\n")
}

func BenchmarkLoad(b *testing.B) {
	s := largeSite(b)
	for b.Loop() {
		s.selected(s.load(), "all:!role07")
	}
}

func BenchmarkDisabled(b *testing.B) {
	s := largeSite(b)
	s.write("emergency", "[disabled]\nrole07\nrole01-00001\n")
	inv := s.load()
	h := inv.Hosts()[0]
	for b.Loop() {
		_, err := inv.Disabled(h)
		s.check(err)
	}
}
