//go:build lab

package e2e

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"bridge/internal/record"
)

// noise writes a file that does not compress, and returns its hash.
func (s *site) noise(name string, megabytes int, seed byte) string {
	data := make([]byte, megabytes<<20+7)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	s.write(name, string(data))
	return fmt.Sprintf("%x", sha256.Sum256(data))
}

func (s *site) sumOn(host, file string) string { return s.on(host, "sha256sum <"+file)[:64] }

func (s *site) sumHere(name string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(s.read(name))))
}

func resources(h record.Host) (lines []string) {
	for _, r := range h.Resources {
		lines = append(lines, fmt.Sprintf("%s %s %s", r.Name, r.Status, r.Message))
	}
	return lines
}

func TestCopy(t *testing.T) {
	s := newSite(t, "a")
	const odd = "-it's $(touch owned)\né *"
	sum := s.noise("app/bin/run", 9, 1)
	s.write("app/"+odd, "odd")
	s.write("app/private/empty", "")
	s.sh("chmod 755 app app/bin; chmod 4755 app/bin/run; chmod 700 app/private; ln -s bin/run app/link")
	const tree = "cd /srv/new/app; find . ! -name '-*' -printf '%p %y %m %u:%g %l\\n' | sort"

	h := s.bridge(0, "copy", "a", "app", "/srv/new", "--noop", "--json").statuses("a would-change")[0]
	equal(t, h.Changed, 7)
	equal(t, s.exists("a", "/srv/new"), false)
	first := s.bridge(0, "copy", "a", "app", "/srv/new", "--owner", "daemon", "--json")
	first.statuses("a changed")
	contains(t, first.stderr.String(), "app/bin/run is not copied")
	equal(t, s.on("a", tree), ". d 755 daemon:root \n./bin d 755 daemon:root \n./bin/run f 755 daemon:root \n./link l 777 daemon:root bin/run\n"+
		"./private d 700 daemon:root \n./private/empty f 644 daemon:root")
	equal(t, s.sumOn("a", "/srv/new/app/bin/run"), sum)
	equal(t, s.on("a", "cat /srv/new/app/-*; ls -A /srv /srv/new"), "odd/srv:\nnew\n\n/srv/new:\napp")

	const identity = "find /srv -printf '%i %C@\\n'"
	before := s.on("a", identity)
	s.bridge(0, "copy", "a", "app/", "/srv/new/app", "--json").statuses("a unchanged")
	equal(t, s.on("a", identity), before)

	// An old file keeps its owner and mode, and whoever holds it never sees the new one.
	s.on("a", "cd /srv/new/app; printf x | dd of=bin/run conv=notrunc; chmod 4750 bin/run; ln bin/run /srv/held")
	h = s.bridge(0, "copy", "a", "app/bin/run", "/srv/new/app/bin", "--json").statuses("a changed")[0]
	equal(t, resources(h), []string{"/srv/new/app/bin/run changed content"})
	equal(t, s.on("a", "stat -c '%a %U' /srv/new/app/bin/run; head -c 1 /srv/held"), "4750 daemon\nx")

	// A change of owner needs no upload, and so no SFTP server.
	s.on("a", "mv /usr/lib/openssh/sftp-server /root/")
	h = s.bridge(0, "copy", "a", "app/bin/run", "/srv/new/app/bin/run", "--owner", "0", "--json").statuses("a changed")[0]
	equal(t, resources(h), []string{"/srv/new/app/bin/run changed owner"})
	equal(t, s.on("a", "stat -c '%a %U' /srv/new/app/bin/run"), "750 root")
	equal(t, s.sumOn("a", "/srv/new/app/bin/run"), sum)
	contains(t, s.bridge(2, "copy", "a", "app", "/opt/x").output(), "no SFTP server", "openssh-sftp-server")
	contains(t, s.bridge(2, "fetch", "a", "/etc/hosts", "got").output(), "no SFTP server")
	equal(t, s.exists("a", "/opt/x"), false)
	s.on("a", "mv /root/sftp-server /usr/lib/openssh/")

	s.on("a", "mkdir -p /victim /home/u /mnt/small /mnt/app/bin; ln -s /victim /home/u/above; chown -hR nobody /home/u; mount -t tmpfs -o size=1m small /mnt/small; mount -t tmpfs other /mnt/app/bin")
	contains(t, s.bridge(2, "copy", "a", "app/private/empty", "/home/u/above/f").output(), "/home/u/above is a symlink")
	contains(t, s.bridge(2, "copy", "a", "app", "/srv", "--owner", "no-one").output(), "lacks the owner")
	contains(t, s.bridge(2, "copy", "a", "app/bin/run", "/mnt/small/").output(), "free some space")
	s.noise("middling", 2, 1)
	contains(t, s.bridge(2, "copy", "a", "middling", "/mnt/small/").output(), "free some space")
	equal(t, s.on("a", "find /victim /mnt/small -mindepth 1"), "")
	s.bridge(0, "copy", "a", "app", "/mnt", "--mode", "0640") // across a mount
	equal(t, s.sumOn("a", "/mnt/app/bin/run")+s.on("a", "stat -c ' %a' /mnt/app/bin/run; find /mnt -name '.bridge*'"), sum+"640")

	s.write("emergency", "[disabled]\na\n")
	connections := s.Host("a").Connections()
	s.bridge(0, "copy", "a", "app", "/opt/x", "--json").statuses("a disabled")
	s.bridge(0, "fetch", "a", "/etc/hosts", "got", "--json").statuses("a disabled")
	equal(t, s.Host("a").Connections(), connections)
	s.write("emergency", "[disabled]\n")
	s.on("a", "mkdir -p /var/cache/puppet/state; echo '{}' >/var/cache/puppet/state/agent_disabled.lock")
	s.bridge(0, "copy", "a", "app", "/opt/x", "--json").statuses("a disabled")
	s.bridge(0, "fetch", "a", "/etc/hosts", "got", "--json").statuses("a disabled")
}

