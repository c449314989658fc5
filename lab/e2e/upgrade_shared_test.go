//go:build lab

package e2e

import (
	"strings"
	"testing"

	"bridge/runner"
)

// These tests have 8402c2c make a site in which lb collects from web1 and
// web2. web2 is pinned to a branch with another port, and each exporter has a
// password that a trusted value chooses.

const (
	collectorFirst = "- {name: lb, hosts: lb, ENGINE: {}}\n- {name: web, hosts: 'web*', ENGINE: {}}\n"

	// collectedStamps prints what would differ if a collected file were written again, even with the same text.
	collectedStamps = `find /etc/out -type f -printf '%p %i %C@\n' | sort`
)

// A sharingSite is that site, written for one engine.
type sharingSite struct {
	engine   string
	write    func(s *site)
	portFile string
	// claim sets the trusted fact or grain that chooses a host's password.
	claim func(s *site, host, role string)
}

var sharingSites = []sharingSite{
	{"puppet", writeExportingSite, "data/common.yaml", func(s *site, host, role string) { s.setFacts(host, "role="+role) }},
	{"salt", writeMiningSite, "pillar/port.sls", func(s *site, host, role string) { s.setGrains(host, "role: "+role) }},
}

func writeExportingSite(s *site) {
	s.writeAll(map[string]string{
		"code/hiera.yaml": `version: 5
defaults: {lookup_key: eyaml_lookup_key}
hierarchy: [{name: Roles, path: "roles/%{facts.role}.yaml"}, {name: Common, path: common.yaml}]`,
		"code/data/common.yaml":    "port: 80",
		"code/data/roles/web.yaml": "password: ENCRYPT[marked-of-web]",
		"code/data/roles/db.yaml":  "password: ENCRYPT[marked-of-db]",
		"code/manifests/site.pp": `
node /^web/ {
  file { '/etc/password': content => lookup('password') }
  @@file { "/etc/out/${trusted['certname']}": content => "${trusted['certname']} ${lookup('port')} ${lookup('password')}\n" }
}
node 'lb' {
  file { '/etc/out': ensure => directory, recurse => true, purge => true }
  File <<| |>>
}`,
	})
	s.write("bridge.yaml", s.eyamlConfig()+`playbooks: [site.yaml]
puppet: {code: code, trusted_facts: [role], exports: {File: {from: 'web*', to: lb}}}
`)
}

func writeMiningSite(s *site) {
	s.configure("playbooks: [site.yaml]\nsalt: {file_roots: [code/states], pillar_roots: [code/pillar], trusted_grains: [role]}")
	s.tree(`
-- code/pillar/top.sls
base: {'web*': [web]}
-- code/pillar/port.sls
port: 80
-- code/pillar/web.sls
{% import_yaml 'port.sls' as common %}
password: marked-of-{{ grains.role }}
mine_functions: {backend: {mine_function: test.echo, text: "{{ common.port }} marked-of-{{ grains.role }}"}}
-- code/states/top.sls
base: {'web*': [web], lb: [lb]}
-- code/states/web.sls
/etc/password: {file.managed: [{contents_pillar: password}]}
-- code/states/lb.sls
/etc/out/backends:
  file.managed:
    - makedirs: true
    - contents: |
        {%- for name, backend in salt['mine.get']('web*', 'backend') | dictsort %}
        {{ name }} {{ backend }}
        {%- endfor %}`)
}

// afterUpgrade runs a test for each engine, on a site that has been upgraded and has not run since.
func afterUpgrade(t *testing.T, test func(s *site, kind sharingSite)) {
	binary := release(t, "8402c2c")
	t.Parallel()
	for _, kind := range sharingSites {
		t.Run(kind.engine, func(t *testing.T) {
			s := newSite(t, "lb", "web1", "web2")
			s.binary = binary
			kind.write(s)
			s.write("site.yaml", strings.ReplaceAll(collectorFirst, "ENGINE", kind.engine))
			kind.claim(s, "web1", "web")
			kind.claim(s, "web2", "web")
			s.shell(`cd code; git init -qb main; git add -A; git commit -qm one; git checkout -qb trial
				echo 'port: 8080' >` + kind.portFile + `; git commit -qam trial; git checkout -q main`)
			s.bridge(0, "pin", "web2", "--ref", "trial", "--reason", "ticket 4711")
			s.bridge(0, "run-all")
			s.collected("web1 80 marked-of-web", "web2 8080 marked-of-web")
			s.bridge(0, "run-all", "--changed", "--json").statuses("lb skipped", "web1 skipped", "web2 skipped")

			s.upgrade()
			test(s, kind)
			equal(t, holding("marked-of", s.path("logs")), nil)
		})
	}
}

