package suggest

import "testing"

func TestNearest(t *testing.T) {
	for name, want := range map[string]string{"wbe": "web", "WEB": "web", "disabeld": "disabled", "monitoring": ""} {
		if got := Nearest(name, []string{"db", "web", "disabled"}); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", name, got, want)
		}
	}
}
