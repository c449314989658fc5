//go:build lab

package e2e

import (
	"slices"
	"strings"
	"testing"

	"bridge/runner"
)

// changes runs bridge, and checks the resources that changed or would, which
// want gives by name, with a star after those that are corrective.
func (s *site) changes(code int, want string, args ...string) {
	s.t.Helper()
	var got []string
	for _, h := range s.bridge(code, append(args, "--json")...).record().Hosts {
		for _, r := range h.Resources {
			_, title, _ := strings.Cut(strings.TrimSuffix(r.Name, "]"), "[")
			if title == "" {
				title = r.Name
			}
			if r.Status != runner.Failed {
				got = append(got, strings.TrimPrefix(title, "/etc/")+map[bool]string{true: "*"}[r.Corrective])
			}
		}
	}
	slices.Sort(got)
	equal(s.t, strings.Join(got, " "), want)
}

func TestPuppetMarksWhatItOnlyPutBack(t *testing.T) {
	inBothPlaces(t, func(t *testing.T, settings string) {
		s := newSite(t, "a")
		s.puppetModule("code/modules", "puppetlabs-concat")
		s.puppetModule("code/modules", "puppetlabs-stdlib")
		version := func(v, more string) {
			s.write("code/modules/m/files/moving", v)
			s.write("code/manifests/site.pp", `$v = '`+v+`'
				file {
					'hand': path => '/etc/by-hand', content => 'fixed', owner => daemon;
					'/etc/meant': content => $v;
					'/etc/both': content => $v, mode => '0600';
					'/etc/served': source => 'puppet:///modules/m/fixed';
					'/etc/moving': source => 'puppet:///modules/m/moving';
					'/etc/secret': content => Sensitive('marked-secret');
					'/etc/rotated': content => Sensitive($v);
				}
				concat { 'joined': path => '/etc/joined' }
				concat::fragment { 'part': target => 'joined', content => 'fixed' }
				exec { 'always': command => '/bin/true' }
				exec { 'reload': command => '/bin/true', refreshonly => true, subscribe => File['hand'] }
				exec { 'gate': command => '/bin/false', onlyif => '/bin/test -e /etc/fail' } -> file { '/etc/after': content => 'fixed' }
				`+more)
		}
		s.write("code/modules/m/files/fixed", "fixed")
		s.write("code/manifests/other.pp", "file { '/etc/other': content => 'fixed' }")
		s.play("- {hosts: a, puppet: {manifest: manifests/site.pp}}", "puppet: {"+settings+"}")
		s.write("other.yaml", "- {hosts: a, puppet: {manifest: manifests/other.pp}}")
		const returning = "file { '/etc/returns': content => 'fixed' }"
		version("one", returning)
		s.changes(0, "after always both hand joined meant moving other reload returns rotated secret served", "run", s.path("site.yaml"), s.path("other.yaml"))

		s.on("a", "cd /etc; rm by-hand returns; chmod 644 both; for f in served moving secret rotated joined other; do echo edited >$f; done")
		version("two", "")
		const marks = "both hand* joined* meant moving "
		s.changes(0, "always "+marks+"rotated secret* served*", "run-all", "--noop")
		s.on("a", "touch /etc/fail; rm /etc/after")
		s.changes(2, "always "+marks+"reload rotated secret* served*", "run-all")
		contains(t, s.bridge(0, "status").stdout.String(), "File[hand] was put back on 1 host: a")
		contains(t, s.bridge(0, "changes", "a", "--resource", "/etc/by-hand", "--corrective").stdout.String(), "File[hand]")
		contains(t, s.bridge(0, "changes", "--resource", "/etc/both", "--last", "1").stdout.String(), "content changed", "; mode changed '0644' to '0600'")

		version("two", returning)
		s.on("a", "rm /etc/fail")
		s.changes(0, "after* always other* returns", "run", s.path("site.yaml"), s.path("other.yaml"))
		equal(t, slices.DeleteFunc(s.traces("a", "marked-secret"), func(file string) bool {
			return strings.HasSuffix(file, "/etc/secret") || strings.HasSuffix(file, "site.pp")
		}), []string{})
	})
}

