package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"bridge/lab"
	"bridge/lab/master"
)

const puppetMaster = "puppet.example.org"

// roles has the hosts that a case may use, with the pp_role in the certificate of each.
var roles = map[string]string{"web1.example.org": "web", "web2.example.org": "canary", "lb1.example.org": "balancer"}

// A puppetCase is a small control repository and its agents.
type puppetCase struct {
	Name        string
	Hosts       []string
	Files       map[string]string            // environments/… and enc; ENCRYPT[text] becomes an eyaml value
	Modules     []string                     // of lab.Modules
	Server      map[string]string            // the files under /srv/master, which belong to the user puppet
	Settings    map[string]string            // of the [server] section
	Exports     []string                     // resource types; with any, the agents run until nothing changes
	Facts       map[string]json.RawMessage   // by host, as are the rest
	Extensions  map[string]map[string]string // which must agree with roles
	Environment map[string]string            // the agent's own setting
}

func (c puppetCase) check() error {
	for _, host := range c.Hosts {
		if roles[host] == "" {
			return fmt.Errorf("a case's hosts must be among %v", slices.Sorted(maps.Keys(roles)))
		}
		if got := c.Extensions[host]; got != nil && !maps.Equal(got, map[string]string{"pp_role": roles[host]}) {
			return fmt.Errorf("the only extension of %s is pp_role: %s", host, roles[host])
		}
	}
	return nil
}

// A puppetSite is a server and its agents. They take minutes to start, so all cases share them.
type puppetSite struct {
	dir    string
	fleet  *lab.Fleet
	server *master.Puppet
}

func (s *puppetSite) start() (err error) {
	if s.fleet, err = lab.Up(s.dir, 0, append(slices.Sorted(maps.Keys(roles)), puppetMaster)...); err != nil {
		return err
	}
	if s.server, err = master.StartPuppet(s.fleet.Host(puppetMaster), nil); err != nil {
		return err
	}
	for host, role := range roles {
		err = errors.Join(err, s.server.Enrol(s.fleet.Host(host), role))
	}
	return err
}

func (s *puppetSite) close() {
	if s.fleet != nil {
		s.fleet.Down()
	}
}

func (s *puppetSite) record(line []byte) (outcomes []outcome, err error) {
	var c puppetCase
	if err := errors.Join(json.Unmarshal(line, &c), c.check()); err != nil {
		return nil, err
	}
	if s.fleet == nil {
		if err := s.start(); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(s.resetServer(c), s.resetAgents(c)); err != nil {
		return nil, err
	}
	shares := len(c.Exports) > 0 || strings.HasPrefix(c.Name, "query/")
	for round := range 3 {
		outcomes = nil
		// A first round without changes is not the last, since its exports may have come too late to be collected.
		again := round == 0
		for _, host := range c.Hosts {
			o, changed, err := s.runAgent(s.fleet.Host(host), c.Environment[host])
			if err != nil {
				return nil, err
			}
			outcomes, again = append(outcomes, o), again || changed
		}
		if !shares || !again {
			break
		}
	}
	return outcomes, nil
}

var toEncrypt = regexp.MustCompile(`ENCRYPT\[(.*?)\]`)

func (s *puppetSite) resetServer(c puppetCase) (err error) {
	run := func(script string, args ...string) {
		_, failure := s.server.Run(script, args...)
		err = errors.Join(err, failure)
	}
	for host := range roles {
		err = errors.Join(err, s.server.Forget(host))
	}
	run(`rm -rf "$1" /srv/master; mkdir -p "$1/modules" "$1/environments/production" /srv/master`, master.PuppetCode)
	for _, module := range c.Modules {
		run(`test -d "$1" || { echo "add ${1##*/} to lab/install"; exit 1; }; ln -s "$1" "$2"`,
			lab.Modules+"/"+module, master.PuppetCode+"/modules/"+lab.ModuleName(module))
	}
	for name, text := range c.Files {
		c.Files[name] = toEncrypt.ReplaceAllStringFunc(text, func(match string) string {
			value, failure := s.server.Encrypt(toEncrypt.FindStringSubmatch(match)[1])
			err = errors.Join(err, failure)
			return value
		})
	}
	err = errors.Join(err, s.server.Write(master.PuppetCode, c.Files), s.server.Write("/srv/master", c.Server))
	run("chown -R puppet: /srv/master")
	settings := map[string]string{}
	if c.Files["enc"] != "" {
		settings["node_terminus"] = "exec"
	}
	maps.Copy(settings, c.Settings)
	return errors.Join(err, s.server.Configure(settings))
}

func (s *puppetSite) resetAgents(c puppetCase) error {
	for _, host := range c.Hosts {
		_, err := s.fleet.Host(host).Run(`rm -rf "$1" /var/cache/puppet/*; mkdir -p "$1" /etc/facter/facts.d
			printf %s "$2" >/etc/facter/facts.d/case.json`, out, cmp.Or(string(c.Facts[host]), "{}"))
		if err != nil {
			return err
		}
	}
	return nil
}

// runAgent runs a host's agent once, and waits until PuppetDB has stored its catalog.
func (s *puppetSite) runAgent(h *lab.Host, environment string) (o outcome, changed bool, err error) {
	var said strings.Builder
	agent := h.Command(`puppet agent --test --color=false ${ENVIRONMENT:+--environment "$ENVIRONMENT"}`)
	agent.Env, agent.Stderr = append(agent.Env, "ENVIRONMENT="+environment), &said
	exit := agent.Run()
	code, failure := agent.ProcessState.ExitCode(), ""
	if code < 0 || strings.Contains(said.String(), "No more routes") {
		return o, false, fmt.Errorf("%s did not get an answer from the server: %w\n%s", h.Name, exit, &said)
	}
	if code != 0 && code != 2 {
		failure = fmt.Sprint(&said, exit)
	}
	o, err = outcomeOf(h, failure)
	return o, code&2 != 0, errors.Join(err, s.server.Settle())
}