func TestCopyGivesWhatScpGives(t *testing.T) {
	s := newSite(t, "a")
	s.write("app/bin/run", "new")
	s.write("app/old", "new")
	s.noise("app/large", 5, 1)
	s.sh("chmod 755 app app/bin app/bin/run; chmod 644 app/old app/large")
	a := s.Host("a")
	inherited := func(dir string) (lines []string) {
		for _, name := range []string{"/bin/run", "/old", "/large"} {
			acl := make([]byte, 100)
			n, _ := unix.Getxattr(a.Path(dir+"/app"+name), "system.posix_acl_access", acl)
			lines = append(lines, fmt.Sprintf("%s %s %x", name, s.on("a", "stat -c '%a %U:%G' "+dir+"/app"+name), acl[:max(n, 0)]))
		}
		return lines
	}
	for kind, prepare := range map[string]func(dir string){
		"setgid": func(string) {},
		"default": func(dir string) {
			must(t, unix.Setxattr(a.Path(dir), "system.posix_acl_default", []byte(nobodyReads), 0))
		},
		"replaced": func(dir string) {
			s.on("a", "mkdir -m 755 "+dir+"/app; echo old >"+dir+"/app/old")
			must(t, unix.Setxattr(a.Path(dir+"/app/old"), "system.posix_acl_access", []byte(nobodyReads), 0))
		},
	} {
		ours, theirs := "/srv/bridge-"+kind, "/srv/scp-"+kind
		for _, dir := range []string{ours, theirs} {
			s.on("a", "install -d -m 2750 -g www-data "+dir)
			prepare(dir)
		}
		s.bridge(0, "copy", "a", "app", ours)
		s.sh(fmt.Sprintf("scp -r -F /dev/null -i %s -o UserKnownHostsFile=%s -o BatchMode=yes app root@%s:%s", s.Key, s.KnownHosts, a.Address, theirs))
		equal(t, inherited(ours), inherited(theirs))
		contains(t, inherited(ours)[0], "root:www-data")
	}
	// scp ends by setting a new folder's mode, which undoes what it inherited. bridge leaves it as mkdir does.
	equal(t, s.on("a", "stat -c '%a %G' /srv/bridge-setgid/app/bin /srv/bridge-default/app/bin"), "2755 www-data\n2750 www-data")
}

