package refs

import (
	"path/filepath"
	"testing"
)

func TestEachSourceOfR10kSuppliesItsOwnEnvironments(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	shell(t, dir, `for source in control team hiera; do
			git init -qb production $source; cd $source; echo $source >text; git add -A; git commit -qm one
			git checkout -qb topic; echo $source-topic >text; git commit -qam two; git branch only-$source; cd ..
		done
		deploy() { git clone -qb $2 $1 $3; }
		deploy control production code/production; deploy control topic code/dev
		deploy team topic code/team_dev; deploy team production code/team_production; deploy hiera production data/production
		echo ":sources: {a: {basedir: $PWD/code}, b: {basedir: $PWD/data}}" >r10k.yaml`)
	defer func(was []string) { r10kConfigs = was }(r10kConfigs)
	r10kConfigs = []string{dir + "/r10k.yaml"}
	live, _ := Deployed(t.Context(), dir+"/code")
	r := &Repository{Checkout: live, StateDir: dir + "/state", Warn: func(text string) { t.Error(text) }}
	if err := r.StandInFor(t.Context(), dir+"/code"); err != nil {
		t.Fatal(err)
	}
	all, err := r.With(t.Context(), nil)
	if err != nil || len(all) != 3 || all[1].Top != dir+"/code/team_production" {
		t.Fatal(all.tops(), err)
	}
	for ref, want := range map[string]string{
		"topic": "control-topic team-topic hiera-topic", "only-team": "control team-topic hiera", "only-control": "control-topic team hiera",
	} {
		_, tree := open(t, ref, true, all...)
		files := ""
		for _, environment := range []string{"/code/production", "/code/team_production", "/data/production"} {
			files += " " + tree.Move(dir+environment) + "/text"
		}
		expect(t, dir, "echo $(cat"+files+")", want)
		if left := tree.Leaves(tree.Move(dir + "/code/team_production")); left != (ref == "only-control") {
			t.Errorf("%s leaves the team's environment: %t", ref, left)
		}
	}
}
