package playbooks_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bridge/playbooks"
)

func loadSaltPlay(t *testing.T, action string) (playbooks.Action, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "site.yaml")
	if err := os.WriteFile(file, []byte("- hosts: all\n  "+action+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	book, err := playbooks.Load(file)
	if err != nil {
		return nil, err
	}
	return book.Plays[0].Action, nil
}

func TestSaltPlaysTakePillarAndEnvironments(t *testing.T) {
	action, err := loadSaltPlay(t, "salt: {pillar: {z: 1, a: 2}, saltenv: dev, pillarenv: qa}")
	if err != nil {
		t.Fatal(err)
	}
	got := action.(*playbooks.Salt)
	if got.Saltenv != "dev" || got.Pillarenv != "qa" || len(got.Pillar.Pairs) != 2 || got.Pillar.Pairs[0].Key.Text != "z" {
		t.Errorf("got %+v", got)
	}
}

func TestSaltOptionsThatAreRefused(t *testing.T) {
	for action, want := range map[string]string{
		"salt: {pillar: [a]}":                          "site.yaml:2: pillar is a list",
		"orchestrate: {sls: a, formulas: [b]}":         "both formulas and sls",
		"orchestrate: {sls: orch/a.sls}":               "write sls: orch.deploy",
		"orchestrate: {formulas: [b], pillar: {a: 1}}": "pillar is for an orchestration file",
		"salt: {saltenv: 'a b'}":                       `"a b" is not the name of an environment`,
		"salt: {pillarenv: 'a,b'}":                     `"a,b" is not the name of an environment`,
	} {
		if _, err := loadSaltPlay(t, action); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", action, err, want)
		}
	}
}