func TestFetch(t *testing.T) {
	s := newSite(t, "a")
	s.on("a", `mkdir -p /data/deep/empty; cd /data; head -c 9000001 /dev/urandom >big; echo one >a.log; echo two >'deep/b
$(c) .log'; : >nothing; chmod 4777 a.log; touch -d 2020-01-01 a.log; ln -s /etc/shadow link; mkfifo pipe`)
	contains(t, s.bridge(2, "fetch", "a", "/data", "got", "--max-size", "1MB").output(), "past the limit", "--max-size")
	h := s.bridge(0, "fetch", "a", "/data", "got", "--json").statuses("a changed")[0]
	equal(t, h.Changed, 4)
	contains(t, h.Reason, "left out 2")
	equal(t, s.sumHere("got/a/data/big"), s.sumOn("a", "/data/big"))
	equal(t, s.read("got/a/data/deep/b\n$(c) .log"), "two\n")
	s.sh(`test -d got/a/data/deep/empty; test -z "$(find got -perm /7077 -o -name '.bridge*' -o -name link)"; test "$(date -r got/a/data/a.log +%Y)" = 2020`)
	s.bridge(0, "fetch", "a", "/data/", "got", "--json").statuses("a unchanged")

	s.on("a", "echo owt >/data/a.log")
	equal(t, resources(s.bridge(0, "fetch", "a", "/d*a/*.log", "got", "--json").statuses("a changed")[0]), []string{"/data/a.log changed fetched 4 B"})
	contains(t, s.bridge(2, "fetch", "a", "/data/*.none", "got").output(), "nothing on the host matches")
	contains(t, s.bridge(2, "fetch", "a", "/data/pipe", "got").output(), "neither a file nor a folder")
	contains(t, s.bridge(2, "fetch", "a", "/proc/version", "got").output(), "no fixed size")

	// The file changes between its hash and its transfer: a log may grow, and nothing else.
	server := func(script string) {
		s.on("a", "cd /usr/lib/openssh; [ -e real ] || mv sftp-server real; printf '#!/bin/sh\n%s\nexec /usr/lib/openssh/real\n' '"+script+"' >sftp-server; chmod 755 sftp-server")
	}
	s.on("a", "echo first >/data/a.log")
	server("echo later >>/data/a.log")
	s.bridge(0, "fetch", "a", "/data/a.log", "got")
	equal(t, s.read("got/a/data/a.log"), "first\n")
	server("echo rotated and longer >/data/a.log")
	contains(t, s.bridge(2, "fetch", "a", "/data/a.log", "got").output(), "changed on the host")
	equal(t, s.read("got/a/data/a.log"), "first\n")
	server(":")

	// No name from the host, and no symlink on the bastion, leads out of DIR/HOST.
	s.sh("mkdir outside linked; rm -r got/a/data/deep; ln -s ../../../outside got/a/data/deep; ln -s ../outside linked/a")
	s.bridge(2, "fetch", "a", "/data/deep", "got")
	contains(t, s.bridge(2, "fetch", "a", "/data/a.log", "linked").output(), "is a symlink")
	s.on("a", `mv /usr/bin/stat /usr/bin/stat.real; printf '#!/bin/sh\nstat.real "$@" | sed "s| /data/a.log| /../../outside/a.log|"\n' >/usr/bin/stat; chmod 755 /usr/bin/stat`)
	contains(t, s.bridge(2, "fetch", "a", "/data/a.log", "got").output(), "not an absolute path without ..")
	s.sh(`test -z "$(ls -A outside)"`)
}

