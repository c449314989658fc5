package facts

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"bridge/clouds"
	"bridge/inventory"
)

func TestValuesThatCouldWriteLinesAreRefused(t *testing.T) {
	trusted, h := Trusted{Dir: t.TempDir(), Names: []string{"os"}}, &inventory.Host{ID: "a"}
	for _, value := range []any{"Debian\ninclude: [db]", []any{"a\u2028b"}, map[string]any{"a\r": 1.0}, strings.Repeat("x", MaxTrusted)} {
		if trusted.Accept(h, map[string]any{"os": value}) == nil {
			t.Errorf("%.40q was accepted", value)
		}
	}
	if err := trusted.Accept(h, map[string]any{"os": []any{"Debian GNU/Linux", 12.0}, "motd": "not\ntrusted"}); err != nil {
		t.Error(err)
	}
}

func TestTrustedFactsOfFormat1AreRead(t *testing.T) {
	trusted := Trusted{Dir: "../../../cmd/bridge/testdata/format1-trusted-facts/state/trusted-facts", Names: []string{"os.family", "role"}}
	got, err := trusted.Get(&inventory.Host{ID: "web1"})
	if want := map[string]any{"os.family": "Debian", "role": []any{"web"}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestWhenAHostIsAskedAgain(t *testing.T) {
	trusted, h := Trusted{Dir: t.TempDir(), Names: []string{"os"}}, &inventory.Host{ID: "../a", Server: &clouds.Server{ID: "1"}}
	if err := trusted.Accept(h, map[string]any{"os": "Debian", "role": "db"}); err != nil {
		t.Fatal(err)
	}
	if got, err := trusted.Get(h); err != nil || len(got) != 1 || got["os"] != "Debian" {
		t.Errorf("got %v, %v", got, err)
	}
	if got := trusted.Changed(h, map[string]any{"os": "Ubuntu", "role": "web"}); !slices.Equal(got, []string{"os"}) {
		t.Errorf("changed: %v", got)
	}
	if _, err := trusted.Get(&inventory.Host{ID: h.ID, Server: &clouds.Server{ID: "2"}}); !errors.Is(err, ErrNotAsked) {
		t.Error("a new server has the values of the old one")
	}
	trusted.Names = []string{"os", "kernel"}
	if _, err := trusted.Get(h); !errors.Is(err, ErrNotAsked) {
		t.Error("a newly trusted name is not fetched")
	}
}
