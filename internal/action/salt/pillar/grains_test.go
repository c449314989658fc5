package pillar

import (
	"errors"
	"os"
	"strings"
	"testing"

	"bridge/clouds"
	"bridge/internal/action/salt/trees"
	"bridge/internal/record/facts"
	"bridge/internal/remote"
	"bridge/internal/system/store"
	"bridge/inventory"
	"bridge/runner"
)

func TestRendererSeesOnlyWhatIsTrusted(t *testing.T) {
	p := &Pillars{Code: &trees.Code{TrustedGrains: []string{"os", "id", "bridge"}}}
	p.trusted = func(h *inventory.Host) *inventory.Host {
		return &inventory.Host{Name: h.Name, Groups: []string{"all"}, Server: h.Server}
	}
	h := &inventory.Host{Name: "a", Groups: []string{"all", "db"}, CloudGroups: []string{"db"}, Server: &clouds.Server{Cloud: "rax"}}
	got := jsonOf(t, p.rendererGrains(h, map[string]any{"os": "Debian", "id": "b", "bridge": 1, "cloud": "own", "role": "db"}))
	if !strings.HasPrefix(got, `{"bridge":{"name":"a","groups":["all"],`) || !strings.HasSuffix(got, `},"cloud":"rax","id":"a","os":"Debian"}`) {
		t.Error(got)
	}
}

func TestGrainsOfANewerFormatAreNotReplaced(t *testing.T) {
	p := &Pillars{Code: &trees.Code{TrustedGrains: []string{"os"}}, accepted: facts.Trusted{Dir: t.TempDir()}}
	h := &inventory.Host{ID: "a"}
	if err := os.WriteFile(p.accepted.File(h), []byte(`{"format": 99}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := p.FetchGrains(t.Context(), new(remote.Client).Begin(runner.Task{Host: h}, nil), nil, true); !errors.As(err, new(*store.NewerError)) {
		t.Errorf("got %v", err)
	}
}
