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

func TestValuesThatCouldWriteLinesAreNotPinned(t *testing.T) {
	pins, h := Pins{Dir: t.TempDir(), Names: []string{"os"}}, &inventory.Host{ID: "a"}
	for _, value := range []any{"Debian\ninclude: [db]", []any{"a\u2028b"}, map[string]any{"a\r": 1.0}, strings.Repeat("x", MaxPinned)} {
		if pins.Pin(h, map[string]any{"os": value}) == nil {
			t.Errorf("%.40q was accepted", value)
		}
	}
	if err := pins.Pin(h, map[string]any{"os": []any{"Debian GNU/Linux", 12.0}, "motd": "not\ntrusted"}); err != nil {
		t.Error(err)
	}
}

func TestTrustedFactsOfFormat1AreRead(t *testing.T) {
	pins := Pins{Dir: "../../../cmd/bridge/testdata/format1-trusted-facts/state/trusted-facts", Names: []string{"os.family", "role"}}
	got, err := pins.Get(&inventory.Host{ID: "web1"})
	if want := map[string]any{"os.family": "Debian", "role": []any{"web"}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestWhenAHostIsAskedAgain(t *testing.T) {
	pins, h := Pins{Dir: t.TempDir(), Names: []string{"os"}}, &inventory.Host{ID: "../a", Server: &clouds.Server{ID: "1"}}
	if err := pins.Pin(h, map[string]any{"os": "Debian", "role": "db"}); err != nil {
		t.Fatal(err)
	}
	if got, err := pins.Get(h); err != nil || len(got) != 1 || got["os"] != "Debian" {
		t.Errorf("got %v, %v", got, err)
	}
	if got := pins.Changed(h, map[string]any{"os": "Ubuntu", "role": "web"}); !slices.Equal(got, []string{"os"}) {
		t.Errorf("changed: %v", got)
	}
	if _, err := pins.Get(&inventory.Host{ID: h.ID, Server: &clouds.Server{ID: "2"}}); !errors.Is(err, ErrNotPinned) {
		t.Error("a new server has the values of the old one")
	}
	pins.Names = []string{"os", "kernel"}
	if _, err := pins.Get(h); !errors.Is(err, ErrNotPinned) {
		t.Error("a newly trusted name is not fetched")
	}
}
