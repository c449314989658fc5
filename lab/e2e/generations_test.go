//go:build lab

package e2e

import (
	"strings"
	"testing"

	"bridge/lab/cloud"
)

func TestAPulledSecretFileIsTheOneInstalled(t *testing.T) {
	s := newSite(t, "a")
	s.write("secrets/files/k", "the-old-value")
	s.play("- {hosts: localhost, run: echo the-new-value >secrets/files/k}\n- {hosts: a, files: [{src: files/k, dest: /etc/k}]}", "")
	s.bridge(0, "run-all", "--json").statuses("localhost changed", "a changed")
	equal(t, s.on("a", "cat /etc/k"), "the-new-value")
}

func TestPillarAndReclassAreThoseOfThePlaybooksStart(t *testing.T) {
	s := newSite(t, "a")
	s.write("salt/out.sls", `out: {file.managed: [{name: /etc/out}, {contents: "{{ pillar.tree }} {{ pillar.model }} {{ salt.own.word() }}"}]}`)
	s.write("salt/_modules/own.py", "def word():\n    return 'first'\n")
	s.write("pillar/top.sls", "base: {'*': [data]}")
	s.write("pillar/data.sls", "tree: first-{{ salt.own.word() }}")
	s.write("model/nodes/a.yml", "parameters: {model: first}")
	s.play("- {hosts: a, run: '"+hold+"'}\n- {hosts: a, salt: {states: [out]}}",
		"salt: {file_roots: [salt], pillar_roots: [pillar], trusted_grains: [], reclass: {inventory_base_uri: model}}")
	run := s.start("run-all", "--json")
	s.awaitFile("a", "/tmp/started")
	for _, file := range []string{"salt/_modules/own.py", "pillar/data.sls", "model/nodes/a.yml"} {
		s.write(file, strings.ReplaceAll(s.read(file), "first", "second"))
	}
	s.release("a")
	run.exits(0).statuses("a changed", "a changed")
	equal(t, s.on("a", "cat /etc/out"), "first-first first first")
}

func TestIncludeDisabledReachesAFilesPlayWithoutCloudGroups(t *testing.T) {
	s := newSite(t, "web1")
	c := s.cloud()
	c.Add(cloud.Server{Name: "web1", Address: s.Host("web1").Address, Metadata: map[string]string{"group": "db"}})
	s.write("clouds.yaml", "clouds:\n"+c.Entry("lab"))
	s.write("hosts", "[web]\nweb1\n[disabled]\nweb1\n")
	s.write("secrets/files/k", "the-value")
	s.play("- {hosts: 'web:!disabled', files: [{src: files/k, dest: /etc/k}]}", "")
	s.write("bridge.yaml", strings.NewReplacer("sources: [hosts]", "sources: [hosts], openstack: {clouds_file: clouds.yaml}",
		"secrets: {", "secrets: {trust_cloud_groups: false, ").Replace(s.read("bridge.yaml")))
	s.bridge(0, "kick", "web1", "--include-disabled", "--json").statuses("web1 changed")
}
