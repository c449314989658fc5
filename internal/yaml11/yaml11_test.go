package yaml11

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestValuesAreYAML11(t *testing.T) {
	for text, want := range map[string]any{
		"yes": true, "Off": false, "y": "y", "'yes'": "yes", "~": nil, "": nil, "!!str 5": "5",
		"0644": 420, "089": "089", "0x1F": 31, "1_000": 1000, "22:22": 1342, "-5": -5,
		"1e3": "1e3", "1.5": 1.5, "1.0e+3": 1000.0, "1.2.3": "1.2.3", "2026-01-02": "2026-01-02",
		"!!merge <<: {a: 1}": map[string]any{"a": 1},
		"{a: 1, a: 2}":       map[string]any{"a": 2},
		"---\n[a]\n---\n":    []any{"a"},
		"[&x {a: 1, b: 1}, &y {b: 2, c: 2}, {a: 3, <<: [*x, *y]}]": []any{
			map[string]any{"a": 1, "b": 1}, map[string]any{"b": 2, "c": 2}, map[string]any{"a": 3, "b": 1, "c": 2},
		},
	} {
		n, err := Parse("f", []byte(text))
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		if diff := cmp.Diff(want, n.Value()); diff != "" {
			t.Errorf("%q: %s", text, diff)
		}
	}
}

func TestErrorsNameTheLineAndNeverTheText(t *testing.T) {
	bomb := "a0: &a0 [hunter2, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 9; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	long := "a: &a [" + strings.Repeat("x", 1<<20) + "]\nb: [" + strings.Repeat("*a,", 20_000) + "]"
	for text, want := range map[string]string{
		long:                             "f:2: aliases expand past the limit of 64 MiB",
		"a: 1\nb: *hunter2":              "f:2: not valid YAML: an alias without an anchor",
		"a: 1\nb: \"hunter2\nc: 1\n":     "f:2: not valid YAML",
		"a: 1\nb: hunter2: x":            "f:2: not valid YAML",
		"a: 1\nb: @hunter2":              "f:2: not valid YAML",
		"a: 1\nb: \"hunter2\\q\"":        "f:2: not valid YAML",
		"a: 1\nb: !hunter2!x y":          "f:2: not valid YAML",
		"a: 1\nb: hunter2\xe9\n":         "f:2: not valid YAML: a byte that is not UTF-8 text",
		"a:\n\tb: hunter2":               "f:2: not valid YAML: a tab",
		"a:\n\u00a0 b: hunter2":          "f:2: a no-break space",
		"- a: 1\n\u00a0 b: hunter2\n- c": "f:2: not valid YAML: a no-break space",
		"a: 1\n---\nb: hunter2":          "f:3: a second YAML document",
		"a: {{ hunter2 }}":               "f:1: a key cannot be a mapping",
		"a: &x [*x]":                     "f:1: an alias refers to the value that holds it",
		strings.Repeat("[", 100_000):     "nested deeper than the limit of 100",
		strings.Repeat("- ", 102) + "x":  "nested deeper than the limit of 100",
		bomb:                             "aliases expand past the limit",
	} {
		_, err := Parse("f", []byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("a: &x [1, 2:30, {b: .5}]\nc: {<<: {d: *x}}")
	f.Fuzz(func(t *testing.T, text string) {
		n, err := Parse("f", []byte(text))
		if err == nil && (n.Value() == nil) != (n.Kind == Null) {
			t.Errorf("%s has the value %v", n.Kind, n.Value())
		}
	})
}

func TestAPasswordThatYAMLTakesForATagOrAnAnchor(t *testing.T) {
	for value, refused := range map[string]bool{
		"!hunter2": true, "&hunter2": true, "!!hunter2": true, "!hunter2 more": true, "&hunter2 more": true, "[x, &hunter2 ]": true,
		"\n  - !hunter2\n  - x": true, "{k: !hunter2 }": true, "!<hunter2>": true, "!hunter2%21": true,
		"'!hunter2'": false, "x!y&z": false, "!!str 12": false, "!!binary eA==": false, "!vault x": false, "!unsafe '{{'": false, "!ruby/sym x": false,
		"&used x\nc: *used": false, "&idle {k: v}": false, "&idle 'x'": false, "&idle |\n  x": false, "": false,
	} {
		n, err := Parse("f", []byte("a: 1\nb: "+value))
		if err == nil {
			err = n.CheckQuoting()
		}
		if (err != nil) != refused || refused && (strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "quote")) {
			t.Errorf("%q gave %v", value, err)
		}
	}
}
