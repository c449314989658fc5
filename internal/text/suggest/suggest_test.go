package suggest

import "testing"

func TestNearest(t *testing.T) {
	for name, want := range map[string]string{"wbe": "web", "WEB": "web", "disabeld": "disabled", "monitoring": "", "web01": "web01.example.org", "ns": ""} {
		if got := Nearest(name, []string{"db", "web", "disabled", "web01.example.org"}); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", name, got, want)
		}
	}
}
