//go:build lab

package e2e

import (
	"cmp"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// A layout is a way to keep a site in git. Each has two repositories, and one, code,
// holds the playbook, the inventory and the secrets too. Their live branch is production.
type layout struct {
	name     string
	trees    []string // in testdata
	live     string   // the checkout of code that bridge reads
	other    string   // the second repository, as a path within code
	makeIt   string   // a script that makes the second repository
	deploy   string   // a script that brings new commits to the bastion
	settings string
	later    string // a file that all hosts use, and that the last commit changed
	inputs   []input
}

// An input is a kind of edit: in a file, one text is replaced. By default a "v1" gets a new number.
type input struct{ file, old, new string }

var (
	liveInputs = []input{
		{"bridge/site.yaml", "hosts: all", "hosts: web"}, {"bridge/hosts", "web ", "web role=new "}, {"bridge/secrets/host_vars/db.yaml", "marked", "another"},
	}
	puppetInputs  = []input{{"enc/web.yaml", "first", "second"}, {file: "enc/db.yaml"}, {"enc/classify", "$1", "web"}}
	bastionInputs = append([]input{
		{"master/puppet.conf", "first", "second"}, {file: "master/data/first.yaml"}, {file: "master/motd"}, {file: "site/duty/manifests/backend.pp"},
	}, puppetInputs...)
)

const (
	newRepository = "git init -qb production; git add -A; git commit -qm first"
	otherModule   = "mkdir -p other/files; (cd other; echo v1 >files/text; " + newRepository + ")\n"
	asSubmodule   = otherModule + `cd code; git init -qb production; git config remote.origin.url "$PWD"
		git -c protocol.file.allow=always submodule -q add ../other site/other`
	onBastion = "compile: bastion, master_config: @LIVE@/master/puppet.conf, enc: @LIVE@/enc/classify}"
)

var layouts = map[string][]layout{
	"puppet": {{
		name: "r10k", trees: []string{"changed-puppet", "refs-puppet", "refs-puppet-bastion"}, live: "environments/production", other: "other",
		makeIt: otherModule + `ln -s ../other code/other; printf '/other\n/deployed\n.r10k-deploy.json\n' >code/.gitignore
			echo "moduledir 'deployed'; mod 'other', git: '$PWD/other', branch: :control_branch, default_branch: 'production'" >code/Puppetfile
			echo 'modulepath = site:modules:deployed' >code/environment.conf
			echo "{cachedir: $PWD/r10k, sources: {site: {remote: $PWD/code, basedir: $PWD/environments}}}" >r10k.yaml`,
		deploy:   "HOME=$PWD r10k deploy environment production --modules --config r10k.yaml",
		settings: "puppet: {environments: environments, " + onBastion,
		later:    "manifests/later.pp", inputs: append([]input{{file: "other/files/text"}}, bastionInputs...),
	}, {
		name: "bastion", trees: []string{"changed-puppet", "refs-puppet", "refs-puppet-bastion"}, live: "code", other: "site/other", makeIt: asSubmodule,
		settings: "puppet: {code: code, " + onBastion,
		later:    "manifests/later.pp", inputs: append([]input{{file: "site/other/files/text"}}, bastionInputs...),
	}, {
		name: "host", trees: []string{"changed-puppet", "refs-puppet"}, live: "code", other: "site/other", makeIt: asSubmodule,
		settings: "puppet: {code: code, compile: host, enc: code/enc/classify}",
		later:    "manifests/later.pp", inputs: append([]input{{file: "site/other/files/text"}}, puppetInputs...),
	}},
	"salt": {{
		name: "pillar", trees: []string{"changed-salt", "refs-salt"}, live: "code", other: "pillar",
		makeIt:   "mv code/pillar .; ln -s ../pillar code/pillar; echo /pillar >code/.gitignore; cd pillar; " + newRepository,
		settings: "salt: {file_roots: [code/salt, code/formula], pillar_roots: [pillar], master_config: code/master/master}",
		later:    "salt/later.sls", inputs: []input{
			{file: "data/read"}, {file: "master/extensions/pillar/own.py"}, {file: "data/sdb.yaml"}, {file: "data/rendered.sls"},
			{"master/master", "L@web", "L@web,db"}, {file: "pillar/db.sls"}, {file: "pillar/mine.sls"},
		},
	}},
}

// newSite returns a converged site. Each repository has the branch good, at its live commit.
func (l layout) newSite(t *testing.T) *site {
	s := newSite(t, "cache", "db", "web")
	must(t, os.Chmod(s.dir, 0o755)) // for the compiler's user
	placed := strings.NewReplacer("@LIVE@", s.path(l.live)).Replace
	for _, tree := range l.trees {
		files, err := txtar.ParseFile("testdata/" + tree + ".txtar")
		must(t, err)
		for _, f := range files.Files {
			s.writeEncrypted(f.Name, placed(string(f.Data)))
		}
	}
	if l.trees[0] == "changed-puppet" {
		s.addRolesModules()
	}
	moved := strings.NewReplacer("[hosts]", "[@LIVE@/bridge/hosts]", "dir: secrets", "dir: @LIVE@/bridge/secrets").Replace(baseConfig)
	s.write("bridge.yaml", placed(moved+l.settings+"\nplaybooks: [@LIVE@/bridge/site.yaml]\n"))
	s.shell("mkdir code/bridge; mv hosts site.yaml secrets code/bridge; chmod 755 code/bridge/secrets; sed -i s/v1/v0/ code/" + l.later)
	s.shell(l.makeIt)
	s.shell("cd code; " + newRepository + "; sed -i s/v0/v1/ " + l.later + "; git commit -qam later")
	l.inBoth(s, "git branch good")
	l.deployed(s)
	s.bridge(0, "run-all")
	return s
}

// inBoth runs a script in the second repository, and then in code.
func (l layout) inBoth(s *site, script string) {
	s.t.Helper()
	s.shell("for r in code/" + l.other + " code; do (cd $r; " + script + "); done")
}

func (l layout) deployed(s *site) { s.shell(cmp.Or(l.deploy, ":")) }