func TestSaltMarksWhatItOnlyPutBack(t *testing.T) {
	s := newSite(t, "a")
	s.play("- {hosts: a, salt: {}}", "salt: {file_roots: [salt], pillar_roots: [pillar], trusted_grains: []}")
	version := func(v, more string) {
		s.tree(`
-- pillar/top.sls
base: {'*': [site]}
-- pillar/site.sls
{fixed: marked-secret, moving: ` + v + `}
-- salt/top.sls
base: {'*': [site]}
-- salt/fixed
{{ pillar.fixed }}
-- salt/template
{{ pillar.moving }}
-- salt/moving
` + v + `
-- salt/tree/leaf
fixed
-- salt/site.sls
` + more + `
hand: {file.managed: [name: /etc/by-hand, contents: fixed]}
meant: {file.managed: [name: /etc/meant, contents: ` + v + `]}
both: {file.managed: [name: /etc/both, contents: ` + v + `, mode: 600]}
served: {file.managed: [name: /etc/served, source: salt://fixed]}
moving: {file.managed: [name: /etc/moving, source: salt://moving]}
rendered: {file.managed: [name: /etc/rendered, source: salt://fixed, template: jinja]}
template: {file.managed: [name: /etc/template, source: salt://template, template: jinja]}
secret: {file.managed: [name: /etc/secret, contents_pillar: fixed]}
rotated: {file.managed: [name: /etc/rotated, contents_pillar: moving]}
tree: {file.recurse: [name: /etc/tree, source: salt://tree]}
gate: {cmd.run: [name: /bin/false, onlyif: test -e /etc/fail]}
after: {file.managed: [name: /etc/after, contents: fixed, require: [cmd: gate]]}
always: {cmd.run: [name: /bin/true]}
follows: {file.managed: [name: /etc/follows, contents: fixed, onchanges: [file: hand]]}`)
	}
	const returning = "returns: {file.managed: [name: /etc/returns, contents: fixed]}"
	version("one", returning)
	s.changes(0, "after always both follows hand meant moving rendered returns rotated secret served template tree", "run-all")

	s.on("a", "cd /etc; rm by-hand rendered returns follows; chmod 644 both; for f in served secret tree/leaf; do echo edited >$f; done")
	version("two", "")
	const marks = "always both follows hand* meant moving rendered* rotated secret* served* template tree*"
	s.changes(0, marks, "run-all", "--noop")
	s.on("a", "touch /etc/fail; rm /etc/after")
	s.changes(2, marks, "run-all")
	contains(t, s.bridge(0, "changes", "--resource", "/etc/by-hand").stdout.String(), "file.managed[hand]", "corrective")

	version("two", returning)
	s.on("a", "rm /etc/fail; echo edited >/etc/template")
	s.changes(0, "after* always returns template*", "run-all")
	equal(t, holding("marked-secret", s.Host("a").Path("/run")), nil)
}

func TestFilesMarksWhatItOnlyPutBack(t *testing.T) {
	s := newSite(t, "a")
	const entries = "{src: fixed, dest: /etc/hand}, {src: moving, dest: /etc/both}, {dest: /etc/gone, state: absent}"
	const returning = ", {src: fixed, dest: /etc/returns}"
	version := func(v, more string) {
		s.write("secrets/moving", v)
		s.play("- {hosts: a, files: ["+entries+more+"]}\n- {hosts: a, name: other, files: [{src: fixed, dest: /etc/other}]}", "")
	}
	s.write("secrets/fixed", "fixed-secret")
	version("first-secret", returning)
	s.changes(0, "both hand other returns", "run-all")
	s.on("a", "cd /etc; rm returns other; chmod 644 hand both; touch gone")
	version("second-secret", "")
	s.changes(0, "both gone* hand* other*", "run-all", "--noop")
	s.changes(0, "both gone* hand* other*", "run-all")
	version("second-secret", returning)
	s.changes(0, "returns", "run-all")
}
