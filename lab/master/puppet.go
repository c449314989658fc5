package master

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strings"

	"bridge/lab"
)

// PuppetCode is a Puppet Server's codedir.
const PuppetCode = "/etc/puppet/code"

const puppetConf = `[main]
certname = %[1]s
server = %[1]s
basemodulepath = ` + PuppetCode + `/modules
[server]
autosign = true
storeconfigs = true
storeconfigs_backend = puppetdb
reports = puppetdb
external_nodes = ` + PuppetCode + "/enc\n"

//go:embed puppet.sh
var startPuppet string

// Puppet is Debian's Puppet Server with one JRuby, and PuppetDB with its PostgreSQL.
type Puppet struct {
	*lab.Host
	settings map[string]string
}

// StartPuppet installs the servers on a host, from what lab/install puppetserver has
// downloaded, and waits until they answer. The settings are as for Configure.
func StartPuppet(h *lab.Host, settings map[string]string) (*Puppet, error) {
	p := &Puppet{h, settings}
	return p, p.start("grep -q 1 /run/puppetdb/restart && grep -q 1 /run/puppetserver/restart")
}

func (p *Puppet) start(ready string, args ...string) error {
	if err := p.writeSettings(); err != nil {
		return err
	}
	if _, err := p.Run(startPuppet, append([]string{lab.Tools + "/puppetserver", p.Name}, args...)...); err != nil {
		return err
	}
	return p.await(ready)
}

func (p *Puppet) await(condition string) error {
	return await(p.Host, condition, "/var/log/puppet*.out /var/log/puppetserver/puppetserver.log")
}

func (p *Puppet) writeSettings() error {
	conf := fmt.Sprintf(puppetConf, p.Name)
	for _, name := range slices.Sorted(maps.Keys(p.settings)) {
		conf += name + " = " + p.settings[name] + "\n"
	}
	return p.Write("/etc/puppet", map[string]string{"puppet.conf": conf})
}

// Configure replaces the further settings of the [server] section, and reloads the server if they are new.
func (p *Puppet) Configure(settings map[string]string) error {
	if maps.Equal(settings, p.settings) {
		return nil
	}
	p.settings = settings
	if err := p.writeSettings(); err != nil {
		return err
	}
	if _, err := p.Run("printf 0 >/run/puppetserver/restart; kill -HUP $(cat /run/puppetserver.pid)"); err != nil {
		return err
	}
	return p.await("grep -q 1 /run/puppetserver/restart")
}

// Enrol gives a host's agent a certificate, with a role as its pp_role.
func (p *Puppet) Enrol(h *lab.Host, role string) error {
	if err := introduce(h, p.Host); err != nil {
		return err
	}
	_, err := h.Run(`printf '[main]\ncertname = %s\nserver = %s\n' "$1" "$2" >/etc/puppet/puppet.conf
		echo "extension_requests: {pp_role: $3}" >/etc/puppet/csr_attributes.yaml
		puppet ssl bootstrap --waitforcert 0`, h.Name, p.Name, role)
	return err
}

// Encrypt returns a text as an eyaml value, under the key in /etc/puppet/eyaml.
func (p *Puppet) Encrypt(text string) (string, error) {
	value, err := p.Run(`printf %s "$1" | eyaml encrypt --stdin -o string --pkcs7-public-key /etc/puppet/eyaml/public_key.pkcs7.pem`, text)
	return strings.TrimSpace(value), err
}

// Forget removes all that PuppetDB has about a host.
func (p *Puppet) Forget(name string) error {
	command := fmt.Sprintf(`{"command": "delete", "version": 1, "payload": {"certname": %q}}`, name)
	_, err := p.Run(`curl -fsS --json "$1" localhost:8080/pdb/admin/v1/cmd`, command)
	return err
}

// Settle waits until PuppetDB has stored all that it was sent.
func (p *Puppet) Settle() error {
	return p.await(`curl -fsS localhost:8080/status/v1/services/puppetdb-status | grep -q '"queue_depth":0'`)
}
