package plain

import "testing"

func TestLine(t *testing.T) {
	for text, want := range map[string]string{
		"café\t日本 \ufffd":   "café\t日本 \ufffd",
		"a\nb\r\x1b[2J\x7f": `a\nb\r\x1b[2J\x7f`,
		"\x9b\u009b\u202e":  `\x9b\u009b\u202e`,
	} {
		if got := Line(text); got != want {
			t.Errorf("Line(%q) = %q, want %q", text, got, want)
		}
	}
}
