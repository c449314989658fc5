package master

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bridge/internal/action/salt/pydata"
	"bridge/internal/site/config"
	"bridge/internal/yaml11"
)

// writeFiles writes files under a new folder, and returns it.
func writeFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// loadOneFile stands in for Salt's loader, which runs only in the lab.
func loadOneFile(m *Config) error {
	root, err := yaml11.Read(m.File)
	if err == nil {
		m.Settings, _ = pydata.FromYAML(root).(*pydata.Map)
		m.Places = map[string]string{}
		for _, p := range root.Pairs {
			m.Places[p.Key.Text] = fmt.Sprint(m.File, ":", p.Key.Line)
		}
	}
	return err
}

func masterOf(t *testing.T, text string) Config {
	t.Helper()
	m, err := Read(&config.Salt{MasterConfig: filepath.Join(writeFiles(t, map[string]string{"master": text}), "master")}, filepath.Clean, loadOneFile)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestWhatIsNotHonouredIsNamed(t *testing.T) {
	m := masterOf(t, `reactor: [{salt/auth: [/srv/reactor/key.sls]}]
peer: {}
worker_threads: 9
fileserver_backend: [roots, gitfs, svnfs]
file_roots: {base: [/srv/salt], dev: [/srv/dev]}
ext_pillar:
  - hg: https://hg.example/pillar
  - reclass: {inventory_base_uri: /srv/old, ignore_class_notfound: true, reclass_source_path: /opt/reclass}
  - cmd_yaml: cat /etc/more.yaml
roster_defaults: {user: deploy}
`)
	if got := m.UnsupportedKeys(); len(got) != 2 || !strings.Contains(got[0], "master:1: bridge does not honour the master's reactor") || !strings.Contains(got[1], "roster_defaults") {
		t.Errorf("got %q", got)
	}
	s := &config.Salt{FileRoots: config.Roots{{Name: "base", Dirs: []string{"/moved"}}}, PillarRoots: config.Roots{}}
	wantParts(t, strings.Join(m.MissingSources(s), "\n"), "master:4: bridge does not serve files from svnfs",
		"master:5: the master's file_roots gives dev the folders [/srv/dev]", "master:6: bridge does not run the ext_pillar hg", "copy its options to salt.reclass")
	s.Reclass = &config.Reclass{}
	wantParts(t, strings.Join(m.MissingSources(s), "\n"), "gives reclass other options", "runs the ext_pillar cmd_yaml before reclass")
	s.Reclass.IgnoreClassNotFound = true
	if got := strings.Join(m.MissingSources(s), "\n"); strings.Contains(got, "other options") || strings.Contains(got, "gives base") {
		t.Errorf("folders that have moved are taken for a difference:\n%s", got)
	}
}

func TestReclassInOnlyOneOfItsTwoRolesIsNamed(t *testing.T) {
	const both = "master_tops: {reclass: {}}\n"
	for text, want := range map[string]string{
		"ext_pillar: [{reclass: {}}]":                                               "master:1: the master takes only pillar from reclass",
		"master_tops: {reclass: {}}":                                                "master:1: the master takes only applications from reclass",
		both + "ext_pillar: [{reclass: {}}]":                                        "",
		both + "ext_pillar_first: true\next_pillar: [{reclass: {}}, {cmd_yaml: a}]": "",
		both + "ext_pillar_first: true\next_pillar: [{cmd_yaml: a}, {reclass: {}}]": "master:3: bridge runs reclass before the ext_pillar cmd_yaml",
	} {
		got := strings.Join(masterOf(t, text).MissingSources(&config.Salt{Reclass: &config.Reclass{}, PillarRoots: config.Roots{}}), "\n")
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestOtherFoldersThanTheMastersAreNamed(t *testing.T) {
	dir := writeFiles(t, map[string]string{"site/top.sls": "", "formula/a.sls": "", "old/top.sls": ""})
	m := masterOf(t, strings.ReplaceAll("file_roots: {base: [DIR/site, 'DIR/form*'], dev: [/moved/away]}", "DIR", dir))
	for folders, want := range map[string]int{"site formula": 0, "site/ old formula": 0, "formula site": 1, "old formula": 1} {
		base := config.Environment{Name: "base"}
		for name := range strings.FieldsSeq(folders) {
			base.Dirs = append(base.Dirs, dir+"/"+name)
		}
		if got := m.OtherFolders(&config.Salt{FileRoots: config.Roots{base, {Name: "dev", Dirs: []string{dir}}}}); len(got) != want {
			t.Errorf("%s: got %q", folders, got)
		}
	}
}

func TestTheMastersOwnID(t *testing.T) {
	for want, c := range map[string]struct{ text, minion string }{
		"bridge_master":           {"{}", ""},
		"salt.example.org_master": {"{}", "salt.example.org"},
		"boss":                    {"id: boss", "salt.example.org"},
	} {
		m := masterOf(t, c.text)
		if m.MinionID = c.minion; m.ID() != want {
			t.Errorf("got %s, want %s", m.ID(), want)
		}
	}
}

func TestSettingsThatChangeAnOrchestrationAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"saltenv: base\nstate_auto_order: true": "<nil>",
		"saltenv: dev":                          "master:1: a master would read orchestration files from dev",
	} {
		wantParts(t, fmt.Sprint(masterOf(t, text).CheckOrchestration()), want)
	}
}
