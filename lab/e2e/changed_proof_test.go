//go:build lab

package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"bridge/runner"
)

var proofEdits = flag.Int("edits", 2, "how many random edits test --changed, for each engine")

// newFiles are files that a tree lacks, and that some host may notice. %d is a new number.
var newFiles = map[string][][2]string{
	"puppet": {
		{"data/nodes/web.yaml", "web_port: v%d"}, {"data/nodes/db.yaml", "users: {new: v%d}"}, {"data/nodes/gone.yaml", "company: v%d"},
		{"data/teams/cache/a.yaml", "role::cache::policy: v%d"}, {"data/teams/web/a.yaml", "company: v%d"}, {"data/roles/cache.yaml", "cache_limit: v%d"},
		{"manifests/more.pp", "file { '/etc/out/more': content => 'v%d' }"}, {"manifests/a/deep.pp", "file { '/etc/out/deep': content => 'v%d' }"},
		{"site/role/manifests/optional.pp", "class role::optional { file { '/etc/out/optional': content => 'v%d' } }"},
		{"site/ntp/manifests/init.pp", "class ntp { file { '/etc/out/ntp': content => 'v%d' } }"},
		{"site/role/files/web-special.conf", "v%d"}, {"site/role/files/notice-special", "v%d"}, {"site/role/files/extra", "v%d"},
		{"site/role/files/db/new/new.conf", "v%d"}, {"site/role/files/db/.hidden", "v%d"}, {"site/role/files/unused", "v%d"},
		{"site/role/facts.d/added.txt", "added=v%d"}, {"site/new/lib/facter/added.rb", "Facter.add(:added) { setcode { 'v%d' } }"},
		{"site/role/lib/puppet/functions/get_module_path.rb", "Puppet::Functions.create_function(:get_module_path) { def get_module_path(_) = '/v%d' }"},
	},
	"salt": {
		{"salt/db.sls", "/etc/out/db: {file.managed: [{contents: v%d}]}"}, {"salt/nginx/init.sls", "/etc/out/nginx: {file.managed: [{contents: v%d}]}"},
		{"salt/addons/more.sls", "/etc/out/more: {file.managed: [{contents: v%d}]}"}, {"formula/addons/deep/init.sls", "/etc/out/deep: {file.managed: [{contents: v%d}]}"},
		{"formula/nginx/config.sls", "/etc/out/config: {file.managed: [{contents: v%d}]}"}, {"salt/unused.sls", "v%d: test.nop"},
		{"formula/nginx/files/special.conf", "v%d"}, {"formula/nginx/files/local.j2", "v%d"}, {"salt/nginx/files/web.conf", "v%d"},
		{"salt/nginx/defaults.yaml", "user: v%d"}, {"salt/cache/extra", "v%d"}, {"salt/db/conf.d/new/new.conf", "v%d"}, {"formula/db/conf.d/other.conf", "v%d"},
		{"formula/_grains/added.py", "def added(): return {'added': 'v%d'}"}, {"pillar/db/init.sls", "users: v%d"},
	},
}

// TestChangedNeverMisses makes random edits, each to the converged tree. After
// each, a dry run on every host says which hosts differ, and plan --list must
// have named them all.
func TestChangedNeverMisses(t *testing.T) {
	t.Parallel()
	for _, engine := range []string{"puppet", "puppet-bastion", "salt"} {
		t.Run(engine, func(t *testing.T) {
			s := newRolesSite(t, engine)
			e := editor{site: s, random: rand.New(rand.NewPCG(*soakSeed, 16)), newFiles: newFiles[strings.TrimSuffix(engine, "-bastion")], files: strings.Split(s.shell("cd code; git ls-files"), "\n")}
			var differing, missed, needless int
			for round := range *proofEdits {
				what := e.edit(round + 2)
				listed, differs := s.reachedOrRefused(), s.differing()
				for _, h := range s.Hosts() {
					switch {
					case differs[h.Name] != "" && listed[h.Name] == "":
						missed++
						t.Errorf("edit %d, %s: plan --list lacks %s, whose dry run is %s", round, what, h.Name, differs[h.Name])
					case differs[h.Name] == "" && listed[h.Name] != "":
						needless++
						t.Logf("edit %d, %s: %s is chosen needlessly, because %s", round, what, h.Name, listed[h.Name])
					}
				}
				differing += len(differs)
				s.shell(undoEdits)
			}
			t.Logf("%d edits on %d hosts: %d dry runs differed, %d were missed, and %d hosts were chosen needlessly", *proofEdits, len(s.Hosts()), differing, missed, needless)
			equal(t, s.reached(), map[string]string{})
		})
	}
}

