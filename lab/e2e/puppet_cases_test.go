//go:build lab

package e2e

import (
	"encoding/json"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"bridge/lab"
)

// A puppetCase is a small site, with what Puppet Server 7.9.5 and PuppetDB 7.12
// left on each agent once nothing changed any more.
type puppetCase struct {
	Name        string
	Hosts       []string
	Files       map[string]string // environments/… and enc
	Modules     []string          // Debian's puppet-module-NAME
	Exports     []string          // resource types
	Facts       map[string]json.RawMessage
	Extensions  map[string]map[string]string
	Environment map[string]string // each agent's own setting
	Server      map[string]string // the files under /srv/master, which belong to the user puppet
	Settings    map[string]string // of the [server] section
	Expect      map[string]any    // by host: the files under /etc/out, or "fails"
	Reasons     map[string]string // by each host that fails, a part of the reason that bridge gives
}

var puppetImage = flag.String("puppet-image", "/", "the system whose Puppet takes the master's cases, on hosts and on the bastion")

func TestPuppetMasterCases(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile("testdata/puppet-master.jsonl")
	must(t, err)
	for line := range strings.Lines(string(data)) {
		var c puppetCase
		must(t, json.Unmarshal([]byte(line), &c))
		t.Run(c.Name, func(t *testing.T) {
			c.run(newSiteFrom(t, *puppetImage, c.Hosts...), len(c.Exports) > 0)
		})
		if len(c.Exports) > 0 {
			t.Run(c.Name+"/no-grant", func(t *testing.T) { c.run(newSiteFrom(t, *puppetImage, c.Hosts...), false) })
		}
	}
}

func (c puppetCase) run(s *site, withGrants bool) {
	master := c.writeSite(s, withGrants)
	code := 0
	for _, host := range c.Hosts {
		s.on(host, "mkdir -p /etc/out /etc/facter/facts.d")
		if facts := c.Facts[host]; facts != nil {
			must(s.t, os.WriteFile(s.Host(host).Path("/etc/facter/facts.d/case.json"), facts, 0o644))
		}
		if *puppetImage != "/" && c.Modules != nil { // Debian 12's modules use facts that Puppet 8 sends only when asked
			s.on(host, `printf '\n[agent]\ninclude_legacy_facts = true\n' >>/etc/puppet/puppet.conf`)
		}
		if c.Expect[host] == "fails" {
			code = 2
		}
	}
	if *puppetImage != "/" {
		s.moveToHost(*puppetImage, master)
	}
	run := s.bridge(code, "run-all", "--json")
	got := map[string]any{}
	for _, entry := range run.record().Hosts { // a host's last entry is how it ended
		got[entry.Host] = s.filesUnder(entry.Host, "/etc/out")
		if entry.Status == "failed" {
			got[entry.Host] = "fails"
			if want := c.Reasons[entry.Host]; want == "" || !strings.Contains(entry.Reason, want) {
				s.t.Errorf("%s failed with %q, want %q", entry.Host, entry.Reason, want)
			}
		}
	}
	equal(s.t, got, c.Expect)
	if s.t.Failed() {
		s.t.Log(run.output())
	}
}

// masterFolder makes a folder of the bastion that belongs to the user puppet, with some files in
// which it stands for /srv/master. It returns the function that does the same to other texts.
func (s *site) masterFolder(files map[string]string) (dir string, moved func(string) string) {
	dir, err := os.MkdirTemp("/tmp", "bridge-master-")
	must(s.t, err)
	s.t.Cleanup(func() { os.RemoveAll(dir) })
	moved = strings.NewReplacer("/srv/master", dir).Replace
	for name, text := range files {
		s.writeEncrypted(filepath.Join("..", filepath.Base(dir), name), moved(text))
	}
	s.tool("chown -R puppet: " + dir)
	return dir, moved
}

// moveToHost makes a new host the bastion, with a copy of the site and of the master's folder.
func (s *site) moveToHost(image, master string) {
	h, err := s.AddFrom(image, "bastion")
	must(s.t, err)
	s.tool("tar -c --exclude='lab/h*' " + s.dir + " " + master + " 2>/dev/null | tar -xC " + h.Path("/") + "; cp " + s.binary + " " + h.Path("/bridge"))
	s.on("bastion", "chown -R puppet: "+master)
	enter := h.Command("").Args
	s.write("bridge", "#!/bin/sh\nexec "+strings.Join(enter[:len(enter)-3], " ")+` /bridge "$@"`)
	s.binary = s.path("bridge")
	must(s.t, os.Chmod(s.binary, 0o755))
}

