package site

import (
	"path/filepath"
	"testing"
)

func TestARefCannotSupplyTheVariablesOfARole(t *testing.T) {
	for _, file := range []string{"code/plays/roles/puppet/defaults/main.yml", "code/shared/puppet/vars/main.yml", "code/plays/group_vars/all.yml"} {
		f := newFixture(t, "playbooks: [code/plays/site.yaml]", "code/plays/site.yaml", "- {hosts: web, roles: [puppet]}",
			"ansible.cfg", "[defaults]\nroles_path = code/shared", file, "manifest: old.pp")
		old := f.commit("old")
		f.write(file, "manifest: new.pp")
		f.commit("new")
		g, err := f.open(Options{}).At(t.Context(), old)
		f.must(err)
		supply, err := g.Supply(t.Context())
		f.must(err)
		f.equal(supply.Withheld, []string{filepath.Join(f.dir, file)})
	}
}
