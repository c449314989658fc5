//go:build lab

package e2e

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestFilesConverge(t *testing.T) {
	s := newSite(t, "a")
	var binary strings.Builder
	for i := range 70000 {
		binary.WriteByte(byte(i * i >> 3))
	}
	s.write("secrets/files/a.key", "marked-key\n")
	s.write("secrets/files/store", binary.String())
	s.write("secrets/files/empty", "")
	s.write("secrets/loose", "marked-loose\n")
	s.on("a", "echo old >/etc/old.key; ln -s ../srv /etc/linked")
	const odd = "/etc/new folder/-it's $(touch owned) é"
	s.play(`
- hosts: all
  files:
    - {src: "files/{{ inventory_hostname }}.key", dest: /etc/linked/tls.key, owner: daemon, group: adm, mode: 0640}
    - {src: files/store, dest: "`+odd+`"}
    - {src: files/empty, dest: /empty, owner: 4242, mode: "2755"}
    - {dest: /etc/old.key, state: absent}
    - {dest: /etc/no/such/file, state: absent}`, "")

	h := s.bridge(0, "run-all", "--noop", "--json").statuses("a would-change")[0]
	equal(t, h.Changed, 4)
	equal(t, []bool{s.exists("a", "/etc/old.key"), s.exists("a", "/etc/new folder")}, []bool{true, false})
	equal(t, s.traces("a", "marked-key"), nil)

	h = s.bridge(0, "run-all", "--diff", "--json").statuses("a changed")[0]
	equal(t, h.Secrets, []string{"files/a.key", "files/store", "files/empty"})
	equal(t, s.on("a", "stat -c '%a %u:%G' /srv/tls.key /etc/new*folder /etc/new*folder/* /empty"), "640 1:adm\n755 0:root\n600 0:root\n2755 4242:root")
	got, err := os.ReadFile(s.Host("a").Path(odd))
	must(t, err)
	equal(t, string(got) == binary.String(), true)
	equal(t, s.exists("a", "/etc/old.key"), false)
	equal(t, s.traces("a", "marked-key"), []string{s.Host("a").Disk() + "/root/srv/tls.key"})

	const identity = "stat -c '%i %z' /srv/tls.key /srv /etc/new*folder/*"
	before := s.on("a", identity)
	s.bridge(0, "run-all", "--json").statuses("a unchanged")
	equal(t, s.on("a", identity), before)

	// Whoever has the old file open, or a link to it, must not see the new one.
	s.on("a", "echo edited-key >/srv/tls.key; chmod 644 /srv/tls.key; ln /srv/tls.key /srv/held; chown 0:4 /empty; chmod 2755 /empty")
	h = s.bridge(0, "run-all", "--diff", "--json").statuses("a changed")[0]
	equal(t, resources(h), []string{"/etc/linked/tls.key changed content, mode", "/empty changed owner, group"})
	equal(t, h.Resources[0].Diff, " content, mode\n-mode: 644\n+mode: 640\n")
	equal(t, s.on("a", "cat /srv/held /srv/tls.key; ls -A /srv"), "edited-key\nmarked-key\nheld\ntls.key")

	s.play("- {hosts: localhost, run: cat secrets/loose secrets/files/a.key}\n- {hosts: a, files: [{src: loose, dest: /loose}]}", "")
	s.bridge(0, "run-all")
	contains(t, s.read("logs/latest/hosts/localhost.log"), "********\n********\n")
	equal(t, holding("marked-", s.path("logs"), s.path("state")), nil)
}

