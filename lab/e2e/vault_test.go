//go:build lab

package e2e

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestVaultAndSopsAreDecryptedOnlyOnTheBastion(t *testing.T) {
	s := newSite(t, "a", "b")
	fromSops, err := filepath.Abs("../../internal/secrets/sops/testdata") // made by the real sops
	must(t, err)
	s.manifest(`$all = ['whole', 'value', 'password'].map |$key| { lookup($key, undef, undef, 'none') }.join(' ')
		file { '/tmp/out': content => $all }  notify { "got ${all}": }`)
	s.write("code/vault-pass", "marked-password\n")
	s.write("secrets/host_vars/a/vault", "whole: marked-whole\n")
	s.write("secrets/files/key", "marked-file\n")
	s.shell(`export LC_ALL=C.UTF-8 ANSIBLE_VAULT_PASSWORD_FILE=code/vault-pass; mkdir secrets/group_vars; chmod 600 code/vault-pass
		ansible-vault encrypt secrets/host_vars/a/vault secrets/files/key
		ansible-vault encrypt_string --name value marked-inline >secrets/group_vars/all.yml
		cp ` + fromSops + `/encrypted/small.yaml secrets/host_vars/a.sops.yaml; cp ` + fromSops + `/encrypted/text.txt secrets/files/text
		install -m 600 ` + fromSops + `/test-only.key age.key; chmod -R o+rX secrets`)
	s.play("- {hosts: a, files: [{src: files/key, dest: /etc/key}, {src: files/text, dest: /etc/text}]}\n- {hosts: all, puppet: {}}", "puppet: {code: code}")
	s.write("bridge.yaml", strings.Replace(s.read("bridge.yaml"), "dir: secrets", "dir: secrets, vault_password_file: code/vault-pass, age_identity: age.key", 1))

	// Only the file that is not wholly encrypted needs to be kept from other users.
	contains(t, s.bridge(0, "check").output(), "others can read group_vars/all.yml in ", "1 warning")
	equal(t, strings.Fields(s.bridge(0, "secrets", "who", "password").stdout.String()), []string{"a", "host_vars/a.sops.yaml:3"})
	run := s.bridge(0, "run-all", "--diff")
	equal(t, s.on("a", "cat /etc/key /etc/text /tmp/out"), "marked-file\nline one\n\ttwo \r\nmarked-whole marked-inline marked-value")
	equal(t, s.on("b", "cat /tmp/out"), "none marked-inline none")
	contains(t, s.bridge(0, "logs", "a").output(), "got ******** ******** ********")
	equal(t, strings.Contains(run.output(), "marked-"), false)
	equal(t, holding("marked-", s.path("state"), s.path("logs")), nil)
	equal(t, s.on("a", "ls "+hostCode), "manifests")

	// The inventory's variables may be encrypted with sops too.
	s.shell("mkdir host_vars; cp " + fromSops + "/encrypted/types.yaml host_vars/b.sops.yaml")
	printed := s.bridge(0, "inventory", "--host", "b").output()
	contains(t, printed, `"multi"`, "$ANSIBLE_VAULT;1.1;AES256")
	equal(t, strings.Contains(printed, "marked"), false)

	s.shell("sed -i /^user:/d secrets/host_vars/a.sops.yaml")
	contains(t, s.bridge(1, "check").output(), "a.sops.yaml: cannot be decrypted: its sops MAC does not match")
	s.bridge(2, "run-all", "--json").statusSet("a unchanged", "a failed", "b changed")
}