func TestTransfersThroughSudoAndAJumpHost(t *testing.T) {
	s := newSite(t, "gateway", "a")
	s.on("a", `useradd -m -p '*' -s /bin/bash deploy; chmod 644 /etc/lab/authorized_keys; echo 'deploy ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/deploy
		echo 'umask 077; printf "Welcome, with no newline"; echo noise >&2' >/home/deploy/.bashrc`)
	s.sshd("a", "MaxSessions 1")
	s.firewall("a", "ip saddr != "+s.Host("gateway").Address+" reject with tcp reset")
	s.write("hosts", fmt.Sprintf("a ansible_host=%s ansible_user=deploy bridge_jump=%s\n", s.Host("a").Address, s.Host("gateway").Address))
	sum := s.noise("big", 9, 1)
	s.bridge(0, "copy", "a", "big", "/root/big", "--mode", "600")
	equal(t, s.sumOn("a", "/root/big"), sum)
	s.bridge(0, "fetch", "a", "/root/big", "got")
	equal(t, s.sumHere("got/a/root/big"), sum)

	s.bridge(0, "fetch", "localhost", s.path("big"), "got")
	equal(t, s.sumHere(filepath.Join("got/localhost", s.path("big"))), sum)
}

func TestTransfersResume(t *testing.T) {
	s := newSite(t, "a")
	sum := s.noise("big", 30, 1)
	s.on("a", "echo old >/srv/big")
	// stall lets so much through in one direction, and then nothing more.
	stall := func(hook string) {
		s.on("a", `nft flush ruleset; nft 'add table inet t; add quota inet t q { over 20 mbytes; }
			add chain inet t c { type filter hook `+hook+` priority 0; }; add rule inet t c quota name q drop'`)
	}
	grown := func(pattern string) func() bool {
		return func() bool {
			parts, _ := filepath.Glob(pattern)
			if len(parts) != 1 {
				return false
			}
			info, err := os.Stat(parts[0])
			return err == nil && info.Size() > 12<<20
		}
	}
	hostPart := s.Host("a").Path("/srv/.bridge.*/*.part")

	// The connection is cut, and the same run goes on.
	stall("input")
	run := s.start("copy", "a", "big", "/srv/big")
	s.await("part of the file", grown(hostPart))
	s.await("progress", func() bool { return strings.Contains(run.output(), " of 30 MiB") })
	equal(t, s.on("a", "cat /srv/big; stat -c %a /srv/.bridge.*"), "old\n700")
	s.cut("a")
	s.firewall("a", "")
	contains(t, run.exits(0).output(), `resuming "/srv/big"`)
	equal(t, s.sumOn("a", "/srv/big")+s.on("a", "ls -A /srv"), sum+"big")

	// The host is disabled meanwhile. A later run resumes, from a part that has gone bad.
	newer := s.noise("big", 30, 2)
	stall("input")
	run = s.start("copy", "a", "big", "/srv/big", "--json")
	s.await("part of the file", grown(hostPart))
	s.write("emergency", "[disabled]\na\n")
	run.exits(0).statuses("a disabled")
	equal(t, s.sumOn("a", "/srv/big"), sum)
	s.firewall("a", "")
	s.write("emergency", "[disabled]\n")
	s.on("a", "printf garbage | dd of=$(echo /srv/.bridge.*/*.part) conv=notrunc")
	contains(t, s.bridge(0, "copy", "a", "big", "/srv/big").output(), "resuming")
	equal(t, s.sumOn("a", "/srv/big")+s.on("a", "ls -A /srv"), newer+"big")

	stall("output")
	run = s.start("fetch", "a", "/srv/big", "got")
	s.await("part of the file", grown(s.path("got/a/srv/.bridge.*.part")))
	must(t, run.Process.Kill())
	_ = run.Wait()
	s.sh("test ! -e got/a/srv/big")
	s.firewall("a", "")
	contains(t, s.bridge(0, "fetch", "a", "/srv/big", "got").output(), "resuming")
	equal(t, s.sumHere("got/a/srv/big"), newer)

	// The server greets, and then answers nothing.
	s.on("a", `cd /usr/lib/openssh; mv sftp-server real; printf '#!/bin/sh\n{ head -c 9; cat 3>&1 >/dev/null; } | /usr/lib/openssh/real\n' >sftp-server; chmod 755 sftp-server`)
	s.bridge(2, "copy", "a", "bridge.yaml", "/srv/", "--timeout", "3s", "--json").statuses("a timeout")
}
