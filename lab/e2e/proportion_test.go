//go:build lab

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestAKickPacksOnlyItsHostsEnvironment(t *testing.T) {
	s := newSite(t, "a")
	for _, name := range []string{"production", "own", "enc", "other"} {
		s.write("environments/"+name+"/manifests/site.pp", fmt.Sprintf("file { '/etc/environment-name': content => '%s' }", name))
	}
	packed := func() (names []string) {
		entries, err := os.ReadDir(s.path("state/code"))
		must(t, err)
		for _, entry := range entries {
			if name, ok := strings.CutPrefix(entry.Name(), "puppet.master-"); ok {
				names = append(names, name)
			}
		}
		return names
	}
	s.writeEncrypted("enc", "#!/bin/sh\necho environment: enc")
	s.configure("puppet: {environments: environments, enc: enc}")
	s.bridge(0, "kick", "a")
	equal(t, packed(), []string{"enc"})

	// Only the host knows this one.
	s.on("a", "puppet config set --section agent environment own")
	s.configure("puppet: {environments: environments}")
	s.bridge(0, "kick", "a")
	equal(t, s.on("a", "cat /etc/environment-name"), "own")
	equal(t, packed(), []string{"enc", "own", "production"})
}
