//go:build lab

package e2e

import (
	"strings"
	"testing"
)

const eyamlHierarchy = `version: 5
defaults: {lookup_key: eyaml_lookup_key, options: {pkcs7_private_key: /etc/puppet/eyaml/private_key.pkcs7.pem}}
hierarchy:
  - {name: Nodes, path: "nodes/%{::fqdn}.yaml"}
  - {name: Roles, path: "roles/%{facts.role}.yaml"}
  - {name: Groups, path: "groups/%{group}.yaml", data_hash: yaml_data, options: {}}
  - {name: Common, path: common.yaml}`

func (s *site) setFacts(host, lines string) {
	s.on(host, "mkdir -p /etc/facter/facts.d; printf '"+lines+"\\n' >/etc/facter/facts.d/own.txt")
}

func TestEncryptedValuesStayWithTheirHosts(t *testing.T) {
	s := newSite(t, "web1")
	s.writeAll(map[string]string{
		"code/hiera.yaml":            eyamlHierarchy,
		"code/data/nodes/web1.yaml":  "app: {pin: 'ENCRYPT[4711]', port: 80}\napi_token: of-staging\nunused: ENCRYPT[marked-unused]",
		"code/data/nodes/db1.yaml":   "app: {pin: 'ENCRYPT[marked-other-node]'}",
		"code/data/roles/web.yaml":   "password: ENCRYPT[marked-wéb for %{trusted.certname}]",
		"code/data/roles/db.yaml":    "password: >\n  ENCRYPT[marked-other-role]",
		"code/data/groups/blue.yaml": "app: {colour: blue}",
		"secrets/common.yaml":        "api_token: of-production",
		"code/manifests/site.pp": `node default {
			$group = 'blue'
			file { '/etc/app': content => lookup('password') }
			notice(lookup('password'), Sensitive('marked-sensitive').unwrap)
			if $facts['broken'] { fail('on purpose') }
		}`,
	})
	s.setFacts("web1", "role=web")
	s.on("web1", "rm -r /usr/share/rubygems-integration/all/*/hiera-eyaml*")
	hidden := s.path("code/data/nodes/web1.yaml") + ":2: api_token is hidden by the same key in " + s.path("secrets/common.yaml")
	s.write("bridge.yaml", s.eyamlConfig()+"puppet: {code: code}\n")
	contains(t, s.bridge(1, "check").output(), `hiera.yaml:5: in the level "Roles", the fact role`, "add role to puppet.trusted_facts", hidden)
	contains(t, s.bridge(2, "run-all", "--json").statuses("web1 failed")[0].Reason, "the fact role, which a host could forge", "roles/web.yaml")
	equal(t, s.traces("web1", "marked-"), nil)

	s.write("bridge.yaml", s.eyamlConfig()+"puppet: {code: code, trusted_facts: [role]}\n")
	contains(t, s.bridge(0, "check").output(), "compiles on the bastion", "since the site has eyaml")
	run := s.bridge(0, "run-all", "--json")
	contains(t, run.stderr.String(), hidden)
	equal(t, run.statuses("web1 changed")[0].Secrets, []string{"common.yaml", s.path("code/data/roles/web.yaml")})
	equal(t, s.on("web1", "cat /etc/app"), "marked-wéb for web1")
	contains(t, s.read("logs/latest/hosts/web1.log"), "Notice: Scope(Node[default]): ********")

	contains(t, s.bridge(0, "secrets").output(), "code/data/roles/web.yaml")
	equal(t, s.bridge(0, "secrets", "who", "app.pin").stdout.String(), "web1  "+s.path("code/data/nodes/web1.yaml")+":1\n")
	contains(t, s.bridge(0, "exec", "web1", "--", "echo marked-other-role; cat /etc/app").output(), "web1: ********\nweb1: ******** web1\n")

	// A host that is taken over cannot choose another role's values.
	s.setFacts("web1", "role=db")
	contains(t, s.bridge(2, "run-all", "--json").statuses("web1 failed")[0].Reason, s.path("code/data/roles/db.yaml"), `role was "web", and is now "db"`, "bridge accept web1")
	equal(t, s.traces("web1", "marked-other"), nil)

	s.setFacts("web1", `role=db\nbroken=yes`)
	equal(t, s.bridge(0, "lookup", "web1", "password", "--refresh-facts", "--reveal").stdout.String(), "marked-other-role\n")
	explained := s.bridge(0, "lookup", "web1", "app", "--explain", "--merge", "deep", "--json").output()
	contains(t, explained, `"pin": "********"`, `"port": 80`, `"colour": "blue"`, s.path("code/data/groups/blue.yaml"), s.path("secrets/common.yaml"))
	omits(t, explained, "4711", "/run/bridge")
	equal(t, holding("marked-", s.path("logs"), s.path("state")), nil)
}

