//go:build lab

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

const (
	hostCode = "/var/cache/bridge/puppet/tree/code"
	mark     = "marked-secret-value"
	// describe prints all that matters about the tree in the working directory.
	describe = `find . -printf '%y %m %p %l\n' | LC_ALL=C sort; find . -type f -exec md5sum {} + | LC_ALL=C sort`
)

// scripted swaps Puppet on every host for a stand-in that runs a shell script as
// its manifest, for tests of all that surrounds Puppet. Every host has a secret.
func (s *site) scripted(script string) {
	for _, h := range s.Hosts() {
		must(s.t, os.WriteFile(h.Path("/usr/local/bin/puppet"), []byte(`#!/bin/sh
for arg; do case $arg in --lastrunreport=*) report=${arg#*=} ;; esac; done
cd "$arg/.." && sh -e manifests/site.pp && echo 'status: unchanged' >"$report"
`), 0o755))
	}
	s.write("secrets/group_vars/all.yaml", "password: "+mark+"\n")
	s.manifest(script)
}

// sameCode checks that a host's copy of the code is exactly the bastion's.
func (s *site) sameCode(host string) {
	s.t.Helper()
	cmd := exec.Command("sh", "-c", describe)
	cmd.Dir = s.path("code")
	want, err := cmd.Output()
	must(s.t, err)
	equal(s.t, s.on(host, "cd "+hostCode+"; "+describe), strings.TrimSpace(string(want)))
}

func TestCodeFollowsTheBastion(t *testing.T) {
	s := newSite(t, "a")
	s.scripted("ls /run/bridge/secrets/group_vars >/tmp/secrets")
	s.inventory("[db]\na")
	s.write("secrets/group_vars/db.yaml", "k: v\n")
	for _, name := range []string{"manifests/old.pp", "kept", "run.sh", "dir/file", "file", "-rf", "odd name\n$(x) é"} {
		s.write("code/"+name, name)
	}
	must(t, os.Chmod(s.path("code/run.sh"), 0o755))
	must(t, os.Symlink("kept", s.path("code/link")))
	s.bridge(0, "run-all")
	s.sameCode("a")
	equal(t, s.on("a", "cat /tmp/secrets"), "all.yaml\ndb.yaml")
	written := s.on("a", "stat -c %z "+hostCode+"/kept")

	change := exec.Command("sh", "-ec", `rm -r -- manifests/old.pp dir file link -rf odd*; echo x >dir; mkdir file link; echo y >link/kept; chmod 644 run.sh`)
	change.Dir = s.path("code")
	must(t, change.Run())
	s.inventory("")
	s.bridge(0, "run-all")
	s.sameCode("a")
	equal(t, s.on("a", "cat /tmp/secrets"), "all.yaml")
	equal(t, s.on("a", "stat -c %z "+hostCode+"/kept"), written) // only the difference was sent

	for _, edit := range []string{"echo x >>kept", "touch added", "rm kept", "chmod 777 kept", "echo x >dir; touch -d 2001-01-01 dir", "rm -rf ../code", "rm ../../marker"} {
		s.on("a", "cd "+hostCode+"; "+edit)
		s.bridge(0, "run-all")
		s.sameCode("a")
	}
}

func TestPrivateFilesNeverShip(t *testing.T) {
	s := newSite(t, "a")
	s.scripted("true")
	must(t, os.Mkdir(s.path("code/keys"), 0o700))
	must(t, os.Link(s.Key, s.path("code/keys/id")))
	s.write("code/keys/own", s.read("lab/key"))
	s.inventory("[all:vars]\nansible_ssh_private_key_file=keys/own")
	s.write("code/.git/config", mark)
	s.write("code/modules/m/.git", mark)
	s.write("code/secrets/host_vars/other.yaml", "k: "+mark)
	s.write("code/linked.yaml", "k: "+mark)
	must(t, os.Symlink("../../linked.yaml", s.path("code/secrets/host_vars/linked.yaml")))
	s.write("code/pillar/top.sls", mark)
	s.write("code/reclass/nodes/a.yml", mark)
	s.write("code/clouds.yaml", "clouds:\n"+s.cloud().Entry("lab"))
	s.write("code/secure.yaml", "# "+mark)
	s.write("code/site.yaml", "- {hosts: all, puppet: {}}")
	s.write("code/bridge.yaml", `
inventory: {sources: [../hosts], openstack: {clouds_file: clouds.yaml}}
ssh: {identity_file: keys/id, known_hosts: ../lab/known_hosts}
secrets: {dir: secrets}
puppet: {code: .}
salt: {pillar_roots: [pillar], reclass: {inventory_base_uri: reclass}}
playbooks: [site.yaml]
state_dir: state
log_dir: logs`)
	for range 2 {
		s.bridge(0, "--config", "code/bridge.yaml", "run-all")
	}
	equal(t, s.on("a", "cd "+hostCode+"; find . -type f | sort"), "./bridge.yaml\n./manifests/site.pp\n./site.yaml")
}

func TestCodeChangedMidRunReachesNoHostOfThatPlaybook(t *testing.T) {
	s := newSite(t, "first", "second")
	s.scripted("cat one two >>/tmp/seen; " + hold)
	s.write("code/one", "old")
	s.write("code/two", "old")
	s.write("site.yaml", "- {hosts: all, puppet: {}}")
	s.configure("puppet: {code: code}\nforks: 1\nplaybooks: [site.yaml, site.yaml]")
	s.release("second")
	run := s.start("run-all")
	s.awaitFile("first", "/tmp/started")
	s.write("code/one", "NEW")
	s.write("code/two", "NEW")
	s.release("first")
	run.exits(0)
	for _, host := range []string{"first", "second"} {
		equal(t, s.on(host, "cat /tmp/seen"), "oldoldNEWNEW")
	}
}
