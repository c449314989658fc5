//go:build lab

package e2e

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bridge/lab/cloud"
)

// markedValues are one secret of each kind, by the key that holds it.
var markedValues = map[string]string{
	"plain":   `marked-plain "é' \ #{x}/😀`,
	"aged":    "marked-age",
	"armored": "marked-armored-age",
	"inline":  "marked-eyaml",
	"block":   "marked-block-line-one\nmarked-block-line-two\nAg==",
}

// markedForms are what gives a marked secret away: the mark, its base64 at each
// alignment, and the keys that decrypt.
func markedForms(s *site) []string {
	forms := []string{"marked-", cloud.Password, "AGE-SECRET-KEY", strings.Split(s.read("keys/private_key.pkcs7.pem"), "\n")[3]}
	for skip := range 3 {
		encoded := base64.StdEncoding.EncodeToString([]byte("..."[:skip] + "marked-"))
		forms = append(forms, encoded[(skip*8+5)/6:(skip+len("marked-"))*8/6])
	}
	return forms
}

// plantSecrets encrypts markedValues with the real tools, and configures a site
// that also has a cloud's password.
func (s *site) plantSecrets(engines string) {
	s.write("block", markedValues["block"])
	s.write("secrets/common.yaml", fmt.Sprintf("plain: %q\n", markedValues["plain"]))
	s.tool(`mkdir secrets/group_vars secrets/host_vars secrets/files
		age-keygen -o age.key; eyaml createkeys
		echo 'aged: marked-age' | age -e -i age.key -o secrets/group_vars/all.yaml.age
		echo 'armored: marked-armored-age' | age -e -a -i age.key -o secrets/group_vars/web.age
		printf 'marked-file\n\377\000' | age -e -i age.key -o secrets/files/tls.key.age
		{ eyaml encrypt -q -o string -l inline -s marked-eyaml; eyaml encrypt -q -o block -l block -f block; echo 'port: 0644'; } >secrets/group_vars/prod.eyaml
		age-keygen -o other.key; echo 'k: marked-locked' | age -e -i other.key -o secrets/host_vars/locked.yaml.age`)
	contains(s.t, s.read("secrets/group_vars/prod.eyaml"), "block: >\n")
	s.inventory("[web]\ngood\nbad\n[prod:children]\nweb")
	s.write("clouds.yaml", "clouds:\n"+s.cloud().Entry("lab"))
	s.write("bridge.yaml", strings.NewReplacer(
		"{dir: secrets}", "{dir: secrets, age_identity: age.key, eyaml_key: keys/private_key.pkcs7.pem}",
		"inventory: {", "inventory: {openstack: {clouds_file: clouds.yaml}, ",
	).Replace(baseConfig)+engines+"\n")
}

// leaks returns the files under some paths that hold one of forms, compressed
// or not, and how many were compressed.
func leaks(t *testing.T, forms []string, paths ...string) (found []string, compressed int) {
	for _, root := range paths {
		must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			data, err := os.ReadFile(path)
			if z, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
				data, _ = io.ReadAll(z)
				compressed++
			}
			if slices.ContainsFunc(forms, func(form string) bool { return bytes.Contains(data, []byte(form)) }) {
				found = append(found, path)
			}
			return err
		}))
	}
	return found, compressed
}

const markedManifest = `
$values = ['plain', 'aged', 'armored', 'inline', 'block'].map |$key| {
  $value = lookup($key)
  notice("${key} is ${value}")
  notice("${key} sums to ${sha256($value)}")
  notice("${key} quoted ${String([$value])} ${String($value, '%#p')}")
  notice("${key} in Ruby ${inline_template('<%= @value.inspect %> <%= @value.dump %> <%= JSON.generate([@value], ascii_only: true) %>')}")
  [0, 1, 50].each |$n| { notice("${key} in base64 ${inline_template('<%= ["." * @n + @value].pack("m") %>')}") }
  $value
}
notice("port is ${lookup('port')}")
if $trusted['certname'] == 'bad' and $facts['stage'] == 'compile' { fail("no good: ${values}") }
notify { "titled ${values[1]}": message => $values[4] }
file { '/etc/motd': content => "public line\n${values.join("\n")}\n", noop => true }
if $trusted['certname'] == 'bad' {
  exec { 'refuse': command => "/bin/sh -c 'cat /run/bridge/secrets/*/*; echo ${values[3]}; false'" }
}`

