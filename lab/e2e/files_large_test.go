//go:build lab

package e2e

import (
	"os"
	"testing"
)

func TestLargeFilesInAPlay(t *testing.T) {
	s := newSite(t, "a", "bare")
	s.on("bare", "rm /usr/lib/openssh/sftp-server")
	middling := s.noise("secrets/files/middling", 5, 1)
	s.write("secrets/files/huge", "start")
	must(t, os.Truncate(s.path("secrets/files/huge"), 65<<20))
	s.write("secrets/files/key", "marked-key\n")
	s.play(`- hosts: all
  files:
    - {src: files/huge, dest: /srv/new/huge, owner: daemon, mode: 0640}
    - {src: files/key, dest: /srv/key}
    - {src: files/middling, dest: /srv/middling}
  check: test -s /srv/new/huge`, "")

	s.bridge(0, "run-all", "--noop", "--json").statuses("a would-change", "bare would-change")
	equal(t, s.on("a", "ls -A /srv"), "")
	hosts := s.bridge(2, "run-all", "--json").statuses("a changed", "bare failed")
	equal(t, hosts[0].Secrets, []string{"files/huge", "files/key", "files/middling"})
	equal(t, s.on("a", "cd /srv; find . -mindepth 1 -printf '%p %m %u\n' | sort"), "./key 600 root\n./middling 600 root\n./new 755 root\n./new/huge 640 daemon")
	equal(t, s.sumOn("a", "/srv/new/huge"), s.sumHere("secrets/files/huge"))
	equal(t, s.sumOn("a", "/srv/middling"), middling)

	// What fits in memory still needs no SFTP.
	contains(t, hosts[1].Reason, "no SFTP server")
	equal(t, s.sumOn("bare", "/srv/middling"), middling)

	s.on("a", "rm /usr/lib/openssh/sftp-server")
	s.bridge(0, "run-all", "--limit", "a", "--json").statuses("a unchanged")
	s.bridge(0, "check")
}
