package puppet

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"bridge/internal/record/inputs"
)

func TestWhichKeysAnEditOfHieraDataChanges(t *testing.T) {
	const every = "every key"
	for _, c := range []struct{ before, after, want string }{
		{"a: 1\nb: [x]", "# note\nb:\n  - x\na: 1", ""},
		{"a: 1\nb: 2", "a: 1\nb: 3\nc: 4", "b c"},
		{"a: 1", "a: '1'", "a"},
		{"a: 010", "a: 8", "a"},
		{"a: {x: 1, y: 2}", "a: {y: 2, x: 1}", "a"}, // a template sees the order
		{"a: &n 1\nb: *n\nc: 1", "a: &n 2\nb: *n\nc: 1", "a b"},
		{"a: 1\nb: 1", "a: 1\nb: 1\nlookup_options: {b: {merge: deep}}", "b"},
		{"a: 1", "a: 1\nlookup_options: {'^a.*': {merge: deep}}", every},
		{"a: 1\n<<: {b: 1}", "a: 1\n<<: {b: 2}", every},
		{"a: 1", "a: 1\nb: 2026-12-26", every}, // Hiera refuses the whole file
		{"a: 1", "a: 1\nb: [", every},
		{"a: 1", "- a", every},
	} {
		keys := func(text string) map[string]string {
			return (&environment{Layout: &Layout{}}).hieraKeys(fstest.MapFS{"common.yaml": {Data: []byte(text)}}, "common.yaml")
		}
		before, after := keys(c.before), keys(c.after)
		got := strings.Join(slices.DeleteFunc(slices.Sorted(maps.Keys(after)), func(key string) bool { return before[key] == after[key] }), " ")
		if after == nil || before[inputs.AnyKey] != after[inputs.AnyKey] {
			got = every
		}
		if got != c.want {
			t.Errorf("%q to %q changes %q, want %q", c.before, c.after, got, c.want)
		}
	}
}
