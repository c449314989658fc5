package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sourcegraph/conc/iter"

	"bridge/internal/action/puppet"
	"bridge/internal/action/puppet/puppetdb"
	"bridge/internal/record/facts"
	"bridge/internal/secrets/mask"
	"bridge/inventory"
	"bridge/lab/bench/simulated"
)

const (
	roles     = 10
	resources = 400

	bridgeConfig = `inventory: {sources: [hosts]}
state_dir: state
playbooks: [site.yaml]
puppet: {code: code, compile: bastion}
`
)

type object = map[string]any

// writeSite stores each host as a compile does. It writes bridge.yaml last.
func writeSite(dir string) error {
	problems := make([]error, *hosts)
	iter.ForEachIdx(problems, func(i int, problem *error) { *problem = writeHost(dir, i+1) })
	if err := errors.Join(errors.Join(problems...), os.MkdirAll(filepath.Join(dir, "code", "manifests"), 0o750)); err != nil {
		return err
	}
	write := func(name, text string) error { return os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600) }
	return errors.Join(write("code/manifests/site.pp", ""), write("site.yaml", "- {hosts: all, puppet: {}}\n"),
		write("hosts", fmt.Sprintf("host[1:%d]\n", *hosts)), write("bridge.yaml", bridgeConfig))
}

func writeHost(dir string, i int) error {
	name, store := fmt.Sprint("host", i), &facts.Store{StateDir: filepath.Join(dir, "state"), Mask: &mask.Masker{}}
	values := simulated.Facts()
	values["os"] = object{"release": object{"major": fmt.Sprint(12 + i%2)}}
	values["networking"] = object{"hostname": name, "ip": fmt.Sprintf("10.0.%d.%d", i/250, i%250)}
	catalog := puppetdb.Catalog{Environment: "production", Time: time.Now()}
	catalog.Facts, _ = json.Marshal(values)
	catalog.Trusted, _ = json.Marshal(object{"certname": name})
	catalog.Resources, _ = json.Marshal(resourcesOf(name, fmt.Sprint("role::r", i%roles)))
	if err := store.Put(facts.Puppet, &inventory.Host{ID: name}, catalog.Facts, func(*facts.Report) {}); err != nil {
		return err
	}
	key, err := store.Cipher()
	if err != nil {
		return err
	}
	file, err := puppet.CatalogFile(store, name, name, "")
	if err != nil {
		return err
	}
	return puppetdb.Write(file, catalog, key)
}

// resourcesOf returns a role, an export, and classes of a package, a service and some files.
func resourcesOf(host, role string) (all []object) {
	add := func(kind, title, class string, parameters object) {
		all = append(all, object{
			"type": kind, "title": title, "exported": kind == "Sshkey", "parameters": parameters, "line": len(all),
			"file": "/etc/puppet/code/modules/" + strings.ReplaceAll(class, "::", "/manifests/") + ".pp",
			"tags": []string{strings.ToLower(kind), "class", "node", "default", "role", role, "profile", class},
		})
	}
	add("Class", strings.Replace(role, "role::r", "Role::R", 1), role, object{"port": 8080})
	add("Sshkey", host, role, object{"type": "ssh-ed25519", "key": strings.Repeat(host, 8)})
	add("File", "/srv/backup", role, object{"ensure": "directory", "owner": "backup"})
	for n := range resources - len(all) {
		part := fmt.Sprint("part", n/10)
		switch class := "profile::" + part; n % 10 {
		case 0:
			add("Class", fmt.Sprint("Profile::Part", n/10), class, object{"manage_service": true, "servers": []string{"a.example.org", "b.example.org"}})
		case 1:
			add("Package", part, class, object{"ensure": "installed"})
		case 2:
			add("Service", part, class, object{"ensure": "running", "enable": true, "require": "Package[" + part + "]"})
		default:
			add("File", fmt.Sprintf("/etc/%s/file%d.conf", part, n%10), class, object{
				"ensure": "file", "owner": "root", "group": "root", "mode": "0644", "notify": "Service[" + part + "]",
				"content": strings.Repeat("setting = \"a value for "+host+"\"\n", 8),
			})
		}
	}
	return all
}
