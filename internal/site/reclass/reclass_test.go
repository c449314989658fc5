package reclass_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"bridge/internal/site/reclass"
)

type files = map[string]string

const propagating = "{propagate_pillar_data_to_reclass: true, automatic_parameters: false}"

func open(t *testing.T, dir, settings string) *reclass.Inventory {
	t.Helper()
	inv, err := reclass.Open(options(t, dir, settings))
	if err != nil {
		t.Fatal(err)
	}
	return inv
}

// parameters returns a node's pillar as JSON, without __reclass__.
func parameters(t *testing.T, inv *reclass.Inventory, name string, propagated map[string]any) string {
	t.Helper()
	node, err := inv.Node(name, propagated)
	if err != nil {
		t.Error(err)
		return ""
	}
	text, _, _ := strings.Cut(string(node.PillarJSON()), `,"__reclass__"`)
	return text + "}"
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestErrorsNameThePlaceAndNoValue(t *testing.T) {
	const class = "parameters:\n  word: hunter2\n  =fixed: hunter2\n  db:\n    users: [hunter2]\n"
	for node, want := range map[string]string{
		"parameters: {db: {users: hunter2}}":     "db:users: a single value cannot be merged over a list from classes/a.yml:5; make them the same kind, or write ~users",
		"parameters: {fixed: hunter2}":           "fixed: this changes the constant set at classes/a.yml:3",
		"parameters: {x: {y: 'hunter2${'}}":      "x:y: a reference is empty or lacks its closing }",
		"parameters: {x: '$[hunter2]'}":          "x: a query is not understood",
		"parameters: {x: !hunter2 x}":            "x: reclass knows no YAML tags",
		"parameters: {x: ['hunter2${db:usrs}']}": `x:0: ${db:usrs} is not defined; did you mean "users"?`,
		"parameters: {x: '${db:${word}}'}":       "x: ${db:${word}} is not defined",
		"parameters: {x: '${y}', y: 'a${x}'}":    "x: references form a loop, x -> y -> x",
		"parameters: {x: {y: '${x}'}}":           "x:y: references form a loop",
		"exports: {x: '${nope}'}":                "exports:x: ${nope} is not defined",
		"classes: [a, 'x.${word}']":              "class x.${word} has no file under classes",
		"classes: a":                             "classes is a single value; write it as a list",
		"parameters: [hunter2]":                  "parameters is a list",
	} {
		dir := write(t, files{"classes/a.yml": class, "nodes/n1.yml": "classes: [a]\n" + node})
		_, err := open(t, dir, "").Node("n1", nil)
		got := strings.ReplaceAll(fmt.Sprint(err), dir+"/", "")
		if !strings.HasPrefix(got, "reclass node n1: nodes/n1.yml:2: "+want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s\n got: %s\nwant: %s", node, got, want)
		}
	}
}

func TestPropagatedPillarIsData(t *testing.T) {
	inv := open(t, write(t, files{
		"nodes/n1.yml": "parameters: {dsn: 'u:${pw}:${port}', all: '$[ exports:pw ]'}\nexports: {pw: '${pw}'}",
		"nodes/n2.yml": "parameters: {all: '$[ +IgnoreErrors exports:pw ]'}",
	}), propagating)
	got := parameters(t, inv, "n1", map[string]any{"pw": `${x}\${$[`, "port": 80.0, "~k": []string{"a"}})
	equal(t, got, `{"port":80,"pw":"${x}\\${$[","~k":["a"],"dsn":"u:${x}\\${$[:80","all":{"n1":"${x}\\${$["}}`)
	// No node's pillar reaches another, or stands in for it.
	equal(t, parameters(t, inv, "n2", map[string]any{"pw": "other"}), `{"pw":"other","all":{}}`)
}

func TestFilesAreReadOnceAndWhenNeeded(t *testing.T) {
	dir := write(t, files{
		"nodes/n1.yml": "classes: [a]", "nodes/n2.yml": "classes: [a]", "classes/a.yml": "parameters: {z: {k: 1}, a: .inf}",
		"nodes/broken.yml": "[", "classes/broken.yml": "[",
	})
	inv := open(t, dir, propagating)
	_, err := inv.Node("n1", nil)
	if err := errors.Join(err, os.Remove(filepath.Join(dir, "classes/a.yml"))); err != nil {
		t.Fatal(err)
	}
	equal(t, parameters(t, inv, "n2", nil), `{"z":{"k":1},"a":".inf"}`)

	_, err = inv.Node("n3", nil)
	equal(t, err != nil && strings.Contains(err.Error(), "no node file"), true)
	_, err = inv.Node("broken", nil)
	equal(t, err != nil && strings.Contains(err.Error(), "nodes/broken.yml"), true)
}

func TestNodesThatQueryEachOtherAtOnce(t *testing.T) {
	model := files{"classes/a.yml": "exports: {id: '${id}'}\nparameters: {l: [a], twin: '$[ if exports:id == self:id ]'}"}
	for i := range 20 {
		model[fmt.Sprintf("nodes/n%d.yml", i)] = fmt.Sprintf("classes: [a]\nparameters: {id: %d, l: [%[1]d]}", i)
	}
	inv := open(t, write(t, model), propagating)
	var wg sync.WaitGroup
	for i := range 20 {
		wg.Go(func() {
			equal(t, parameters(t, inv, fmt.Sprint("n", i), nil), fmt.Sprintf(`{"l":["a",%d],"twin":["n%[1]d"],"id":%[1]d}`, i))
		})
	}
	wg.Wait()
}

func TestLimits(t *testing.T) {
	// chain makes each of k1 to kN from the one before it.
	chain := func(n int, first, format string) string {
		text := "parameters:\n  top: '${k" + fmt.Sprint(n) + "}'\n  k0: " + first + "\n"
		for i := range n {
			text += fmt.Sprintf("  k%d: %s\n", i+1, strings.ReplaceAll(format, "@", fmt.Sprintf("${k%d}", i)))
		}
		return text
	}
	classes := files{"nodes/n1.yml": "classes: [c0]"}
	for i := range 102 {
		classes[fmt.Sprintf("classes/c%d.yml", i)] = fmt.Sprintf("classes: [c%d]", i+1)
	}
	for name, model := range map[string]files{
		"doubled text":    {"nodes/n1.yml": chain(60, "x", "'@@'")},
		"doubled values":  {"nodes/n1.yml": chain(60, "x", "['@', '@']")},
		"repeated text":   {"nodes/n1.yml": chain(10, strings.Repeat("x", 100_000), "['@', '@']")},
		"joined lists":    {"nodes/n1.yml": "classes: [a]\n" + chain(60, "[x]", "'@'"), "classes/a.yml": chain(60, "[x]", "'@'")},
		"deep values":     {"nodes/n1.yml": chain(200, "x", "['@']")},
		"long chain":      {"nodes/n1.yml": chain(2000, "x", "'@'")},
		"deep references": {"nodes/n1.yml": "parameters: {x: '" + strings.Repeat("${", 100_000) + "'}"},
		"endless merge":   {"nodes/n1.yml": "classes: [a]\nparameters: {x: {y: '${x}'}}", "classes/a.yml": "parameters: {x: {y: '${x}'}}"},
		"deep classes":    classes,
	} {
		if _, err := open(t, write(t, model), "").Node("n1", nil); !strings.Contains(fmt.Sprint(err), "the limit of") {
			t.Errorf("%s: got %.300v", name, fmt.Sprint(err))
		}
	}
}

func TestFolders(t *testing.T) {
	dir := write(t, files{
		"nodes/n1.yml": "\ufeffclasses:\r\n- service.ntp \r\n- ghost\r\nparamters: {}\r\nnotes: x", "nodes/.git/n1.yml": "", "nodes/README": "",
		"formula/init.yml": "parameters: {é: 1}", "classes/service/.keep": "",
	})
	link := func(target, name string) {
		if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	link("../../formula", "classes/service/ntp")
	link("nowhere", "classes/unused.yml")
	node, err := open(t, dir, "ignore_class_notfound: yes").Node("n1", nil)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, strings.Contains(string(node.PillarJSON()), `"é":1`), true)
	equal(t, node.Warnings, []string{
		dir + "/nodes/n1.yml:3: class ghost has no file, and is skipped",
		dir + `/nodes/n1.yml:4: the key "paramters" is ignored; did you mean "parameters"?`,
	})

	link("..", "classes/service/up")
	for settings, want := range map[string]string{"": "links to a folder that holds it", "nodes_uri: hosts": "does not exist", "classes_uri: nodes/c": "overlap"} {
		if _, err := reclass.Open(options(t, dir, settings)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v", settings, err)
		}
	}
}

func TestAValueThatLosesItsTypeIsNamed(t *testing.T) {
	for value, kind := range map[string]string{
		"123456789012345678901234567890": "a number", "-0xffffffffffffffffff": "a number", "[.inf]": "a number", ".NaN": "a number",
		"2020-01-02": "a date", "2020-1-2 03:04:05.6 +01:00": "a date",
		"'2020-01-02'": "", "!!str .inf": "", "2020-1-2": "", "12": "", "089": "", "1:30": "", "1.5": "", "10.0.0.1": "",
	} {
		dir := write(t, files{"nodes/n1.yml": "parameters:\n  a:\n    b: " + value, "classes/.keep": ""})
		node, err := open(t, dir, "").Node("n1", nil)
		if err != nil {
			t.Fatal(err)
		}
		var want []string
		if kind != "" {
			want = []string{dir + "/nodes/n1.yml:3: a:b is " + kind + " to reclass, and stays text here; quote it"}
		}
		equal(t, node.Warnings, want)
	}
}