func TestAVariableOfTheManifestChoosesEncryptedValues(t *testing.T) {
	s := newSite(t, "a")
	const manifest = `node default { $role = ROLE file { '/etc/app': content => lookup('password') } }`
	s.writeAll(map[string]string{
		"code/hiera.yaml":        "{version: 5, hierarchy: [{name: roles, lookup_key: eyaml_lookup_key, path: '%{role}.yaml'}]}",
		"code/data/web.yaml":     "password: ENCRYPT[marked-web]",
		"code/data/db.yaml":      "password: ENCRYPT[marked-db]",
		"code/data/new-db.yaml":  "password: ENCRYPT[marked-new]",
		"code/manifests/site.pp": strings.Replace(manifest, "ROLE", "$facts['role']", 1),
	})
	s.write("bridge.yaml", s.eyamlConfig()+"puppet: {code: code}\n")
	s.setFacts("a", "role=web")
	s.bridge(0, "run-all")

	s.setFacts("a", "role=db")
	contains(t, s.bridge(2, "run-all", "--json").statuses("a failed")[0].Reason, `role was "web", and is now "db"`, "bridge accept a")
	equal(t, s.traces("a", "marked-db"), nil)
	equal(t, strings.Split(s.bridge(0, "accept", "all", "--noop").stdout.String(), "\n")[:2],
		[]string{"a: waits, and would get " + s.path("code/data/db.yaml"), `  role was "web", and is now "db"`})
	contains(t, s.bridge(0, "accept", "a").output(), "a: accepted")
	contains(t, s.bridge(0, "accept", "a").output(), "nothing waits")

	// The code may move a host to another file, with the facts that are accepted.
	s.write("code/manifests/site.pp", strings.Replace(manifest, "ROLE", `"new-${facts['role']}"`, 1))
	s.bridge(0, "run-all")
	equal(t, s.on("a", "cat /etc/app"), "marked-new")
}

// gpgPlugin decrypts as hiera-eyaml-gpg does, which Debian does not package.
const gpgPlugin = `require 'open3'
class Hiera::Backend::Eyaml::Encryptors::Gpg < Hiera::Backend::Eyaml::Encryptor
  self.tag = 'GPG'
  def self.decrypt(data) = Open3.capture2('gpg', '--homedir', option(:gnupghome), '-qd', stdin_data: data, binmode: true).first
end`

func TestEachKeyOfAHierarchyDecryptsAndBackendsAreMasked(t *testing.T) {
	s := newSite(t, "a")
	dir, moved := s.masterFolder(nil)
	values := strings.Fields(s.tool(`cd ` + dir + `; eyaml createkeys 2>/dev/null >&2; eyaml encrypt -q -o string -s marked-second-key
		mkdir -m 700 gpg; export GNUPGHOME=$PWD/gpg; gpg -q --batch --passphrase '' --quick-gen-key lab@lab.test future-default 2>/dev/null
		printf marked-by-gpg | gpg -qer lab@lab.test 2>/dev/null | base64 -w0; gpgconf --kill all; chown -R puppet: .`))
	s.writeAll(map[string]string{
		"code/hiera.yaml": moved(`version: 5
hierarchy:
  - {name: own, lookup_key: eyaml_lookup_key, path: own.yaml}
  - {name: second, lookup_key: eyaml_lookup_key, path: second.yaml, options: {pkcs7_private_key: /srv/master/keys/private_key.pkcs7.pem, pkcs7_public_key: /srv/master/keys/public_key.pkcs7.pem}}
  - {name: gpg, lookup_key: eyaml_lookup_key, path: gpg.yaml, options: {gpg_gnupghome: /srv/master/gpg}}
  - {name: vault, data_hash: m::vault}`),
		"code/data/own.yaml":    "a: ENCRYPT[marked-bridges-key]",
		"code/data/second.yaml": "b: " + values[0],
		"code/data/gpg.yaml":    "c: ENC[GPG," + values[1] + "]",
		"code/modules/m/lib/hiera/backend/eyaml/encryptors/gpg.rb": "module Hiera::Backend::Eyaml::Encryptors; end\n" + gpgPlugin,
		"code/modules/m/functions/vault.pp":                        "function m::vault($options, $context) { { 'd' => 'marked-by-a-backend' } }",
		"code/manifests/site.pp":                                   `$all = ['a', 'b', 'c', 'd'].map |$key| { lookup($key) }.join(' ') notice($all) file { '/etc/all': content => $all }`,
	})
	s.write("bridge.yaml", s.eyamlConfig()+"puppet: {code: code}\n")
	s.bridge(0, "check")
	s.bridge(0, "run-all")
	equal(t, s.on("a", "cat /etc/all"), "marked-bridges-key marked-second-key marked-by-gpg marked-by-a-backend")
	contains(t, s.read("logs/latest/hosts/a.log"), "******** ******** ******** ********")
}