const markedStates = `
{% for key in ['plain', 'aged', 'armored', 'inline', 'block', 'gpg'] %}
say {{ key }}:
  cmd.run:
    - name: printf %s "$V" | sha256sum; echo "{{ key }} is $V"; printf ".%s" "$V" | base64
    - env: [{V: {{ pillar[key] | json }}}]
{% endfor %}
titled {{ pillar.gpg }}:
  test.succeed_with_changes: [{comment: {{ pillar.items() | list | string | json }}}]
/etc/motd:
  file.managed: [{contents: {{ ("public line\n" ~ pillar.block ~ "\n" ~ pillar.gpg) | json }}}]
echo restored >/etc/motd: cmd.run
{% if grains.id == 'bad' %}
refuse:
  cmd.run: [{name: "echo {{ pillar.gpg }} {{ pillar.aged }} >&2; false"}]
{% endif %}`

// Marked secrets of each kind are printed by runs that succeed and runs that
// fail. Then every byte that bridge wrote or published, and every host, is searched.
func TestSecretsLeaveNoTrace(t *testing.T) {
	s := newSite(t, "good", "bad", "locked")
	s.plantSecrets(`puppet: {code: code}
salt: {file_roots: [salt], pillar_roots: [pillar], trusted_grains: []}
playbooks: [puppet.yaml, salt.yaml, files.yaml]
notify: {mqtt: mqtt.yaml, prometheus: out/bridge.prom}`)
	s.write("code/manifests/site.pp", markedManifest)
	s.write("salt/say.sls", markedStates)
	s.write("salt/broken.sls", "a: {{ pillar.gpg }}: {{ pillar.plain }}: [\n")
	s.write("puppet.yaml", "- {hosts: [web, locked], puppet: {facts: {stage: apply}}}\n")
	s.write("salt.yaml", "- {hosts: [web, locked], salt: {states: [say]}}\n")
	s.write("files.yaml", `
- {hosts: good, files: [{src: files/tls.key, dest: /etc/tls.key}], check: cat /etc/tls.key; base64 /etc/tls.key}
- {hosts: localhost, run: cat clouds.yaml mqtt.yaml; false}`)
	s.write("broken.yaml", "- {hosts: bad, puppet: {facts: {stage: compile}}}\n- {hosts: bad, salt: {states: [broken]}}\n")

	s.env = []string{"SALT_CONFIG_DIR=" + s.path("master")}
	s.write("master/master", "gpg_keydir: "+s.path("gpg")+"\n")
	s.write("pillar/top.sls", "base: {'*': [gpg]}\n")
	t.Cleanup(func() { _ = exec.Command("gpgconf", "--homedir", s.path("gpg"), "--kill", "all").Run() })
	s.tool(`mkdir -m 700 gpg out; gpg --homedir gpg --batch --passphrase '' --quick-generate-key pillar future-default
		{ printf '#!yaml|gpg\ngpg: |\n'; printf marked-gpg | gpg --homedir gpg --batch -aer pillar | sed 's/^/  /'; } >pillar/gpg.sls
		mosquitto_passwd -c -b passwords infra marked-broker`)
	s.write("mosquitto.conf", "user root\nlistener 18884 127.0.0.1\npassword_file passwords\nlog_type all\n")
	s.write("mqtt.yaml", "mqtt_hostname: 127.0.0.1\nmqtt_port: 18884\nmqtt_username: infra\nmqtt_password: marked-broker\n")
	s.daemon("broker.log", "mosquitto -c mosquitto.conf")
	s.await("the broker", func() bool { return strings.Contains(s.read("broker.log"), " running") })
	s.daemon("out/mqtt", "mosquitto_sub -h 127.0.0.1 -p 18884 -u infra -P marked-broker -v -t '#'")
	s.await("the subscriber", func() bool { return strings.Contains(s.read("broker.log"), "Sending SUBACK") })

	// A host's own settings must not show diffs, nor put a catalog on its disk.
	s.on("good", `printf '[main]\nshow_diff = true\ncatalog_cache_terminus = json\ngraph = true\n' >/etc/puppet/puppet.conf`)

	count := 0
	bridge := func(code int, args ...string) *invocation {
		t.Helper()
		i := s.bridge(code, args...)
		count++
		s.write(fmt.Sprintf("out/console-%d-%s", count, args[0]), i.output())
		return i
	}

	hosts := bridge(2, "run-all", "--diff", "--json").statuses(
		"good changed", "bad failed", "locked failed", "good changed", "bad failed", "locked failed", "good changed", "localhost failed")
	files := []string{"group_vars/web.age", "group_vars/prod.eyaml", "group_vars/all.yaml.age", "common.yaml"}
	for _, engine := range []int{0, 3} {
		equal(t, hosts[engine].Secrets, files)
		contains(t, hosts[engine+1].Reason, "refuse", "echo ********")
		contains(t, hosts[engine+2].Reason, "host_vars/locked.yaml.age: cannot be decrypted")
		equal(t, hosts[engine+2].Secrets, nil)
	}
	equal(t, hosts[6].Secrets, []string{"files/tls.key.age"})
	equal(t, s.Host("locked").Connections(), 0)

	// Each engine had the true values, printed them, and showed a masked diff.
	puppetLog, saltLog, _ := strings.Cut(s.read("logs/latest/hosts/good.log"), "salt.yaml")
	for _, log := range []string{puppetLog, saltLog} {
		for key, value := range markedValues {
			contains(t, log, key+" is ********", fmt.Sprintf("%x", sha256.Sum256([]byte(value))))
		}
		contains(t, log, "titled ********", "+public line", "+********")
	}
	contains(t, puppetLog, "port is 420")
	contains(t, saltLog, "gpg is ********", fmt.Sprintf("%x", sha256.Sum256([]byte("marked-gpg"))))
	contains(t, s.read("logs/latest/hosts/localhost.log"), "  password: ********", "mqtt_password: ********")
	bridge(0, "report", "-o", "out/report.html")
	contains(t, s.read("out/report.html"), "echo ********")

	// Without --diff there is none.
	bridge(0, "run", "puppet.yaml", "salt.yaml", "--limit", "good")
	equal(t, strings.Contains(s.read("logs/latest/hosts/good.log"), "public line"), false)

	contains(t, bridge(2, "run", "broken.yaml").output(), "no good: [********", "broken")
	contains(t, bridge(0, "exec", "good", "--", "cat /etc/tls.key").output(), "********")
	for _, args := range [][]string{{"status"}, {"status", "--json"}, {"runs", "--json"}, {"logs", "bad"}, {"secrets"}, {"secrets", "who", "block", "-l", "web"}} {
		bridge(0, args...)
	}
	for range 5 { // until the engines' runs are compressed
		bridge(0, "exec", "localhost", "--", "true")
	}
	s.await("the messages", func() bool { return strings.Count(s.read("out/mqtt"), "finish/FAILED") >= 4 })

	forms := markedForms(s)
	found, _ := leaks(t, forms, s.path("out"), s.path("state"), s.path("generated-groups"))
	equal(t, found, nil)
	found, compressed := leaks(t, forms, s.path("logs"))
	equal(t, found, nil)
	equal(t, compressed >= 3, true)
	for _, form := range forms {
		for _, h := range s.Hosts() {
			found = append(found, s.traces(h.Name, form)...)
		}
	}
	const titles = "/run/bridge/puppet-state.yaml" // in memory, and root's alone
	equal(t, found, []string{s.Host("good").Disk() + "/root/etc/tls.key", s.Host("good").Path(titles), s.Host("bad").Path(titles)})
}

func TestSecretsAreNotShippedAsCode(t *testing.T) {
	s := newSite(t, "a")
	s.write("code/manifests/site.pp", "file { '/tmp/seen': content => lookup('k') }\n")
	s.write("code/private/other.yaml", "k: marked-other\n")
	s.write("code/tls/web.key", "marked-key\n")
	s.write("global.yaml", "version: 5\nhierarchy: [{name: g, datadir: /run/bridge/secrets, path: host_vars/a.yaml}]\n")
	s.tool(`mkdir -p secrets/host_vars/other secrets/files/deep; age-keygen -o code/age.key
		ln -s ../../../code/private/other.yaml secrets/host_vars/other/; ln code/tls/web.key secrets/files/deep/
		echo 'k: own' | age -e -i code/age.key -o secrets/host_vars/a.yml.age`)
	s.write("bridge.yaml", strings.Replace(baseConfig, "{dir: secrets}", "{dir: secrets, age_identity: code/age.key}", 1)+
		"puppet: {code: code, hiera_config: global.yaml}\n")
	s.bridge(0, "run-all")
	equal(t, s.on("a", "cat /tmp/seen"), "own")
	equal(t, append(s.traces("a", "marked-"), s.traces("a", "AGE-SECRET-KEY")...), nil)
}
