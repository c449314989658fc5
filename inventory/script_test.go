package inventory

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// scripted is a site whose source cmdb runs the file body, and counts its calls.
func scripted(t *testing.T, body string) *testSite {
	s := siteWith(t, "cmdb", "#!/bin/sh\necho \"$*\" >>calls\n. ./body\n")
	s.check(os.Chmod("cmdb", 0o755))
	s.write("body", body)
	s.opts.CacheDir, s.opts.ScriptMaxStale = "cache", time.Hour
	return s
}

const twoHosts = `echo '{"web": ["a", "b"], "disabled": ["b"], "_meta": {"hostvars": {"a": {"n": 1}}}}'`

func (s *testSite) calls() string {
	text, _ := os.ReadFile("calls")
	return string(text)
}

func TestAnswersToHost(t *testing.T) {
	for answer, want := range map[string]map[string]any{"": {}, "{}": {}, "n: 1": {"n": 1}, `{"n": 1e5}`: {"n": 1e5}} {
		s := scripted(t, `test $1 = --list && echo '{"w": ["a"]}' || printf '`+answer+"'")
		s.equal(s.load().Host("a").Vars, want)
	}
}

func TestAScriptRunsOncePerReadingAndNeverOffline(t *testing.T) {
	s := scripted(t, twoHosts)
	s.opts.Offline = true
	s.equal(s.load().Regions(), []Region{{Cloud: "script", Region: "cmdb", State: RegionMissing, Reason: "the script was not run"}})

	s.opts.Offline, s.opts.Sources = false, []string{"cmdb", "./cmdb"}
	s.withServers(RegionFresh, claimingServer)
	inv := s.load()
	s.equal(s.disabled(inv), "b")
	s.equal(inv.Host("a").Vars, map[string]any{"n": 1})
	s.equal(inv.Origins()["cmdb"], []string{"a", "b"})
	s.equal(inv.Regions()[1].State, RegionFresh)
	s.equal(inv.Host("a").Stale, false)

	s.opts.Offline = true
	s.equal(s.disabled(s.load()), "b")
	s.equal(s.calls(), "--list\n")
}

func TestAScriptThatFailsIsNeverAnEmptyFleet(t *testing.T) {
	for body, want := range map[string]string{
		"echo {}; echo noise >&2; echo no route >&2; exit 3": "exit status 3: no route",
		"kill -9 $$":                                        "signal: killed",
		"true":                                              "it printed nothing",
		"echo Connecting; echo {}":                          "line 1 of its list is not JSON",
		`echo '{"web": ["a"'`:                               "is not JSON",
		"echo null":                                         "is not an object",
		`echo '{"web": {"hosts": "a"}}'`:                    `hosts of group "web" is not a list of names`,
		`echo '{"web": ["../a"]}'`:                          "not the name of a host",
		`echo '{"web": [null]}'`:                            "not the name of a host",
		`echo '{"_meta": {"hostvars": [1]}}'`:               "_meta.hostvars is not",
		`test $1 = --list && echo '{"w":["a"]}'`:            "with --host a, exit status 1",
		`test $1 = --host && echo no || echo '{"w":["a"]}'`: "its answer to --host a is not a JSON object",
		"sleep 600 & sleep 600":                             "did not finish in 50ms",
		"head -c 70000000 /dev/zero":                        "more than the limit of 64 MiB",
	} {
		t.Run(body, func(t *testing.T) {
			s := scripted(t, body)
			failing := func() (*Inventory, error) {
				s.write("body", body)
				if strings.HasPrefix(body, "sleep") {
					s.opts.ScriptTimeout = 50 * time.Millisecond
				}
				defer func() { s.opts.ScriptTimeout = 0 }()
				return s.try()
			}
			_, err := failing()
			s.contains(fmt.Sprint(err), "cmdb failed, and has no earlier output")
			s.contains(fmt.Sprint(err), want)
			if strings.HasPrefix(body, "head") {
				return // once is dear enough
			}

			s.write("body", twoHosts)
			s.load()
			inv, err := failing()
			s.check(err)
			s.equal(s.selected(inv, "web"), []string{"a", "b"})
			s.equal(s.disabled(inv), "b")
			s.equal(inv.Regions()[0].State, RegionStale)
			s.equal(inv.Host("a").Stale, true) // so no new host key is accepted for it
			s.contains(s.warned(), want)

			s.opts.ScriptMaxStale = 0
			_, err = failing()
			s.contains(fmt.Sprint(err), "is past max_stale")
		})
	}
}