// collected checks the backends that lb has.
func (s *site) collected(want ...string) {
	s.t.Helper()
	equal(s.t, strings.Split(s.on("lb", "cat /etc/out/*"), "\n"), want)
}

// leavesTheCollectorAlone runs bridge, and checks that lb was applied and had
// nothing to change in any of its turns. A list that lacked an exporter for
// just one turn would show as a change.
func (s *site) leavesTheCollectorAlone(code int, args ...string) *invocation {
	s.t.Helper()
	before := s.on("lb", collectedStamps)
	run := s.bridge(code, append(args, "--json")...)
	turns := 0
	for _, h := range run.record().Hosts {
		if h.Host != "lb" {
			continue
		}
		if turns++; h.Status != runner.Unchanged {
			s.t.Errorf("bridge %s: lb is %s: %s\n%s", strings.Join(args, " "), h.Status, h.Reason, run.stderr.String())
		}
	}
	if turns == 0 {
		s.t.Errorf("bridge %s did not reach lb", strings.Join(args, " "))
	}
	equal(s.t, s.on("lb", collectedStamps), before)
	return run
}

func TestUpgradeKeepsSharedDataAndPins(t *testing.T) {
	afterUpgrade(t, func(s *site, _ sharingSite) {
		contains(s.t, s.bridge(0, "facts", "--shared").output(), "web1", "web2")
		contains(s.t, s.bridge(0, "status").output(), "to trial: ticket 4711")
		s.bridge(0, "status", "--check")
		s.bridge(0, "check")
		s.leavesTheCollectorAlone(0, "run-all", "--noop")

		run := s.leavesTheCollectorAlone(0, "run-all")
		run.statuses("lb unchanged", "web1 unchanged", "web2 unchanged")
		equal(s.t, run.record().Hosts[2].Ref, "trial")
		omits(s.t, run.stderr.String(), "warning")

		s.bridge(0, "unpin", "web2")
		s.bridge(0, "run-all", "--changed")
		s.collected("web1 80 marked-of-web", "web2 80 marked-of-web")
	})
}

func TestUpgradeOfTheCollectorAlone(t *testing.T) {
	afterUpgrade(t, func(s *site, _ sharingSite) {
		s.leavesTheCollectorAlone(0, "run-all", "--limit", "lb")
		// One exporter's report is then from this version, and the other's from the release.
		s.leavesTheCollectorAlone(0, "run-all", "--limit", "lb,web1")
		s.leavesTheCollectorAlone(0, "kick", "lb")
	})
}

func TestUpgradeWhileAnExporterIsUnreachable(t *testing.T) {
	afterUpgrade(t, func(s *site, _ sharingSite) {
		s.Host("web2").Stop()
		s.leavesTheCollectorAlone(2, "run-all").statuses("lb unchanged", "web1 unchanged", "web2 unreachable")
		// A whole run forgets hosts at its end, so the next one shows whether it kept web2.
		s.leavesTheCollectorAlone(0, "kick", "lb")

		must(s.t, s.Host("web2").Start())
		s.leavesTheCollectorAlone(0, "kick", "lb,web2").statuses("lb unchanged", "web2 unchanged")
	})
}

// If the trusted values were lost, the first run would take the host's word as on first contact.
func TestUpgradeKeepsTrustedValues(t *testing.T) {
	afterUpgrade(t, func(s *site, kind sharingSite) {
		kind.claim(s, "web1", "db")
		run := s.leavesTheCollectorAlone(2, "run-all")
		contains(s.t, run.statuses("lb unchanged", "web1 failed", "web2 unchanged")[1].Reason, `role was "web", and is now "db"`, "bridge accept web1")
		equal(s.t, s.traces("web1", "marked-of-db"), nil)
		s.leavesTheCollectorAlone(0, "kick", "lb")

		s.bridge(0, "accept", "web1")
		s.bridge(0, "kick", "web1,lb")
		s.collected("web1 80 marked-of-db", "web2 8080 marked-of-web")
	})
}

// The release's inputs can be read, and skip no host: this version may give it something else.
func TestUpgradeWithOnlyWhatChanged(t *testing.T) {
	afterUpgrade(t, func(s *site, kind sharingSite) {
		s.shell(`cd code; echo 'port: 81' >` + kind.portFile + `; git commit -qam next`)
		equal(s.t, len(s.reached()), 3)
		s.bridge(0, "run-all", "--changed")
		s.collected("web1 81 marked-of-web", "web2 8080 marked-of-web")
		s.bridge(0, "run-all", "--changed", "--json").statuses("lb skipped", "web1 skipped", "web2 skipped")
	})
}
