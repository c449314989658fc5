package salt

import (
	"errors"
	"os"
	"strings"
	"testing"

	"bridge/clouds"
	"bridge/internal/remote"
	"bridge/internal/store"
	"bridge/inventory"
	"bridge/runner"
)

func TestGrainsThatCouldWritePillarAreRefused(t *testing.T) {
	for _, value := range []any{"Debian\ninclude: [db]", []any{"a\u2028b"}, map[string]any{"a\r": 1.0}, strings.Repeat("x", maxGrains)} {
		if checkGrain("os", value) == nil {
			t.Errorf("%.40q was accepted", value)
		}
	}
	if err := checkGrain("os", []any{"Debian GNU/Linux", 12.0}); err != nil {
		t.Error(err)
	}
}

func TestRendererSeesOnlyWhatIsTrusted(t *testing.T) {
	p := &Pillars{Code: Code{TrustedGrains: []string{"os", "id", "bridge"}}}
	p.Trusted = func(h *inventory.Host) *inventory.Host {
		return &inventory.Host{Name: h.Name, Groups: []string{"all"}, Server: h.Server}
	}
	h := &inventory.Host{Name: "a", Groups: []string{"all", "db"}, CloudGroups: []string{"db"}, Server: &clouds.Server{Cloud: "rax"}}
	got := jsonOf(t, p.rendererGrains(h, map[string]any{"os": "Debian", "id": "b", "bridge": 1, "cloud": "own", "role": "db"}))
	if !strings.HasPrefix(got, `{"bridge":{"name":"a","groups":["all"],`) || !strings.HasSuffix(got, `},"cloud":"rax","id":"a","os":"Debian"}`) {
		t.Error(got)
	}
}

func TestWhenGrainsAreFetchedAgain(t *testing.T) {
	p := &Pillars{Code: Code{PillarRoots: []string{"pillar"}, TrustedGrains: []string{"os"}}, GrainsDir: t.TempDir()}
	h := &inventory.Host{ID: "../a", Server: &clouds.Server{ID: "1"}}
	if err := store.Write(p.grainsFile(h), &storedGrains{Server: "1", Asked: []string{"os"}}); err != nil {
		t.Fatal(err)
	}
	if p.LacksGrains(h) {
		t.Error("cached grains are not used")
	}
	if !p.LacksGrains(&inventory.Host{ID: h.ID, Server: &clouds.Server{ID: "2"}}) {
		t.Error("a new server has the grains of the old one")
	}
	if p.Code.TrustedGrains = []string{"os", "kernel"}; !p.LacksGrains(h) {
		t.Error("a newly trusted grain is not fetched")
	}
}

func TestGrainsOfANewerFormatAreNotReplaced(t *testing.T) {
	p := &Pillars{Code: Code{PillarRoots: []string{"pillar"}, TrustedGrains: []string{"os"}}, GrainsDir: t.TempDir()}
	h := &inventory.Host{ID: "a"}
	if err := os.WriteFile(p.grainsFile(h), []byte(`{"format": 99}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := p.fetchGrains(t.Context(), new(remote.Client).Begin(runner.Task{Host: h}, nil), nil); !errors.As(err, new(*store.NewerError)) {
		t.Errorf("got %v", err)
	}
}