func TestScriptsThatCannotRun(t *testing.T) {
	s := scripted(t, twoHosts)
	s.check(os.Chmod("cmdb", 0o644))
	_, err := s.try()
	s.contains(fmt.Sprint(err), "run chmod +x")
	s.check(os.Chmod("cmdb", 0o755))
	for _, text := range []string{"#!/bin/sh\r\necho {}\r\n", "#!/usr/bin/env sh\r\necho {}\r\n", "\ufeff#!/bin/sh\necho {}\n"} {
		s.write("cmdb", text)
		_, err = s.try()
		s.contains(fmt.Sprint(err), "without carriage returns")
	}
}

func TestAScriptsStoredOutputIsRead(t *testing.T) {
	stored, err := os.ReadFile("testdata/script-format1.json")
	s := scripted(t, twoHosts)
	s.check(err)
	s.load()
	files, _ := filepath.Glob("cache/*")
	s.write(files[0], string(stored))
	s.opts.Offline = true
	s.equal(s.load().Host("old").Address, "192.0.2.1")
}

func TestASavedListIsReadHoweverItWasSaved(t *testing.T) {
	const list = "{\n\t\"us east\": [\"a\"],\n\t\"disabled\": [\"A\"],\n\t\"_meta\": {\"hostvars\": {\"a\": {\"s\": \"\\ud83d\\ude00\\/\"}}}\n}\n"
	for _, text := range []string{list, "\ufeff" + strings.ReplaceAll(list, "\n", "\r\n")} {
		s := siteWith(t, "saved.json", text)
		inv := s.load()
		s.equal(s.selected(inv, "us_east"), []string{"a"})
		s.equal(inv.Host("a").Var("s"), "😀/")
		s.contains(s.why(inv, "a"), "saved.json:3")
	}
	s := siteWith(t, "saved.json", strings.TrimSuffix(list, "}\n"))
	_, err := s.try()
	s.contains(fmt.Sprint(err), "saved.json: line 5 of its list is not JSON")
}

func TestRoster(t *testing.T) {
	s := siteWith(t, "roster", `
web1: 192.0.2.1
db1:
  host: 192.0.2.2
  user: admin
  sudo: true
  port: 2222
  priv: /etc/salt/key
  passwd: hunter2222
  timeout: 5
  ssh_options: [ProxyJump=gw, ProxyCommand=nc %h %p]
`, "more.yaml", "db2: {host: 192.0.2.3, user: fred}")
	var secrets []string
	s.opts.Secret = func(values ...string) { secrets = append(secrets, values...) }
	inv := s.load()
	s.equal(s.selected(inv, "all"), []string{"web1", "db1", "db2"})
	s.equal(inv.Host("web1").Address, "192.0.2.1")
	s.equal(inv.Host("db1").Vars, map[string]any{
		"ansible_host": "192.0.2.2", "ansible_user": "admin", "ansible_port": 2222, "ansible_ssh_private_key_file": "/etc/salt/key",
		"ansible_ssh_common_args": "-o ProxyJump=gw -o 'ProxyCommand=nc %h %p'",
	})
	s.equal(secrets, []string{"hunter2222"})
	s.contains(s.warned(), "roster:9: bridge does not use a roster's passwd")
	s.contains(s.warned(), "more.yaml:1: salt-ssh works as this user")

	for text, want := range map[string]string{
		"a: {host: x, prot: 22}":                   `did you mean "port"`,
		"disabled: {host: db1}":                    `did you mean "hosts"`,
		"a: {user: root}":                          "a has no host",
		"a: {host: x, sudo_user: fred}":            "cannot honour sudo_user",
		"a: {host: x, minion_opts: {}}":            "cannot honour a roster's minion_opts",
		"a: {host: 'sdb://hosts/a'}":               "does not render",
		"a:\n  host: '{{ ip }}'":                   "roster:2: bridge does not render",
		"\n{% for i in [1] %}\na: x\n{% endfor %}": "roster:2: bridge does not render",
		"#!py\ndef run(): pass":                    "roster:1: bridge does not render",
	} {
		s := siteWith(t, "roster", text)
		_, err := s.try()
		s.contains(fmt.Sprint(err), want)
	}
	s = siteWith(t, "roster", "web: {hosts: {a: {host: x}}}")
	s.equal(s.selected(s.load(), "web"), []string{"a"})
}