// writeSite returns the master's folder.
func (c puppetCase) writeSite(s *site, withGrants bool) string {
	puppet, hostVars := map[string]any{"code": "environments/production", "compile": "bastion"}, map[string]any{}
	master, moved := s.masterFolder(c.Server)
	if c.Settings != nil {
		conf := "[server]\n"
		for name, value := range c.Settings {
			conf += name + " = " + moved(value) + "\n"
		}
		s.write("puppet.conf", conf)
		puppet["master_config"] = "puppet.conf"
	}
	if withGrants || c.Settings != nil { // either shows that the site had a master
		delete(puppet, "compile")
	}
	for name, text := range c.Files {
		s.writeEncrypted(name, moved(text))
		if name == "enc" {
			puppet["enc"] = name
		} else if !strings.HasPrefix(name, "environments/production/") {
			delete(puppet, "code")
			puppet["environments"] = "environments"
		}
		if strings.Contains(text, "%{facts.os.") {
			puppet["trusted_facts"] = []string{"os"}
		}
	}
	for _, module := range c.Modules {
		puppet["modules"] = []string{"modules"}
		s.puppetModule("modules", module)
	}
	exports := map[string]any{}
	for _, kind := range c.Exports {
		capitalized := regexp.MustCompile(`\b[a-z]`).ReplaceAllStringFunc(kind, strings.ToUpper)
		exports[capitalized] = map[string]string{"from": "all", "to": "all"}
	}
	if withGrants {
		puppet["exports"] = exports
	}
	for _, host := range c.Hosts {
		vars := map[string]any{"ansible_host": s.Host(host).Address}
		if extensions := c.Extensions[host]; extensions != nil {
			vars["puppet_extensions"] = extensions
		}
		if environment := c.Environment[host]; environment != "" {
			vars["puppet_environment"] = environment
		}
		hostVars[host] = vars
	}
	// The inventory keeps the case's order, which may put a collector first or last.
	inventory := "all:\n  hosts:\n"
	for _, host := range c.Hosts {
		inventory += "    " + host + ": " + asJSON(s.t, hostVars[host]) + "\n"
	}
	s.write("hosts.yaml", inventory)
	s.write("bridge.yaml", strings.Replace(s.eyamlConfig(), "[hosts]", "[hosts.yaml]", 1)+"puppet: "+asJSON(s.t, puppet)+"\n")
	return master
}

func asJSON(t *testing.T, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	must(t, err)
	return string(text)
}

// puppetModule copies one of Debian's modules, such as puppetlabs-stdlib, into a folder of the site.
func (s *site) puppetModule(dir, module string) {
	must(s.t, os.CopyFS(filepath.Join(s.path(dir), lab.ModuleName(module)), os.DirFS(filepath.Join(lab.Modules, module))))
}

var toEncrypt = regexp.MustCompile(`ENCRYPT\[(.*?)\]`)

// writeEncrypted writes a file with each ENCRYPT[text] in it as an eyaml value.
// A file that starts with #! is executable.
func (s *site) writeEncrypted(name, text string) {
	s.t.Helper()
	s.write(name, toEncrypt.ReplaceAllStringFunc(text, func(match string) string {
		s.write("plaintext", toEncrypt.FindStringSubmatch(match)[1])
		s.tool(`[ -d keys ] || eyaml createkeys; eyaml encrypt -q -o string -f plaintext >encrypted; rm plaintext`)
		return strings.TrimSpace(s.read("encrypted"))
	}))
	if strings.HasPrefix(text, "#!") {
		must(s.t, os.Chmod(s.path(name), 0o755))
	}
}

// eyamlConfig is baseConfig with the key that writeEncrypted made, if it made one.
func (s *site) eyamlConfig() string {
	if _, err := os.Stat(s.path("keys")); err != nil {
		return baseConfig
	}
	return strings.Replace(baseConfig, "{dir: secrets}", "{dir: secrets, eyaml_key: keys/private_key.pkcs7.pem}", 1)
}

// filesUnder returns the text of each file under a folder of a host, by path.
func (s *site) filesUnder(host, dir string) map[string]any {
	files, root := map[string]any{}, os.DirFS(s.Host(host).Path(dir))
	must(s.t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(root, name)
		files[filepath.Join(dir, name)] = string(text)
		return err
	}))
	return files
}