func TestFilesInAUsersFolder(t *testing.T) {
	s := newSite(t, "a")
	s.write("secrets/files/key", "marked-key\n")
	s.on("a", `mkdir -p /victim/deep /home/u/acl /home/u/folder; echo precious >/victim/key; cd /home/u
		ln -s /victim/key link; ln -s /victim above; ln -s /victim /tmp/shared; ln -s /home/u/above /via; ln -s loop /loop
		mkfifo pipe; chown -hR nobody /home/u`)
	must(t, unix.Setxattr(s.Host("a").Path("/home/u/acl"), "system.posix_acl_default", []byte(nobodyReads), 0))

	cases := [][2]string{
		{"src: files/key, dest: /home/u/link", "changed in place of a symlink"},
		{"src: files/key, dest: /home/u/pipe", "changed in place of a special file"},
		{"src: files/key, dest: /home/u/acl/key, mode: 0640", "changed new file"},
		{"src: files/key, dest: /home/u/above/deep/key", "failed /home/u/above is a symlink"},
		{"src: files/key, dest: /via/key", "failed /home/u/above is a symlink"},
		{"src: files/key, dest: /tmp/shared/key", "failed /tmp/shared is a symlink"},
		{"state: absent, dest: /home/u/above/key", "failed /home/u/above is a symlink"},
		{"src: files/key, dest: /loop/key", "failed /loop leads through a loop"},
		{"src: files/key, dest: /home/u/folder", "failed a folder is in the way"},
		{"state: absent, dest: /victim", "failed it is a folder"},
		{"src: files/key, dest: /victim/key/key", "failed /victim/key is not a folder"},
		{"src: files/key, dest: /etc/key, owner: no-one", "failed the host lacks the owner"},
	}
	play := "- hosts: all\n  files:\n"
	for _, c := range cases {
		play += "    - {" + c[0] + "}\n"
	}
	s.play(play, "")
	h := s.bridge(2, "run-all", "--json").statuses("a failed")[0]
	equal(t, len(h.Resources), len(cases))
	for i, r := range h.Resources {
		contains(t, string(r.Status)+" "+r.Message, cases[i][1])
	}
	equal(t, s.on("a", "find /victim -type f -exec cat {} +; cat /home/u/link"), "precious\nmarked-key")
	equal(t, len(s.traces("a", "marked-key")), 3)
	contains(t, s.on("a", "setpriv --reuid nobody --regid nogroup --clear-groups cat /home/u/acl/key || true"), "Permission denied")
}

// This command imitates a user who wins the race. It makes the swap
// at the worst moment: just after bridge has made a folder, before it enters.
func TestFilesWhenAFolderIsSwapped(t *testing.T) {
	s := newSite(t, "a")
	s.write("secrets/files/key", "marked-key\n")
	s.on("a", `mkdir -p /victim /home/u/linked /home/u/own; chmod 700 /victim; chown -R nobody /home/u
		cd /usr/bin; cp mkdir mkdir.real; cp mktemp mktemp.real; rm mkdir mktemp
		cat >mkdir <<-'END'
		#!/bin/sh
		[ "$PWD" = /home/u ] && exec ln -s /victim "$3"
		exec mkdir.real "$@"
		END
		cat >mktemp <<-'END'
		#!/bin/sh
		made=$(mktemp.real "$@") && echo "$made" || exit
		case $PWD in
		*/linked) rmdir "$made" && ln -s /victim "$made" ;;
		*/own) chown nobody "$made" ;;
		esac
		END
		chmod 755 mkdir mktemp`)
	s.play("- hosts: all\n  files: [{src: files/key, dest: /home/u/new/key}, {src: files/key, dest: /home/u/linked/key}, {src: files/key, dest: /home/u/own/key}]", "")
	h := s.bridge(2, "run-all", "--json").statuses("a failed")[0]
	equal(t, h.Failed, 3)
	for i, want := range []string{"/home/u/new changed while", "changed while", "only root can enter"} {
		contains(t, h.Resources[i].Message, want)
	}
	equal(t, s.traces("a", "marked-key"), nil)
}

// nobodyReads is the ACL user::rwx, user:nobody:r-x, group::r-x, mask::r-x, other::---.
const nobodyReads = "\x02\x00\x00\x00" + "\x01\x00\x07\x00\xff\xff\xff\xff" + "\x02\x00\x05\x00\xfe\xff\x00\x00" +
	"\x04\x00\x05\x00\xff\xff\xff\xff" + "\x10\x00\x05\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff"
