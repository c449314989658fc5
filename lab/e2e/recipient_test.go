//go:build lab

package e2e

import (
	"strings"
	"testing"

	"bridge/lab/cloud"
)

func TestMetadataPicksNoFilesOrCertificates(t *testing.T) {
	s := newSite(t, "real", "liar")
	c := cloud.Start("east")
	t.Cleanup(c.Close)
	c.Add(cloud.Server{Name: "real", Address: s.Host("real").Address, Metadata: map[string]string{"group": "vault"}})
	c.Add(cloud.Server{Name: "liar", Address: s.Host("liar").Address, Metadata: map[string]string{"group": "db"}})
	s.write("clouds.yaml", "clouds:\n"+c.Entry("lab"))
	s.write("hosts", "[db]\nreal\n[vault]\n[vault:vars]\nrole=vault\n[all:vars]\nrole=plain\n")
	s.write("secrets/files/plain", "marked-plain\n")
	s.write("secrets/files/vault", "marked-vault\n")
	s.write("site.yaml", `- {hosts: db, files: [{src: "files/{{ role }}", dest: /etc/key}]}`)
	s.write("tls.yaml", `- {hosts: db, certificate: {ca: internal, key: /etc/tls.key, cert: /etc/pki/web/tls.crt, names: ["{{ role }}"]}}`)
	config := strings.Replace(baseConfig, "sources: [hosts]", "sources: [hosts], openstack: {clouds_file: clouds.yaml}", 1) + "\nplaybooks: [site.yaml]\n"
	distrust := strings.Replace(config, "secrets: {", "secrets: {trust_cloud_groups: false, ", 1)

	s.write("bridge.yaml", config)
	contains(t, s.bridge(0, "secrets").output(), "real  files/vault", "liar  files/plain")
	s.write("bridge.yaml", distrust)
	contains(t, s.bridge(0, "secrets").output(), "real  files/plain", "liar  none")

	s.bridge(0, "ca", "init", "internal")
	for _, book := range []string{"site.yaml", "tls.yaml"} {
		run := s.bridge(2, "run", book, "--json")
		run.statusSet("liar failed", "real changed")
		contains(t, run.output(), "only by its server's metadata or tags")
	}
	equal(t, s.Host("liar").Connections(), 0)
	equal(t, s.on("real", "cat /etc/key"), "marked-plain")
	equal(t, s.altNames("real"), "DNS:real, DNS:plain, IP Address:"+s.Host("real").Address)
}
