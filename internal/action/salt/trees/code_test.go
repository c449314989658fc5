package trees

import (
	"strings"
	"testing"

	"bridge/internal/action/salt/pydata"
	"bridge/internal/site/config"
)

func TestAPlaysPillarenvMustExist(t *testing.T) {
	code := Code{PillarRoots: config.Roots{{Name: "base", Dirs: []string{"base"}}, {Name: "dev", Dirs: []string{"dev"}}}}
	if err := code.CheckPillarenv("deb"); err == nil || !strings.Contains(err.Error(), `did you mean "dev"`) {
		t.Errorf("got %v", err)
	}
	if err := code.CheckPillarenv("dev"); err != nil {
		t.Error(err)
	}
	code.Master.Settings = &pydata.Map{}
	if err := code.Master.Settings.UnmarshalJSON([]byte(`{"ext_pillar": [{"stack": "/srv/stack.cfg"}]}`)); err != nil {
		t.Fatal(err)
	}
	if err := code.CheckPillarenv("deb"); err != nil {
		t.Errorf("an ext_pillar may have that environment: %v", err)
	}
}
