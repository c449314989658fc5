package ini

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSettings(t *testing.T) {
	got := Settings([]byte("[defaults]\r\nForks: 5 ; a remark\r\n# forks = 6\r\npaths = a#b\n\n  ; skipped\n  c;d\n  [e]\nempty =\n[ssh]\n  a = 1\n  b = x=y\n"))
	want := map[[2]string]string{
		{"defaults", "forks"}: "5", {"defaults", "paths"}: "a#b c;d [e]", {"defaults", "empty"}: "", {"ssh", "a"}: "1", {"ssh", "b"}: "x=y",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestGroups(t *testing.T) {
	for text, want := range map[string]string{
		"a\n; b\n[web] # c\n\n[::1]:22": "1 first/ a, 3 web/ header, 5 web/ [::1]:22",
		"[web:VARS]\nk=v\n[web:hosts]":  "1 web/vars header, 2 web/vars k=v, 3 web/ header",
		"[a:c]x":                        "1 first/ [a:c]x",
		"[special]x\nb":                 "f:1: this is not a section header",
		"[web] a":                       "f:1: this is not a section header",
		"[web:kids]":                    `f:1: "kids" is no kind of section`,
	} {
		var got []string
		for line, err := range Groups("f", []byte(text), "first", func(name string) bool { return name == "special" }) {
			if line.IsHeader {
				line.Text = "header"
			}
			seen := fmt.Sprintf("%d %s/%s %s", line.Pos.Line, line.Group, line.Kind, line.Text)
			if err != nil {
				seen, _, _ = strings.Cut(err.Error(), ";")
			}
			got = append(got, seen)
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}