// ended runs bridge, whatever its exit code.
func (s *site) ended(args ...string) *invocation {
	run := s.start(args...)
	_ = run.Wait()
	return run
}

// everyHost is the answer for a run that was refused as a whole.
func (s *site) everyHost(why string) map[string]string {
	all := map[string]string{}
	for _, h := range s.Hosts() {
		all[h.Name] = why
	}
	return all
}

func (s *site) reachedOrRefused() map[string]string {
	plan := s.ended("plan", "--list", "--json")
	if plan.ProcessState.ExitCode() == 1 {
		return s.everyHost("refused")
	}
	why := map[string]string{}
	for _, h := range plan.record().Hosts {
		why[h.Host] += h.Because
	}
	return why
}

// differing returns how a full dry run ends on each host that it would not leave as it is.
func (s *site) differing() map[string]string {
	run := s.ended("run-all", "--noop", "--json")
	if run.ProcessState.ExitCode() == 1 {
		return s.everyHost("refused")
	}
	differs := map[string]string{}
	for _, h := range run.record().Hosts {
		if h.Status != runner.Unchanged {
			differs[h.Host] = string(h.Status) + " " + h.Reason
		}
	}
	return differs
}

type editor struct {
	*site
	random   *rand.Rand
	files    []string
	newFiles [][2]string
	forGit   bool // it makes only edits that a commit can hold
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// some returns a file that matches a pattern. Debian's modules have most of the
// files, so they are left out three times in four.
func (e editor) some(pattern string) string {
	matches, own := regexp.MustCompile(pattern).MatchString, e.random.IntN(4) > 0
	return pick(e.random, slices.DeleteFunc(slices.Clone(e.files), func(name string) bool { return !matches(name) || own && strings.HasPrefix(name, "modules/") }))
}

// edit makes one edit with a new number in it, and describes it.
func (e editor) edit(n int) string {
	at := func(name string) string { return e.path("code/" + name) }
	switch name := e.some(""); e.random.IntN(8) {
	case 0, 1:
		return "change " + e.change(name, n)
	case 2:
		return "change a key of " + e.change(e.some(`(^|/)(data|pillar)/|\.yaml$`), n)
	case 3, 4:
		file := pick(e.random, e.newFiles)
		e.write("code/"+file[0], fmt.Sprintf(file[1], n)+"\n")
		return "add " + file[0]
	case 5:
		must(e.t, os.Remove(at(name)))
		return "remove " + name
	case 6:
		to := path.Join(path.Dir(e.some("")), path.Base(name))
		if e.random.IntN(2) == 0 || to == name {
			to = path.Join(path.Dir(name), "renamed-"+path.Base(name))
		}
		must(e.t, os.Rename(at(name), at(to)))
		return "rename " + name + " to " + to
	default:
		if e.random.IntN(3) == 0 && !e.forGit {
			must(e.t, os.Chown(at(name), -1, n))
			return "chgrp " + name
		}
		info, err := os.Stat(at(name))
		must(e.t, err)
		must(e.t, os.Chmod(at(name), info.Mode()^0o111))
		return "chmod " + name
	}
}

// change gives one "v1" of a file a new number. A file that has none gains a line.
func (e editor) change(name string, n int) string {
	text := e.read("code/" + name)
	places := regexp.MustCompile(`\bv1\b`).FindAllStringIndex(text, -1)
	if len(places) == 0 {
		e.write("code/"+name, fmt.Sprintf("%s\nv%d: added\n", text, n))
		return name + " at its end"
	}
	place := pick(e.random, places)
	e.write("code/"+name, fmt.Sprint(text[:place[0]], "v", n, text[place[1]:]))
	return fmt.Sprintf("%s:%d", name, 1+strings.Count(text[:place[0]], "\n"))
}
